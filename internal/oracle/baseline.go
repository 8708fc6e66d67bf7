package oracle

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/state"
)

// maxWanted is how many differences a found file insists on.
const maxWanted = 3

// A Baseline is what fault-free runs agree on at one `settle`. With the same inputs, a run with faults must come to the same.
type Baseline struct {
	*state.Expected
	// Hurried is set if the user did not wait, so that the controller rightly took another road to the same end.
	Hurried bool
}

// tellsHow fits the fields that tell which road was taken: why a condition is so, and how a container was last seen.
var tellsHow = regexp.MustCompile(`(\]\.reason|\.(terminated|waiting)\.\w+)$`)

// differences lists what is wrong at the end of a history. A nil Baseline finds nothing.
func (b *Baseline) differences(h *history.History) []state.Difference {
	if b == nil {
		return nil
	}
	return slices.DeleteFunc(b.Compare(state.Take(h, b.Noise.Names...)), func(d state.Difference) bool {
		_, isSecret := d.Have.(state.Secret) // no file could say which value is wanted
		ofHistory := d.IsCount() || d.Want == state.AnyValue || tellsHow.MatchString(d.Path()) || cmp.Or(d.Have, d.Want) == state.SomeTime
		return d.Kind() == "Pod" || isSecret && d.Want != nil || b.Hurried && ofHistory
	})
}

// Unsettled says how the state at a `settle` is not yet what it should be, or is "".
func (e *Evidence) Unsettled(h *history.History, s *scenario.Scenario, step int) string {
	if differences := e.wrongAt(h, s, step); len(differences) > 0 {
		return differences[0].String()
	}
	return ""
}

// wrongAt puts first what was wrong before time was skipped at a `settle`. The rest may come of the wait, as when a finished Job expires.
func (e *Evidence) wrongAt(h *history.History, s *scenario.Scenario, step int) []state.Difference {
	last := e.wrongNow(h, s, step)
	if len(last) < 2 {
		return last
	}
	first := e.wrongNow(h.BeforeSkipIn(step), s, step)
	wasWrong := func(d state.Difference) bool {
		return slices.ContainsFunc(first, func(early state.Difference) bool { return early.Key == d.Key })
	}
	return slices.Concat(lists.Keep(last, wasWrong), lists.Drop(last, wasWrong))
}

func (e *Evidence) wrongNow(h *history.History, s *scenario.Scenario, step int) []state.Difference {
	if step < 0 || step >= len(s.Steps) || s.Steps[step].Settle == nil {
		return nil
	}
	if wanted := s.Steps[step].Settle.State; len(wanted) > 0 {
		if differences := state.Lacks(h, wanted); len(differences) > 0 {
			return differences
		}
	}
	return e.Baselines[step].differences(h)
}

// A Mismatch says where a run departed from its Baselines, so that a file can ask for the same.
type Mismatch struct {
	// Step is the `settle`, and Wanted a `state` for it.
	Step   int
	Wanted state.Facts
	// Late, unless it is 0, is how long after that step the state went wrong.
	Late time.Duration
}

// stateViolation tells of a `settle` at which a history has the wrong state.
func (j *judge) stateViolation(h *history.History, step int, message string, at time.Duration) {
	v := Violation{Invariant: State, At: at, Differences: j.evidence.wrongAt(h, j.s, step), Message: message}
	if len(v.Differences) > 0 {
		end := state.Take(h)
		v.Cause, v.Also = causeOf(v.Differences[0], end), stateSymptoms(v.Differences, end)
		v.Outcome = stateOutcome(v.Differences[0])
		if b := j.evidence.Baselines[step]; b != nil {
			j.Mismatch = &Mismatch{Step: step, Wanted: b.Wanted(end, v.Differences[:min(len(v.Differences), maxWanted)])}
		}
	}
	j.Violations = append(j.Violations, v)
}

func stateSymptoms(differences []state.Difference, end *state.State) (symptoms []string) {
	for _, d := range differences {
		symptoms = append(symptoms, State+": "+causeOf(d, end))
	}
	return symptoms
}

// assertionViolation also notes how the end differs from the next Baseline, which shows what other faults have the same cause.
func (j *judge) assertionViolation(step int, failure *history.Step, at time.Duration) {
	v := Violation{Invariant: Assertion, At: at, Message: fmt.Sprintf("%s (%s)", failure.Broken, failure.Where), Cause: strings.TrimPrefix(failure.Text, "assert ")}
	for step = max(0, step); step < len(j.s.Steps) && !j.s.Steps[step].Acts() && v.Also == nil; step++ {
		v.Also = stateSymptoms(j.evidence.Baselines[step].differences(j.h), state.Take(j.h))
	}
	j.Violations = append(j.Violations, v)
}

// lastingState wants the state of the last `settle` to last to the end of the run.
func (j *judge) lastingState() {
	last := len(j.s.Steps) - 1
	if _, failure := j.h.Failure(); failure != nil || j.Verdict() != Pass {
		return
	}
	if differences := j.evidence.Baselines[last].differences(j.h); len(differences) > 0 {
		j.stateViolation(j.h, last, differences[0].String(), 0)
		j.Mismatch.Late = (j.h.End - j.h.Entries[j.h.Start(last)].At).Truncate(time.Second) + time.Second
	}
}
