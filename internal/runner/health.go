package runner

import (
	"context"
	"slices"

	"github.com/unsettle-k8s/unsettle/internal/advice"
	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// doubtUnhealthy keeps a scenario that expects nothing from passing when its objects never worked. Its steps
// wait only for quiet, so an experiment first shows whether one of the controller's timers would have got them there.
func (l *lab) doubtUnhealthy(ctx context.Context, r *finished.Run) {
	if r.Scenario.HasExpectations() {
		return
	}
	failing := advice.ErrorLoop(r.History, r.Logs) != nil
	troubles := advice.NeverHealthy(r.History, failing)
	if len(troubles) == 0 {
		return
	}
	r.Notes = slices.DeleteFunc(r.Notes, func(note string) bool { return slices.Contains(troubles, note) })
	if h := l.run(ctx, withTimeToRecover(l.job.Source.Value(), r), 0); h != nil && len(advice.NeverHealthy(h, failing)) == 0 {
		r.Notes = append(r.Notes, "the steps went on before the objects were healthy, which takes one of the controller's timers; an `assert` would wait for that")
		return
	}
	for _, trouble := range troubles {
		r.Doubts = append(r.Doubts, oracle.Doubt{Message: trouble})
	}
	r.Notes = append(r.Notes, "if that is as it should be, say so with an `assert`")
}

// withTimeToRecover has a wait in place of the deletions at a scenario's end.
func withTimeToRecover(written scenario.Scenario, r *finished.Run) scenario.Scenario {
	steps := written.Steps
	for len(steps) > 0 && (steps[len(steps)-1].Delete != nil || steps[len(steps)-1].Settle != nil) {
		steps = steps[:len(steps)-1]
	}
	wait := scenario.Step{Advance: r.Scenario.Deadline}
	if r.History.RealClock == "" {
		wait.Advance = max(wait.Advance, r.Scenario.Patience)
	}
	return scenario.Scenario{Name: "experiment", StartsOn: written.StartsOn, Vars: written.Vars, Settings: written.Settings, Steps: append(slices.Clip(steps), wait)}
}
