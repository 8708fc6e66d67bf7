package explore

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

func leaksOnLostReply(s *scenario.Scenario) bool { return does(s, scenario.LoseReply) }

func TestSuspectsWithOneCauseAreOneFinding(t *testing.T) {
	f := onlyFinding(t, explore(t, scriptedPool{leaks: leaksOnLostReply}, threePhases, Options{}))
	if f.Alike != 2 || f.Reproduced != 3 || f.Replays != 3 || !strings.HasPrefix(f.Faults, "lose-reply create services") {
		t.Errorf("found %q, with %d alike, reproduced %d of %d", f.Faults, f.Alike, f.Reproduced, f.Replays)
	}
	source, err := f.Draft.Load(f.File, load.Timing{})
	if err != nil {
		t.Fatal(err)
	}
	if got := (scriptedPool{}).Run(t.Context(), runner.Job{Source: source}); got.Verdict() != runner.Pass {
		t.Errorf("on a sound controller it breaks %v", got.Violations)
	}
	if got := f.Result.Violations[0].Message; got != "Service/leak exists, and should not" {
		t.Errorf("the message is %q", got)
	}
}

func TestDismissal(t *testing.T) {
	for name, fails := range map[string]func(*scenario.Scenario) bool{
		"it fails only with the short deadline": func(s *scenario.Scenario) bool { return does(s, scenario.Reject) && hasShortDeadline(s) },
		// Only replays bear the finding's name.
		"its control fails too": func(s *scenario.Scenario) bool { return does(s, scenario.Reject) || s.Name == "s-sound" },
	} {
		t.Run(name, func(t *testing.T) {
			x := explore(t, breaking(fails), onePhase, Options{})
			if len(x.Findings) != 0 || len(x.Notes) != 1 || !strings.HasPrefix(x.Notes[0], `dismissed 1 suspect(s) of sound, such as "reject create`) {
				t.Errorf("got %d findings and the notes %q", len(x.Findings), x.Notes)
			}
		})
	}
}

func TestAFailureThatOutlastsItsFirstSymptomIsFound(t *testing.T) {
	pool := breaking(func(s *scenario.Scenario) bool { return leaksOnLostReply(s) && hasShortDeadline(s) })
	pool.leaks = leaksOnLostReply
	if f := onlyFinding(t, explore(t, pool, onePhase, Options{})); f.Draft.Name != "s-state" || f.Reproduced != 3 {
		t.Errorf("found %s, reproduced %d times", f.Draft.Name, f.Reproduced)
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
	if !strings.Contains(f.Draft.Steps[0], "for: 500ms # twice the shortest that failed, 250ms") {
		t.Errorf("the fault is:\n%s", f.Draft.Steps[0])
	}
}

func TestFindsAPair(t *testing.T) {
	pool := breaking(func(s *scenario.Scenario) bool { return does(s, scenario.Reject) && does(s, scenario.Expire) })
	f := onlyFinding(t, explore(t, pool, onePhase, Options{Until: time.Now().Add(time.Hour)}))
	if want := "expire watch services, after apply ConfigMap/a + reject create services a, after apply ConfigMap/a"; f.Faults != want {
		t.Errorf("found %q, want %q", f.Faults, want)
	}
}

func TestInterruptKeepsSuspects(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	x, err := Explore(ctx, scriptedPool{leaks: leaksOnLostReply}, sourceOf(t, threePhases), filledIn(Options{Progress: func(p Progress) {
		if p.Suspects > 0 {
			interrupt()
		}
	}}))
	if err != nil {
		t.Fatal(err)
	}
	if f := onlyFinding(t, x); f.Replays != 0 || f.Result == nil || len(x.Errors) != 0 {
		t.Errorf("got %d replays, the result %v and the errors %v", f.Replays, f.Result, x.Errors)
	}
}

func TestAScenarioThatDoesNotPassIsNotSearched(t *testing.T) {
	x := explore(t, breaking(func(*scenario.Scenario) bool { return true }), onePhase, Options{})
	if f := onlyFinding(t, x); f.Faults != "" || x.Runs != references {
		t.Errorf("found %q in %d runs", f.Faults, x.Runs)
	}
	x = explore(t, scriptedPool{judge: func(r *runner.Result) { r.Doubts = []string{"why"} }}, onePhase, Options{})
	if x.Blocked == nil || x.Blocked.Source != x.Source || x.Coverage.Tried != 0 {
		t.Errorf("blocked by %+v, want a run of the user's own file", x.Blocked)
	}
}
