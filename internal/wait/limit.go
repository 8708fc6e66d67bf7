package wait

import (
	"context"
	"fmt"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// A Limit is the time at which a wait gives up.
type Limit struct {
	At time.Duration
	// Unfair, if set, is why missing it proves nothing.
	Unfair string
}

// At is a limit that does not move.
func At(t time.Duration) func() Limit { return func() Limit { return Limit{At: t} } }

// Deadline is the limit of a wait that began at since: within, or if that is 0 the run's
// deadline, which moves as Tracker.Deadline says.
func (w *Waiter) Deadline(since time.Duration, within scenario.Duration) func() Limit {
	allowance := within.Or(w.options.Deadline)
	if w.options.RealCluster {
		allowance += realSlack
	}
	return func() Limit {
		if within > 0 {
			return w.stretch(since, allowance)
		}
		from, fair := max(since, w.system.PodsRecover()), true
		w.look(func(t *Tracker) { from, fair = t.Deadline(from, 0) })
		limit := w.stretch(from, allowance)
		if !fair {
			limit.Unfair = fmt.Sprintf("the faults may have made the controller back off for over %v; heal them sooner, or touch the object afterwards", backOffLimit)
		}
		return limit
	}
}

// StartLimit is the limit for a controller that was started at since.
func (w *Waiter) StartLimit(since time.Duration) func() Limit {
	return func() Limit { return w.stretch(since, StartLimit) }
}

// stretch counts an allowance without the time that the machine took away.
func (w *Waiter) stretch(since, allowance time.Duration) Limit {
	if w.options.Debugging {
		return Limit{At: since + Forever}
	}
	lost := w.starvation.Lost(since, w.Now())
	if most := maxStretch * max(allowance, time.Second); lost > most {
		return Limit{since + allowance + most, "the machine was too busy to give the controller its time"}
	}
	return Limit{At: since + allowance + lost}
}

// MeasureLoad keeps track, until ctx ends, of the time that a busy machine takes from the run.
func (w *Waiter) MeasureLoad(ctx context.Context) {
	for ctx.Err() == nil {
		w.starvation.Tick(w.Now(), w.system.Usage)
		select {
		case <-time.After(Pulse):
		case <-ctx.Done():
		}
	}
}
