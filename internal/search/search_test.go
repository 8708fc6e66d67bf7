package search

import (
	"errors"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

var oddScenarios = map[string][]string{
	"one step":            onePhase,
	"only waits":          {"assert: 1 < 2", settleStep},
	"only acts":           {apply("a"), "delete: {kind: ConfigMap, name: a}"},
	"a passing assertion": {"assert: size(list('Service')) > 9", apply("a")},
	"a stop at the end":   {apply("a"), settleStep, "controller: stop"},
	"a finding":           {"inject: {name: unsettling, match: {verb: get}, do: reject}", apply("a"), "await: unsettling"},
	"two phases":          {apply("a"), settleStep, apply("b"), "delete: {kind: ConfigMap, name: a}"},
}

func TestEveryTrialLoads(t *testing.T) {
	for name, steps := range oddScenarios {
		t.Run(name, func(t *testing.T) {
			x := learnt(t, steps)
			for i, generate := range []iter.Seq[Trial]{x.singles, x.pairs} {
				trials := slices.Collect(generate)
				if len(trials) == 0 && i == 0 {
					t.Fatal("there is nothing to try")
				}
				for _, trial := range trials {
					if _, err := trial.Source.Derive(trial.Story.Scenario(), "/found/s.yaml"); err != nil {
						t.Fatalf("%s: %v", trial.Name(), err)
					}
				}
			}
		})
	}
}

func TestOddScenariosAreSearchedAndShrunk(t *testing.T) {
	restarts := func(s *scenario.Scenario) bool {
		return slices.ContainsFunc(s.Steps, func(s scenario.Step) bool { return s.Controller != nil && s.Controller.Do == scenario.Restart })
	}
	for name, steps := range oddScenarios {
		t.Run(name, func(t *testing.T) {
			x := explore(t, breaking(restarts), steps, Options{})
			if f, c := onlyFinding(t, x), x.Coverage; f.Reproduced != 3 || c.Tried != len(x.Points) || c.Found != c.Tried+c.Pruned {
				t.Errorf("reproduced %d times, with %+v of %d points", f.Reproduced, c, len(x.Points))
			}
		})
	}
}

func TestStepsThatTheRunnerAddsAreNotTheScenarios(t *testing.T) {
	f := onlyFinding(t, explore(t, scriptedPool{judge: func(r *attempt) {
		r.History.Entries = append(r.History.Entries, history.Entry{Step: &history.Step{Text: "added", Acts: true}})
		if does(r.Scenario, scenario.Reject) {
			r.History.Entries = append(r.History.Entries, history.Entry{Step: &history.Step{Unmet: "why"}})
			r.Violations = []oracle.Violation{{Invariant: "sound"}}
		}
	}}, onePhase, Options{}))
	if f.Name != "s-sound" {
		t.Errorf("found %s", f.Name)
	}
}

func TestASearchIsTrustedAsFarAsItDecided(t *testing.T) {
	const reject, restart = "reject create services a, after apply ConfigMap/a", "restart when idle, after apply ConfigMap/a"
	always := func(*scenario.Scenario) bool { return true }
	failsCallTo := func(name string) func(*scenario.Scenario) bool {
		return func(s *scenario.Scenario) bool {
			return injects(s, func(f *scenario.Fault) bool {
				return f.Match.Name == name && f.Do != scenario.Delay && f.Do != scenario.Hold
			})
		}
	}
	rejectsA := func(s *scenario.Scenario) bool { return does(s, scenario.Reject) && failsCallTo("a")(s) }
	doubt := func(r *finished.Run) { r.Doubts = []oracle.Doubt{{Message: "why"}} }
	unfire := func(r *finished.Run) {
		r.History.Entries = slices.DeleteFunc(r.History.Entries, func(e history.Entry) bool { return e.Fault != nil && e.Fault.State == history.Fired })
		doubt(r)
	}
	fail := func(r *finished.Run) { r.Err = errors.New("no etcd") }
	var once sync.Once
	const passed, undecided = coverage.Passed, coverage.Undecided
	for name, test := range map[string]struct {
		steps           []string
		when            func(*scenario.Scenario) bool
		change          func(*finished.Run)
		reject, restart coverage.Outcome
		doubt, note     string
	}{
		"nothing is decided":        {onePhase, always, doubt, undecided, undecided, "no fault was tried, fired and judged", "was undecided: why"},
		"only harmless faults are":  {onePhase, failsCallTo("a"), doubt, undecided, passed, "no fault that makes a call fail", "was undecided: why"},
		"only harmless faults fire": {onePhase, failsCallTo("a"), unfire, coverage.Unfired, passed, "no fault that makes a call fail", ""},
		"one call is never decided": {threePhases, failsCallTo("b"), doubt, passed, passed, "create services b, after apply ConfigMap/b", "was undecided: why"},
		"one fault is undecided":    {onePhase, rejectsA, doubt, undecided, passed, "", "was undecided: why"},
		"a step needs more time":    {onePhase, hasShortDeadline, doubt, passed, passed, "", ""},
		"one run is in error":       {onePhase, rejectsA, func(r *finished.Run) { once.Do(func() { fail(r) }) }, passed, passed, "", "after 1 run(s) in error"},
		"one fault always is":       {onePhase, rejectsA, fail, undecided, passed, "", "after 2 run(s) in error"},
	} {
		x := explore(t, scriptedPool{judge: func(r *attempt) {
			if !r.isReference && test.when(r.Scenario) {
				test.change(r.Run)
			}
		}}, test.steps, Options{})
		has := func(texts []string, want string) bool {
			return (want == "") == (texts == nil) && strings.Contains(strings.Join(texts, ""), want)
		}
		if x.Points[reject] != test.reject || x.Points[restart] != test.restart || len(x.Findings) != 0 || x.Err != nil || !has(x.Doubts, test.doubt) || !has(x.Notes, test.note) {
			t.Errorf("%s: got %v, %d findings, the doubts %q, the notes %q and the error %v", name, x.Points, len(x.Findings), x.Doubts, x.Notes, x.Err)
		}
	}
}

func TestASearchGivesUpOnABrokenEnvironment(t *testing.T) {
	x := explore(t, scriptedPool{judge: func(r *attempt) {
		if !r.isReference {
			r.Err = errors.New("no etcd")
		}
	}}, threePhases, Options{})
	if x.Err == nil || !strings.Contains(x.Err.Error(), "no etcd") || x.Coverage.Left == 0 {
		t.Errorf("got %v with %+v", x.Err, x.Coverage)
	}
}

func TestAFailedAssertionIsCutAfterItsStep(t *testing.T) {
	steps := []string{apply("a"), settleStep, apply("b"), "assert: size(list('Service')) > 0", settleStep, apply("c")}
	f := onlyFinding(t, explore(t, scriptedPool{judge: func(r *attempt) {
		i := slices.IndexFunc(r.History.Entries, func(e history.Entry) bool { return e.Step != nil && strings.HasPrefix(e.Step.Text, "assert") })
		if i >= 0 && injects(r.Scenario, func(f *scenario.Fault) bool { return f.Do == scenario.Reject && f.Match.Name == "b" }) {
			r.History.Entries = append(r.History.Entries[:i+1], history.Entry{Step: &history.Step{Text: r.History.Entries[i].Step.Text, Broken: "false"}})
			r.Violations = []oracle.Violation{{Invariant: oracle.Assertion, At: 1, Cause: "size(list('Service')) > 0"}}
		}
	}}, steps, Options{}))
	if got := f.Result.Scenario.Steps; len(got) != 3 || got[2].Assert == nil || !strings.HasPrefix(f.Name, "s-assert-size-list-service") {
		t.Errorf("found %s, with %d steps", f.Name, len(got))
	}
}

func TestQuietIsHonoured(t *testing.T) {
	steps := []string{apply("a") + "\nquiet: 3s"}
	rejects := func(s *scenario.Scenario) bool { return does(s, scenario.Reject) }
	if f := onlyFinding(t, explore(t, breaking(func(s *scenario.Scenario) bool { return rejects(s) && s.Quiet.Or(0) == 3*time.Second }), steps, Options{})); f.Name != "s-sound" {
		t.Errorf("found %s", f.Name)
	}
	// With no invariant, it shows only in the state after the silence.
	f := onlyFinding(t, explore(t, scriptedPool{leaksLate: rejects}, steps, Options{}))
	if got := f.Result.Violations[0].Message; got != "Service/leak exists, and should not (here)" || f.Reproduced != 3 {
		t.Errorf("got %q, %d times", got, f.Reproduced)
	}
}

func TestShardsPartitionThePoints(t *testing.T) {
	whole := explore(t, scriptedPool{}, threePhases, Options{})
	var names []string
	for i := range 3 {
		x := explore(t, scriptedPool{}, threePhases, Options{Shard: coverage.Shard{Index: i + 1, Count: 3}})
		if c := x.Coverage; c.Tried == 0 || c.Tried+c.Elsewhere != whole.Coverage.Tried {
			t.Errorf("shard %d covers %+v", i+1, c)
		}
		names = slices.AppendSeq(names, maps.Keys(x.Points))
	}
	if slices.Sort(names); !slices.Equal(names, slices.Sorted(maps.Keys(whole.Points))) {
		t.Errorf("the shards tried %q, and one run %v", names, whole.Points)
	}
}

func TestPairsAreSeededAndSharded(t *testing.T) {
	x := learnt(t, threePhases)
	order := func(seed uint64) (names []string) {
		x.search.Seed = seed
		for pair := range x.pairs {
			names = append(names, pair.Name())
		}
		return names
	}
	if whole := order(1); !slices.Equal(whole, order(1)) || slices.Equal(whole, order(2)) {
		t.Error("the order does not follow from the seed")
	}
	tried := func(shard coverage.Shard) int {
		return explore(t, scriptedPool{}, onePhase, Options{Shard: shard, Until: time.Now().Add(time.Hour)}).Coverage.Pairs
	}
	if a, b, whole := tried(coverage.Shard{Index: 1, Count: 2}), tried(coverage.Shard{Index: 2, Count: 2}), tried(coverage.Shard{}); a == 0 || b == 0 || a+b != whole {
		t.Errorf("the shards have %d and %d pairs, and one run %d", a, b, whole)
	}
}
