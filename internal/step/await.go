package step

import (
	"context"
	"fmt"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/expr"
	"github.com/unsettle-k8s/unsettle/internal/wait"
)

// await counts every firing of a fault. Of requests it prefers those since the last step that
// acted: an older one, probably from an earlier phase of the scenario, will do only once it is quiet.
// lasts is the fault's `for`.
func await(ctx context.Context, w *wait.Waiter, log *history.Log, a *scenario.Await, lasts time.Duration) (err error) {
	began, want := w.Now(), max(a.Times, 1)
	limit, entries := w.Deadline(began, a.Within), &reader{log: log}
	state := newCursor(log, nil).state
	seen, recent := map[int]bool{}, 0
	rewound, _ := log.Rewound()
	count := func(e history.Entry) bool {
		if entries.read <= rewound {
			state.Apply(e)
			return false
		}
		id, fits := -entries.read, e.Fault != nil && e.Fault.State == history.Fired && e.Fault.Name == a.Fault
		if state.Apply(e); e.Step != nil && e.Step.Acts && a.Fault == "" {
			recent = 0
		}
		// A held request has been seen, though it has no answer yet.
		if q := e.Request; q != nil && a.Fault == "" && (q.Answer != nil || q.Fault != "") {
			id, state.Kinds = q.ID, log.Kinds()
			fits, err = a.Fits(expr.Vars{State: state, Request: q})
		}
		if fits && !seen[id] {
			seen[id], recent = true, recent+1
		}
		return err != nil
	}
	if met, missed := w.Until(ctx, limit, func() bool { return entries.find(count) || len(seen) >= want }); !met {
		return unmet(fmt.Sprintf("waited %s for %s", history.Span(missed.At-began), awaited(a, want, len(seen))))
	}
	if err == nil && recent < want {
		w.QuietOr(ctx, limit, func() bool { return entries.find(count) || recent >= want })
	}
	if err != nil || !a.Ended {
		return err
	}
	// A fault that has no `for`, and that would wait for a heal, gives up at the usual limit.
	if !follow(ctx, w, &reader{log: log, read: rewound}, wait.At(w.Deadline(w.Now()+lasts, a.Within)().At), func(e history.Entry) bool {
		return e.Fault != nil && e.Fault.Name == a.Fault && e.Fault.State == history.Ended
	}) {
		return unmet(fmt.Sprintf("the fault %q did not end by itself", a.Fault))
	}
	return nil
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

// A reader goes through the log in the order of arrival.
type reader struct {
	log  *history.Log
	read int
}

// find reads on until done accepts an entry, or the log runs out.
func (r *reader) find(done func(history.Entry) bool) bool {
	for _, e := range r.log.Entries()[r.read:] {
		if r.read++; done(e) {
			return true
		}
	}
	return false
}

// follow is find that waits for more, up to a limit.
func follow(ctx context.Context, w *wait.Waiter, r *reader, limit func() wait.Limit, done func(history.Entry) bool) bool {
	found, _ := w.Until(ctx, limit, func() bool { return r.find(done) })
	return found
}
