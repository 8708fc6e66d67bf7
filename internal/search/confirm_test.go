package search

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
	"github.com/unsettle-k8s/unsettle/internal/search/story"
)

func leaksOnLostReply(s *scenario.Scenario) bool { return does(s, scenario.LoseReply) }

func TestSuspectsWithOneCauseAreOneFinding(t *testing.T) {
	f := onlyFinding(t, explore(t, scriptedPool{leaks: leaksOnLostReply}, threePhases, Options{}))
	if f.Alike != 2 || f.Reproduced != 3 || f.Replays != 3 || !strings.HasPrefix(f.Faults, "lose-reply create services") {
		t.Errorf("found %q, with %d alike, reproduced %d of %d", f.Faults, f.Alike, f.Reproduced, f.Replays)
	}
	if got := (scriptedPool{}).Run(t.Context(), runner.Job{Source: f.Result.Source}); got.Verdict() != oracle.Pass {
		t.Errorf("on a sound controller it breaks %v", got.Violations)
	}
	if got := f.Result.Violations[0].Message; got != "Service/leak exists, and should not (here)" {
		t.Errorf("the message is %q", got)
	}
}

func TestDismissal(t *testing.T) {
	for name, fails := range map[string]func(*scenario.Scenario) bool{
		"it fails only with the short deadline": func(s *scenario.Scenario) bool { return does(s, scenario.Reject) && hasShortDeadline(s) },
		"its control fails too": func(s *scenario.Scenario) bool {
			return does(s, scenario.Reject) || s.Steps[0].Apply != nil && len(s.Steps) < 3
		},
	} {
		t.Run(name, func(t *testing.T) {
			x := explore(t, scriptedPool{judge: func(r *attempt) {
				if !r.isReference {
					breaking(fails).judge(r)
				}
			}}, onePhase, Options{})
			if len(x.Findings) != 0 || len(x.Notes) != 1 || !strings.HasPrefix(x.Notes[0], `dismissed 1 suspect(s) of sound, such as "reject create`) {
				t.Errorf("got %d findings and the notes %q", len(x.Findings), x.Notes)
			}
		})
	}
}

func TestAFailureThatOutlastsItsFirstSymptomIsFound(t *testing.T) {
	pool := breaking(func(s *scenario.Scenario) bool { return leaksOnLostReply(s) && hasShortDeadline(s) })
	pool.leaks = leaksOnLostReply
	if f := onlyFinding(t, explore(t, pool, onePhase, Options{})); !strings.HasPrefix(f.Name, "s-state") || f.Reproduced != 3 {
		t.Errorf("found %s, reproduced %d times", f.Name, f.Reproduced)
	}
}

func TestShrinksStepsAndHolds(t *testing.T) {
	f := onlyFinding(t, explore(t, breaking(func(s *scenario.Scenario) bool {
		return injects(s, func(f *scenario.Fault) bool {
			return f.After != nil && f.After.Name == "b" && f.For.Or(0) >= 200*time.Millisecond
		})
	}), threePhases, Options{}))
	var steps []string
	for _, step := range f.Result.Scenario.Steps {
		steps = append(steps, step.String())
	}
	if want := []string{"inject unsettling", "apply ConfigMap/b", "await unsettling"}; !slices.Equal(steps, want) {
		t.Errorf("the steps are %q, want %q", steps, want)
	}
	if text, err := f.Text("replay"); err != nil || !strings.Contains(text, "for: 500ms") || !strings.Contains(text, "twice the shortest time that failed, 250ms") {
		t.Errorf("got %v and:\n%s", err, text)
	}
}

func TestFindsAPair(t *testing.T) {
	pool := breaking(func(s *scenario.Scenario) bool { return does(s, scenario.Reject) && does(s, scenario.Expire) })
	f := onlyFinding(t, explore(t, pool, onePhase, Options{Until: time.Now().Add(time.Hour)}))
	if want := "expire watch services, after apply ConfigMap/a + reject create services a, after apply ConfigMap/a"; f.Faults != want {
		t.Errorf("found %q, want %q", f.Faults, want)
	}
}

func TestSymptomsTellCausesApart(t *testing.T) {
	for name, test := range map[string]struct {
		broken map[scenario.Action][]string
		want   int
	}{
		"a first symptom that does not always show": {map[scenario.Action][]string{scenario.LoseReply: {"ready"}, scenario.Reject: {"valid", "ready"}}, 1},
		"a later symptom alone":                     {map[scenario.Action][]string{scenario.LoseReply: {"valid", "stuck", "ready"}, scenario.Reject: {"stuck"}}, 1},
		"two bugs with one consequence":             {map[scenario.Action][]string{scenario.LoseReply: {"valid", "ready"}, scenario.Reject: {"no-crash", "ready"}}, 2},
	} {
		x := explore(t, scriptedPool{judge: func(r *attempt) {
			for action, names := range test.broken {
				for _, name := range names {
					if does(r.Scenario, action) {
						r.Violations = append(r.Violations, oracle.Violation{Invariant: name})
					}
				}
			}
		}}, onePhase, Options{})
		if len(x.Findings) != test.want {
			t.Errorf("%s: got %d findings, want %d", name, len(x.Findings), test.want)
		}
	}
}

func TestAFindingIsToldWhileTheSearchGoesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, found := time.Now(), time.Time{}
		pool := scriptedPool{leaks: leaksOnLostReply, hangs: func(s *scenario.Scenario) bool { return does(s, scenario.Expire) }}
		x := explore(t, pool, onePhase, Options{Until: began.Add(time.Hour), Found: func(*Finding) { found = time.Now() }})
		if f := onlyFinding(t, x); !found.Equal(began) || time.Since(began) != 59*time.Minute || f.Reproduced != 3 {
			t.Errorf("it was told at %v, reproduced %d times, in a search of %v", found, f.Reproduced, time.Since(began))
		}
	})
}

func TestTheBudgetBoundsEveryStage(t *testing.T) {
	rejects := func(s *scenario.Scenario) bool { return does(s, scenario.Reject) }
	for stage, test := range map[string]struct {
		hangs func(*scenario.Scenario) bool
		// replays has those of each finding.
		replays []int
		doubt   string
	}{
		"learning":   {func(*scenario.Scenario) bool { return true }, nil, "the search ended before any fault was tried"},
		"confirming": {func(s *scenario.Scenario) bool { return rejects(s) && !hasShortDeadline(s) }, []int{0}, "neither confirmed nor dismissed; run /found/s-sound.yaml"},
		"shrinking":  {func(s *scenario.Scenario) bool { return rejects(s) && len(s.Steps) == 2 }, []int{3}, ""},
	} {
		synctest.Test(t, func(t *testing.T) {
			began, pool := time.Now(), breaking(rejects)
			pool.hangs = test.hangs
			x := explore(t, pool, onePhase, Options{Until: began.Add(time.Minute)})
			var replays []int
			for _, f := range x.Findings {
				replays = append(replays, f.Replays)
			}
			doubts := strings.Join(x.Doubts, "")
			if time.Since(began) > time.Minute || !slices.Equal(replays, test.replays) || !strings.Contains(doubts, test.doubt) || (doubts == "") != (test.doubt == "") || x.Err != nil || x.Blocked != nil {
				t.Errorf("%s: took %v, with the replays %v, the doubts %q and the error %v", stage, time.Since(began), replays, doubts, x.Err)
			}
		})
	}
}

func TestAFindingCostsFewRuns(t *testing.T) {
	x := explore(t, scriptedPool{leaks: leaksOnLostReply}, onePhase, Options{})
	// There is nothing to cut: three replays and a control.
	if extra := x.Runs - referenceRuns - x.Coverage.Tried; onlyFinding(t, x).Reproduced != 3 || extra != 4 {
		t.Errorf("it took %d runs", extra)
	}
}

func TestAScenarioThatDoesNotPassIsNotSearched(t *testing.T) {
	x := explore(t, breaking(func(*scenario.Scenario) bool { return true }), onePhase, Options{})
	if f := onlyFinding(t, x); f.Faults != "" || x.Runs != referenceRuns {
		t.Errorf("found %q in %d runs", f.Faults, x.Runs)
	}
	x = explore(t, scriptedPool{judge: func(r *attempt) { r.Doubts = []oracle.Doubt{{Message: "why"}} }}, onePhase, Options{})
	if x.Blocked == nil || filepath.Dir(x.Blocked.Source.File()) == "/found" || x.Coverage.Tried != 0 {
		t.Errorf("blocked by %+v, want a run of the user's own file", x.Blocked)
	}
}

func TestASuspectIsFiledUnderWhatItsConfirmationShows(t *testing.T) {
	x := explore(t, scriptedPool{judge: func(r *attempt) {
		if does(r.Scenario, scenario.LoseReply) || (does(r.Scenario, scenario.Reject) && !hasShortDeadline(r.Scenario)) {
			r.Violations = []oracle.Violation{{Invariant: "valid", At: 1}}
		}
		if does(r.Scenario, scenario.Reject) {
			r.Violations = append(r.Violations, oracle.Violation{Invariant: "ready"})
		}
	}}, onePhase, Options{})
	if f := onlyFinding(t, x); f.Name != "s-valid" || f.Alike != 1 {
		t.Errorf("found %s, with %d alike", f.Name, f.Alike)
	}
}

func TestAHuntAsksOnlyForAStateThatLastsWithNoFault(t *testing.T) {
	rejects := func(s *scenario.Scenario) bool { return does(s, scenario.Reject) }
	rests := func(s *scenario.Scenario) bool {
		return slices.ContainsFunc(s.Steps, func(step scenario.Step) bool { return step.Advance > 0 })
	}
	for name, test := range map[string]struct {
		leaks    func(*scenario.Scenario) bool
		findings int
	}{
		"only the fault brings it": {rejects, 1},
		"a timer does too":         {func(s *scenario.Scenario) bool { return rejects(s) || rests(s) }, 0},
	} {
		source := sourceOf(t, onePhase)
		value := source.Value()
		plain := story.Creating(value, (*value.Steps[0].Apply)[0], source.Sample.Kinds, story.Settle)
		r := Run(t.Context(), filled(Options{}, scriptedPool{leaks: test.leaks}), []*load.Source{source}, func(s *Search) {
			references := s.Learn(Trial{Setting: Setting{Source: source, Label: "a"}, Story: plain})
			for _, point := range references.Points {
				s.Try(references.With(point))
			}
		})
		if len(r.Findings) != test.findings || len(r.Noted) > 0 {
			t.Errorf("%s: got the findings %+v and the notes %+v", name, r.Findings, r.Noted)
		}
	}
}
