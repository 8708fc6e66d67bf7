package runner

import (
	"context"
	"fmt"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

func (r *run) assert(ctx context.Context, a *scenario.Assert) error {
	began := r.log.Now()
	var limit deadline
	came, err := r.watchFor(ctx, a, true, func() time.Duration {
		limit = r.limit(began, a.Within)
		return limit.at
	})
	switch {
	case err != nil:
		return err
	case !came && limit.excuse != "":
		return limit.missed(oracle.Explain(a, r.cursor.state))
	case !came:
		return broken(fmt.Sprintf("%s, after %v", oracle.Explain(a, r.cursor.state), (r.log.Now() - began).Round(100*time.Millisecond)))
	case a.For == 0:
		return nil
	}
	since := r.log.Now()
	lapsed, err := r.watchFor(ctx, a, false, func() time.Duration { return since + time.Duration(a.For) })
	if err == nil && lapsed {
		return broken(fmt.Sprintf("%s; it had to stay true for %v", oracle.Explain(a, r.cursor.state), time.Duration(a.For)))
	}
	return err
}

// watchFor moves the cursor until the assertion has the wanted value, or until the limit.
func (r *run) watchFor(ctx context.Context, a *scenario.Assert, want bool, limit func() time.Duration) (found bool, err error) {
	look := func() bool {
		var holds bool
		holds, err = oracle.Holds(a, r.cursor.state)
		return err != nil || holds == want
	}
	if look() {
		return true, err
	}
	for ctx.Err() == nil {
		// Read first, so that everything from before the limit is looked at.
		timeUp := r.log.Now() >= limit()
		found, grew := r.cursor.advance(func(e history.Entry) bool { return e.ChangesState() && look() })
		if found || timeUp {
			return found, err
		}
		r.sleep(ctx, grew, limit())
	}
	return false, ctx.Err()
}
