package explore

import (
	"errors"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

var oddScenarios = map[string][]string{
	"one step":            onePhase,
	"only waits":          {"assert: 1 < 2", settle},
	"only acts":           {apply("a"), "delete: {kind: ConfigMap, name: a}"},
	"a passing assertion": {"assert: size(list('Service')) > 9", apply("a")},
	"a stop at the end":   {apply("a"), settle, "controller: stop"},
	"a finding":           {"inject: {name: unsettling, match: {verb: get}, do: reject}", apply("a"), "await: unsettling"},
	"two phases":          {apply("a"), settle, apply("b"), "delete: {kind: ConfigMap, name: a}"},
}

func TestEveryTrialLoads(t *testing.T) {
	for name, steps := range oddScenarios {
		t.Run(name, func(t *testing.T) {
			x, points := learnt(t, steps)
			trials := slices.Collect(x.pairs(points))
			for _, p := range points {
				trials = append(trials, trial{points: []point{p}})
			}
			if len(trials) == 0 {
				t.Fatal("there is nothing to try")
			}
			for _, trial := range trials {
				if _, err := withSteps(x.script.draft, x.script.render(trial)).Load("/found/s.yaml", x.quick); err != nil {
					t.Fatalf("%s: %v", trial.name(), err)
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
	f := onlyFinding(t, explore(t, scriptedPool{judge: func(r *runner.Result) {
		r.History.Entries = append(r.History.Entries, history.Entry{Step: &history.Step{Text: "added", Acts: true}})
		if does(r.Scenario, scenario.Reject) {
			r.History.Entries = append(r.History.Entries, history.Entry{Step: &history.Step{Unmet: "why"}})
			r.Violations = []oracle.Violation{{Invariant: "sound"}}
		}
	}}, onePhase, Options{}))
	if f.Draft.Name != "s-sound" {
		t.Errorf("found %s", f.Draft.Name)
	}
}

func TestOutcomes(t *testing.T) {
	const reject, restart = "reject create services a, after apply ConfigMap/a", "restart when idle, after apply ConfigMap/a"
	searching := func(change func(*runner.Result)) scriptedPool {
		return scriptedPool{judge: func(r *runner.Result) {
			if !r.Patient {
				change(r)
			}
		}}
	}
	for name, test := range map[string]struct {
		pool            Pool
		until           time.Time
		reject, restart Outcome
	}{
		"sound":        {scriptedPool{}, time.Time{}, Passed, Passed},
		"no time":      {scriptedPool{}, time.Now().Add(-time.Second), Left, Left},
		"inconclusive": {searching(func(r *runner.Result) { r.Doubts = []string{"why"} }), time.Time{}, Unfired, Undecided},
		"errors":       {searching(func(r *runner.Result) { r.Err = errors.New("no etcd") }), time.Time{}, Undecided, Undecided},
	} {
		x := explore(t, test.pool, onePhase, Options{Until: test.until})
		if x.Points[reject] != test.reject || x.Points[restart] != test.restart || len(x.Findings) != 0 || (len(x.Errors) > 0) != (name == "errors") {
			t.Errorf("%s: got %v, %d findings and the errors %v", name, x.Points, len(x.Findings), x.Errors)
		}
	}
}

func TestShardsPartitionThePoints(t *testing.T) {
	whole := explore(t, scriptedPool{}, threePhases, Options{})
	var names []string
	for i := range 3 {
		x := explore(t, scriptedPool{}, threePhases, Options{Shard: Shard{i + 1, 3}})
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
	x, points := learnt(t, threePhases)
	pairs := func(seed uint64, shard Shard) (names []string) {
		x.Seed, x.Shard = seed, shard
		for pair := range x.pairs(points) {
			names = append(names, pair.name())
		}
		return names
	}
	whole := pairs(1, Shard{})
	if !slices.Equal(whole, pairs(1, Shard{})) || slices.Equal(whole, pairs(2, Shard{})) {
		t.Error("the order does not follow from the seed")
	}
	parts := slices.Concat(pairs(1, Shard{1, 3}), pairs(2, Shard{2, 3}), pairs(3, Shard{3, 3}))
	slices.Sort(whole)
	if slices.Sort(parts); !slices.Equal(parts, slices.Compact(whole)) {
		t.Errorf("the shards have %d pairs, and one run %d", len(parts), len(whole))
	}
}

func TestParseShard(t *testing.T) {
	for text, want := range map[string]string{"1/1": "1/1", "2/3": "2/3", "0/3": "3/3", "4/3": "", "-1/3": "", "0/0": "", "2": "", "a/b": ""} {
		if got, err := ParseShard(text); got.String() != want || (err != nil) != (want == "") {
			t.Errorf("%s gives %q and %v, want %q", text, got, err, want)
		}
	}
}
