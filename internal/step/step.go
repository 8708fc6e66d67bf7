// Package step takes a scenario's steps. Each has a file, and is given only what it needs.
package step

import (
	"context"
	"fmt"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/wait"
)

// table says how each step is taken, by its key.
var table = map[string]func(context.Context, *Taker, *scenario.Step) error{
	"apply":  func(ctx context.Context, t *Taker, s *scenario.Step) error { return t.user.apply(ctx, s) },
	"patch":  func(ctx context.Context, t *Taker, s *scenario.Step) error { return t.user.patch(ctx, s, s.Patch) },
	"delete": func(ctx context.Context, t *Taker, s *scenario.Step) error { return t.user.delete(ctx, s) },
	"scale":  func(ctx context.Context, t *Taker, s *scenario.Step) error { return t.user.scale(ctx, s) },
	"rolloutRestart": func(ctx context.Context, t *Taker, s *scenario.Step) error {
		return t.user.rolloutRestart(ctx, s, t.Log.Wall())
	},
	"evict": func(ctx context.Context, t *Taker, s *scenario.Step) error { return t.user.evict(ctx, t.Wait, s) },
	"node":  func(ctx context.Context, t *Taker, s *scenario.Step) error { return t.nodes.change(ctx, s.Node) },
	"assert": func(ctx context.Context, t *Taker, s *scenario.Step) error {
		return assert(ctx, t.Wait, t.cursor, s.Assert)
	},
	"await": func(ctx context.Context, t *Taker, s *scenario.Step) error {
		return await(ctx, t.Wait, t.Log, s.Await, t.Scenario.Lasts(s.Await.Fault))
	},
	"settle": func(ctx context.Context, t *Taker, _ *scenario.Step) error {
		return settle(ctx, t.Wait, t.Log, t.Patient, t.unsettled)
	},
	"connect": func(ctx context.Context, t *Taker, s *scenario.Step) error {
		return connect(ctx, t.Wait, t.Log, t.Real, s.Connect)
	},
	"advance": func(ctx context.Context, t *Taker, s *scenario.Step) error {
		return advance(ctx, t.Wait, s.Advance, t.Scenario.Deadline)
	},
	"inject":     atOnce(func(t *Taker, s *scenario.Step) { t.Faults.Inject(s.Inject) }),
	"heal":       func(_ context.Context, t *Taker, s *scenario.Step) error { return t.chaos.heal(s.Heal) },
	"chaos":      func(ctx context.Context, t *Taker, s *scenario.Step) error { return t.chaos.start(ctx, s.Chaos) },
	"controller": func(_ context.Context, t *Taker, s *scenario.Step) error { return t.Controllers.Control(s.Controller) },
	"upgrade": func(ctx context.Context, t *Taker, s *scenario.Step) error {
		if s.Upgrade.HasProgram() {
			return t.Controllers.Upgrade(ctx, s.Upgrade)
		}
		return t.Controllers.Release(ctx, t.Scenario.OwnConfig())
	},
	"rollback": func(ctx context.Context, t *Taker, _ *scenario.Step) error {
		return t.Controllers.Release(ctx, t.Scenario.Config)
	},
	"kubelet":           atOnce(func(t *Taker, s *scenario.Step) { t.SetPace(s.Kubelet) }),
	"controllerManager": atOnce(func(t *Taker, s *scenario.Step) { t.pauseManager(s.ControllerManager == scenario.Pause) }),
	"fake": func(_ context.Context, t *Taker, s *scenario.Step) error {
		if err := t.ChangeFake(s.Fake); err != nil {
			return s.Pos.Mistakef("%v", err)
		}
		return nil
	},
}

// atOnce is for a step that neither waits nor fails.
func atOnce(do func(*Taker, *scenario.Step)) func(context.Context, *Taker, *scenario.Step) error {
	return func(_ context.Context, t *Taker, s *scenario.Step) error {
		do(t, s)
		return nil
	}
}

// A step that does not succeed says which of these ways it failed in. Any other error ends the run.
type (
	// broken: the controller is wrong.
	broken string
	// differs: the state at a settle is wrong.
	differs string
	// unmet: the scenario did not get where it meant to.
	unmet string
	// restless is an unmet after which the run still waits: a controller that
	// never stops is wrong whatever the later steps would have been.
	restless string
	// declined: the server refused a write, as the step allows it to.
	declined string
)

func (b broken) Error() string   { return string(b) }
func (d differs) Error() string  { return string(d) }
func (u unmet) Error() string    { return string(u) }
func (d declined) Error() string { return string(d) }
func (r restless) Error() string { return string(r) }

// Broken is the failure of a step for which the controller, or its manifests, are to blame.
func Broken(why string) error { return broken(why) }

// missed is the failure of a step that was to see something within a limit, and began at since.
func missed(what string, limit wait.Limit, since time.Duration) error {
	if limit.Unfair != "" {
		return unmet(what + ", but " + limit.Unfair)
	}
	return broken(fmt.Sprintf("%s, after %s", what, history.Span(limit.At-since)))
}
