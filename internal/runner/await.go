package runner

import (
	"context"
	"fmt"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/expr"
	"github.com/unsettle-k8s/unsettle/internal/wait"
)

// await counts every firing of a fault. Of requests it prefers those since the last
// step that acted, which is the entry at lastAction: an older one, probably from an
// earlier phase of the scenario, will do only once it is quiet.
func (r *run) await(ctx context.Context, a *scenario.Await, lastAction int) error {
	began, want := r.log.Now(), max(a.Times, 1)
	all, recent := map[int]bool{}, 0
	var err error
	c := newCursor(r.log)
	count := func(e history.Entry) bool {
		id, fits := -c.read, e.Fault != nil && e.Fault.State == history.Fired && e.Fault.Name == a.Fault
		// A held request has been seen, though it has no answer yet.
		if q := e.Request; q != nil && a.Fault == "" && (q.Answer != nil || q.Fault != "") {
			id = q.ID
			fits, err = a.Fits(expr.Vars{State: c.state, Request: q})
		}
		if fits && !all[id] {
			if all[id] = true; a.Fault != "" || c.read > lastAction {
				recent++
			}
		}
		return err != nil || recent >= want
	}
	for ctx.Err() == nil {
		done, grew := c.advance(count)
		if done {
			return err
		}
		limit := r.limit(began, a.Within).at
		switch {
		case len(all) >= want:
			if r.quiet.Wait(ctx, wait.Settled, min(limit, r.log.Now()+wait.Window)) || r.log.Now() >= limit {
				return nil
			}
		case r.log.Now() >= limit:
			return unmet(fmt.Sprintf("waited %v for %s", (limit - began).Round(100*time.Millisecond), awaited(a, want, len(all))))
		default:
			r.sleep(ctx, grew, limit)
		}
	}
	return ctx.Err()
}

// awaitEnd waits for a fault to fire, and then to run out. One that has no `for`, and
// that would wait for a heal, gives up at the usual limit.
func (r *run) awaitEnd(ctx context.Context, a *scenario.Await, lastAction int) error {
	if err := r.await(ctx, a, lastAction); err != nil {
		return err
	}
	var lasts time.Duration
	for _, step := range r.scenario.Steps {
		if step.Inject != nil && step.Inject.Name == a.Fault {
			lasts = time.Duration(step.Inject.For)
		}
	}
	for _, e := range r.scenario.Experiments() {
		if e.Name() == a.Fault {
			lasts = e.Duration
		}
	}
	limit := r.limit(r.log.Now()+lasts, a.Within).at
	for c := newCursor(r.log); ctx.Err() == nil && r.log.Now() < limit; {
		ended, grew := c.advance(func(e history.Entry) bool {
			return e.Fault != nil && e.Fault.Name == a.Fault && e.Fault.State == history.Ended
		})
		if ended {
			return nil
		}
		r.sleep(ctx, grew, limit)
	}
	return unmet(fmt.Sprintf("the fault %q did not end by itself", a.Fault))
}

func awaited(a *scenario.Await, want, got int) string {
	what := a.String()
	if a.Fault != "" {
		what = fmt.Sprintf("the fault %q to fire", a.Fault)
	}
	if want > 1 {
		what += fmt.Sprintf(" %d times, and saw %d", want, got)
	}
	return what
}
