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
	// from is when its time began.
	from time.Duration
	// impatient is set while some of the patience has yet to be added to it.
	impatient bool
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
		from, fair, changed := max(since, w.system.PodsRecover()), true, time.Duration(0)
		w.look(func(t *Tracker) {
			if w.log.Ahead() > 0 {
				t.backOffLimit = Forever
			}
			from, fair = t.Deadline(from, 0)
			changed = t.changed
		})
		limit := w.stretch(from, allowance)
		if now := w.Now(); w.options.Patience > 0 && w.options.Mover != nil && now > from {
			skipped := now - from - w.took(from, now)
			// Skipping takes real time too, which must not come out of the controller's patience.
			skipped += w.log.Skips().Between(max(from, changed), now) / slowestSkip
			limit.At += min(skipped, max(0, w.options.Patience-allowance))
			limit.impatient = skipped < w.options.Patience-allowance
		}
		if !fair {
			limit.Unfair = fmt.Sprintf("the faults may have made the controller back off for over %v; heal them sooner, or touch the object afterwards", backOffLimit)
		}
		return limit
	}
}

// missed marks a limit as unfair if it came before the patience was over because the clock could not be moved.
func (w *Waiter) missed(l Limit) Limit {
	if l.impatient && l.Unfair == "" && w.skipping.held.Between(l.from, l.At) >= w.options.Deadline/2 {
		l.Unfair = fmt.Sprintf("a timer may yet put that right, and the clock was real for most of the wait: %v; set a `deadline` to wait in real time", w.skipping.heldBy)
	}
	return l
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
	lost := w.lost(since, w.Now())
	if most := maxStretch * max(allowance, time.Second); lost > most {
		return Limit{At: since + allowance + most, from: since, Unfair: "the machine was too busy to give the controller its time"}
	}
	return Limit{At: since + allowance + lost, from: since}
}

// lost is the time that the machine took away between two times of the run.
func (w *Waiter) lost(since, now time.Duration) time.Duration {
	return w.starvation.Lost(w.log.Real(since), w.log.Real(now))
}

// MeasureLoad keeps track, until ctx ends, of the time that a busy machine takes from the run.
func (w *Waiter) MeasureLoad(ctx context.Context) {
	for ctx.Err() == nil {
		w.starvation.Tick(w.log.Real(w.Now()), w.system.Usage)
		select {
		case <-time.After(Pulse):
		case <-ctx.Done():
		}
	}
}
