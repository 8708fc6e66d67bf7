package explore

import (
	"slices"
	"strings"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/search"
)

const (
	// added stands for the index of a step that the explorer put in.
	added = -1
	// maxStateKeys is how many differences a finding's scenario insists on.
	maxStateKeys = 3
)

// A trial is the script with some faults in it, and perhaps some steps out.
type trial struct {
	*explorer
	faults []point
	omit   []int
	// stateAt is the settle that must come to state, if there is one, after waiting for late.
	stateAt int
	state   map[string]any
	late    time.Duration
}

func (t trial) Name() string {
	names := make([]string, len(t.faults))
	for i, p := range t.faults {
		names[i] = p.Point
	}
	return strings.Join(names, " + ")
}

func (t trial) Ground() *search.Ground { return t.ground }

func (t trial) Scenario() scenario.Scenario {
	value := t.value
	value.Steps, _ = t.layOut()
	return value
}

func (t trial) Control() scenario.Scenario {
	t.faults = nil
	return t.Scenario()
}

// Try waits at each settle for the references' state, and wants it to last to the end of the run.
func (t trial) Try(run func(runner.Job) *finished.Run) search.Attempt {
	_, origins := t.layOut()
	compare := func(step int, h *history.History) []oracle.Difference {
		if t.baselines[step] == nil {
			return nil
		}
		return t.baselines[step].Compare(h, slices.ContainsFunc(t.faults, func(p point) bool { return p.hurry }))
	}
	// seen is the history at the last settle, and differences is what was wrong with it.
	var seen *history.History
	var differences []oracle.Difference
	r := run(runner.Job{Differs: func(i int, h *history.History) string {
		if seen, differences = h, compare(origins[i], h); len(differences) > 0 {
			return differences[0].String()
		}
		return ""
	}})
	if r.Err != nil || r.History == nil {
		return search.Attempt{Result: r}
	}

	t.stateAt = len(t.shown) - 1
	if failed, ok := failedStep(r.History); ok && failed < len(origins) && origins[failed] != added { // the runner may add steps at the end
		t = t.until(origins[failed])
		if t.stateAt = origins[failed]; len(differences) == 0 {
			// These are not asked for, but they show which other trials have the same cause.
			next, _ := t.closingSettle(t.phaseOf(t.stateAt))
			return search.Attempt{Result: r, Suspect: t, Fields: fieldsOf(compare(next, r.History))}
		}
	} else if r.Verdict() == oracle.Pass {
		if differences = compare(t.stateAt, r.History); len(differences) > 0 {
			t.late, seen = (r.History.End-seen.End).Truncate(time.Second)+time.Second, r.History
			r.Violations = []oracle.Violation{{Invariant: oracle.State, Message: differences[0].String()}}
		}
	}
	if len(differences) > 0 && t.baselines[t.stateAt] != nil {
		t.state = t.baselines[t.stateAt].State(seen, differences[:min(len(differences), maxStateKeys)])
	}
	return search.Attempt{Result: r, Suspect: t, Fields: fieldsOf(differences)}
}

func fieldsOf(differences []oracle.Difference) (fields []string) {
	for _, d := range differences {
		fields = include(fields, d.Field())
	}
	return fields
}

// failedStep returns the index of the step that ended a run early, if one did.
func failedStep(h *history.History) (index int, ok bool) {
	for _, e := range h.Entries {
		if e.Step != nil && e.Step.Failed() {
			return index - 1, true
		}
		if e.Step != nil {
			index++
		}
	}
	return 0, false
}

// layOut returns the trial's steps, and for each its index in the script, or added.
func (t trial) layOut() (steps []scenario.Step, origins []int) {
	add := func(more ...scenario.Step) {
		steps, origins = append(steps, more...), append(origins, slices.Repeat([]int{added}, len(more))...)
	}
	keep := func(indexes ...int) {
		for _, i := range slices.DeleteFunc(slices.Clone(indexes), t.omits) {
			if t.late > 0 && i == t.stateAt {
				always, _ := scenario.NewExpr("true") // it compiles
				add(scenario.Step{Comment: "The state is right at first.", Assert: &scenario.Assert{Expr: always, For: scenario.Duration(t.late)}})
			}
			steps, origins = append(steps, t.step(i)), append(origins, i)
		}
	}
	await := func(p point, ended bool) {
		add(scenario.Step{Await: &scenario.Await{Fault: p.inject.Name, Ended: ended}})
	}
	faults := slices.Clone(t.faults)
	for i := range faults {
		faults[i].inject.Name = t.faultName(i)
	}
	early := -1 // the phase whose steps were brought forward
	for k, phase := range t.phases {
		here := slices.DeleteFunc(slices.Clone(faults), func(p point) bool { return p.phase != k })
		for _, p := range here {
			if add(p.before...); p.inject.Do != "" {
				add(scenario.Step{Inject: &p.inject, Comment: p.comment})
			}
		}
		if early != k {
			keep(phase.acts...)
		}
		for _, p := range here {
			add(p.after...)
		}
		for _, p := range here {
			if p.hurry {
				await(p, false)
				keep(t.phases[k+1].acts...)
				add(scenario.Step{Heal: p.inject.Name})
				early = k + 1
			}
		}
		for _, p := range here {
			if p.inject.For > 0 && p.restartAfter == 0 {
				await(p, true)
			}
		}
		if early != k+1 {
			keep(phase.waits...)
		}
		for _, p := range faults {
			if last, ok := t.closingSettle(k); ok && p.restartAfter == k+1 {
				if add(control(scenario.Restart)); p.inject.For > 0 {
					await(p, true)
				}
				keep(last)
			}
		}
	}
	return steps, origins
}

// step is a step of the script, as the trial takes it.
func (t trial) step(i int) scenario.Step {
	step := t.value.Steps[i]
	if len(t.state) > 0 && i == t.stateAt {
		step = scenario.Step{Comment: "As it is with no fault.", Settle: &scenario.Settle{State: t.state}}
	}
	if t.canGoForeground(i) && slices.ContainsFunc(t.faults, func(p point) bool { return p.foreground && p.phase == t.phaseOf(i) }) {
		step.Delete = &scenario.Delete{Ref: step.Delete.Ref, Propagation: "Foreground"}
	}
	return step
}

func (s *script) canGoForeground(i int) bool {
	return s.shown[i].Delete != nil && s.shown[i].Delete.Propagation == ""
}
