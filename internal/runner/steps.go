package runner

import (
	"context"
	"slices"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

type (
	// broken is a step's finding that the controller is wrong.
	broken string
	// differs is a settle's finding that the state is wrong.
	differs string
	// unmet is a step's finding that the scenario did not get where it meant to.
	unmet string
	// restless is an unmet after which the run still waits: a controller that
	// never stops is wrong whatever the later steps would have been.
	restless string
)

func (b broken) Error() string   { return string(b) }
func (d differs) Error() string  { return string(d) }
func (u unmet) Error() string    { return string(u) }
func (r restless) Error() string { return string(r) }

// takeSteps stops at the first step that fails. It reports whether the controller
// still owes what the invariants ask for in the end.
func (r *run) takeSteps(ctx context.Context) (owed bool, err error) {
	r.cursor.skip()
	lastAction := 0
	for i := range r.scenario.Steps {
		step := &r.scenario.Steps[i]
		if step.Acts() {
			lastAction = r.log.Len()
		}
		entry := history.Step{Where: step.Pos.String(), Text: step.String()}
		r.log.Add(history.Entry{Step: &history.Step{Where: entry.Where, Text: entry.Text, Acts: step.Acts()}})

		err := r.take(ctx, i, lastAction)
		if ctx.Err() != nil {
			return false, ctx.Err()
		}
		abandons := func() bool {
			return slices.ContainsFunc(r.scenario.Steps[i:], func(s scenario.Step) bool { return s.Writes() || s.Fake != nil || s.Upgrade != nil })
		}
		switch err := err.(type) { //nolint:errorlint // steps return these bare
		case nil:
			continue
		case broken:
			entry.Broken, owed = string(err), true
		case differs:
			entry.Differs, owed = string(err), true
		case restless:
			entry.Unmet, entry.Abandons, owed = string(err), abandons(), true
		case unmet:
			entry.Unmet, entry.Abandons, owed = string(err), abandons(), !abandons()
		default:
			return false, err
		}
		r.log.Add(history.Entry{Step: &entry})
		return owed, nil
	}
	return true, nil
}

func (r *run) take(ctx context.Context, index, lastAction int) error {
	step := &r.scenario.Steps[index]
	if step.Assert != nil {
		return r.assert(ctx, step.Assert)
	}
	if step.Writes() {
		return r.user.take(ctx, step)
	}
	defer r.cursor.skip()
	switch {
	case step.Inject != nil:
		r.faults.Inject(step.Inject)
	case step.Heal != "":
		return r.heal(step.Heal)
	case step.Chaos != nil:
		return r.chaos(ctx, step.Chaos)
	case step.Connect != nil:
		return r.connect(ctx, step.Connect)
	case step.Await != nil && step.Await.Ended:
		return r.awaitEnd(ctx, step.Await, lastAction)
	case step.Await != nil:
		return r.await(ctx, step.Await, lastAction)
	case step.Settle != nil:
		return r.settle(ctx, step.Settle, index)
	case step.Controller != nil:
		return r.control(step.Controller)
	case step.Upgrade != nil:
		return r.upgrade(ctx, step.Upgrade)
	case step.ControllerManager != "":
		r.pauseManager(step.ControllerManager == scenario.Pause)
	case step.Kubelet != nil:
		r.node.setPace(step.Kubelet)
	case step.Fake != nil:
		if err := r.fakes.Change(step.Fake); err != nil {
			return step.Pos.Mistakef("%v", err)
		}
	}
	return nil
}
