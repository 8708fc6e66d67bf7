package oracle

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/state"
)

// touched is the annotation with which an object is touched, and then left as it was.
const touched = "unsettle.dev/touched"

const (
	// longestResync covers the periods that operators choose, and not controller-runtime's ten hours, which nobody counts on.
	longestResync = time.Hour
	// A controller that has sent a request so shortly before the end is polling.
	pollsWithin = 2 * time.Minute
)

// MendedByATimer is why a hunt makes only a note of what took longer than the patience that nobody chose.
const MendedByATimer = "a timer of the controller's puts it right within an hour; set `patience` if that is too slow"

// TimeOwed is how much more time a hunt must skip before what never came is held against the controller.
// It is none where the user has said how long a recovery may take.
func TimeOwed(written *scenario.Scenario, h *history.History) scenario.Duration {
	if setsItsOwnLimit(written) || h.RealClock != "" {
		return 0
	}
	var disturbed, heard time.Duration
	for _, e := range h.Entries {
		switch r := e.Request; {
		case r == nil:
		case r.Actor == history.User && r.IsWrite():
			disturbed = e.At
		case r.Actor == history.Controller && r.Verb != "watch" && !r.IsElection():
			heard = e.At
		}
	}
	switch {
	case h.End-heard >= pollsWithin:
		return scenario.Duration(longestResync)
	case h.End-disturbed < scenario.DefaultPatience: // so much happened that the run's real time was up first
		return scenario.Duration(scenario.DefaultPatience)
	}
	return 0 // it has had its chances, and an hour of them takes long
}

func setsItsOwnLimit(s *scenario.Scenario) bool {
	return s.Patience != scenario.Duration(scenario.DefaultPatience) || slices.ContainsFunc(s.Steps, func(step scenario.Step) bool {
		return step.Assert != nil && (step.Assert.Within > 0 || step.Assert.For > 0) || step.Await != nil && step.Await.Within > 0
	})
}

// weighOnRealClock asks whether a timer might yet put right what never came, where the wait for one could not be skipped.
// It touches the subjects and restarts the controller, which does all that a timer would. What is still wrong then stands.
func (j review) weighOnRealClock() {
	if j.h.RealClock == "" || j.s.Patience <= j.s.Deadline || !slices.ContainsFunc(j.Violations, j.mayYetCome) {
		return
	}
	failed, _ := j.h.Failure()
	prodding := append(prods(state.Take(j.h)), scenario.Step{Advance: j.s.Deadline})
	withProds := func(s scenario.Scenario) []scenario.Step {
		at := min(failed, len(s.Steps))
		return slices.Concat(s.Steps[:at], []scenario.Step{settle}, heals(s.Steps[:at]), prodding, s.Steps[at:])
	}
	h := j.evidence.experiment("touch and restart", 0, withProds)
	if h == nil {
		return
	}
	prodded, evidence := *j.s, Evidence{Runs: j.evidence.Runs, Noise: j.evidence.Noise, Baselines: map[int]*Baseline{}}
	prodded.Steps = withProds(prodded)
	evidence.Baselines[failed+len(prodded.Steps)-len(j.s.Steps)] = j.evidence.Baselines[failed]
	after := newJudge(h, &prodded, &evidence)
	after.all()

	j.reweigh(func(v Violation) Departure {
		if !j.mayYetCome(v) || slices.ContainsFunc(after.Violations, func(still Violation) bool { return still.Invariant == v.Invariant }) {
			return Departure{Violation: v}
		}
		why := "a touch and a restart put it right, so it is a missing watch or a slow timer; the clock could not be moved to tell which"
		if after.Verdict() != Pass {
			why = "the clock could not be moved, and a run with a touch and a restart gave no answer"
		}
		if j.evidence.Generated == nil || after.Verdict() != Pass {
			j.doubtAbout(v.Invariant, "%s: %s; but %s", v.Invariant, v.Message, why)
		}
		return Departure{Violation: v, Excuse: why}
	})
}

// prods touch each subject, and restart the controller.
func prods(end *state.State) (steps []scenario.Step) {
	for _, subject := range end.Subjects {
		if ref, ok := end.Ref(subject); ok && subject.GetDeletionTimestamp() == nil {
			steps = append(steps, touch(ref, "true"), touch(ref, nil))
		}
	}
	return append(steps, restart)
}

// mayYetCome reports whether a violation is only a wait that ran out. A user who wrote a step or an invariant has said how long it may take.
func (j review) mayYetCome(v Violation) bool {
	if j.evidence.Generated == nil {
		return v.At == 0 && scenario.Check(v.Invariant).Rule() != ""
	}
	return v.NeverCame()
}

// heals ends the faults that the end of a run would.
func heals(steps []scenario.Step) (heals []scenario.Step) {
	for _, step := range steps {
		if step.Inject != nil && !step.Inject.Permanent {
			heals = append(heals, scenario.Step{Heal: step.Inject.Name})
		}
	}
	return heals
}

func touch(ref scenario.Ref, value any) scenario.Step {
	merge := map[string]any{"metadata": map[string]any{"annotations": map[string]any{touched: value}}}
	return scenario.Step{Patch: &scenario.Patch{Ref: ref, Merge: merge}}
}

func isTouch(step scenario.Step) bool {
	if step.Patch == nil {
		return false
	}
	_, found, _ := unstructured.NestedFieldNoCopy(step.Patch.Merge, "metadata", "annotations", touched)
	return found
}
