package step

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/wait"
)

// assert waits until something is true and, with `for`, sees that it stays so.
func assert(ctx context.Context, w *wait.Waiter, c *cursor, a *scenario.Assert) (err error) {
	states := &walk{cursor: c, kinds: interleaved(a, c.log.Kinds())}
	is := func(want bool) func() bool {
		return func() bool {
			return states.until(ctx, func(state *history.State) (holds bool) {
				holds, err = oracle.Holds(a, state)
				return err != nil || holds == want
			})
		}
	}
	began := w.Now()
	if came, limit := w.Await(ctx, w.Deadline(began, a.Within), is(true)); !came {
		return missed(oracle.Explain(a, c.state), limit, began)
	}
	if err != nil || a.For == 0 {
		return err
	}
	if lapsed, _ := w.Until(ctx, wait.At(w.Now()+time.Duration(a.For)), is(false)); lapsed && err == nil {
		return broken(fmt.Sprintf("%s; it had to stay true for %v", oracle.Explain(a, c.state), time.Duration(a.For)))
	}
	return err
}

// interleaved lists the kinds that an assertion reads, unless all that it reads comes from one watch.
func interleaved(a *scenario.Assert, catalog kinds.Catalog) (read []kinds.Kind) {
	for _, name := range a.Kinds() {
		if kind, ok := catalog.Find(name); ok && !slices.ContainsFunc(read, func(k kinds.Kind) bool { return k.GroupKind() == kind.GroupKind() }) {
			read = append(read, kind)
		}
	}
	if len(read) == 1 && (a.Expr == nil || !a.Expr.Reads("fakes")) {
		return nil
	}
	return read
}
