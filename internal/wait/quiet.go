package wait

import (
	"context"
	"time"
)

// Quiet reports true once it is quiet, and false at the time limit or when ctx ends.
func (w *Waiter) Quiet(ctx context.Context, level Level, limit time.Duration) bool {
	for late := false; ctx.Err() == nil; {
		var at time.Duration
		var known bool
		var podsIdle <-chan struct{}
		grew := w.look(func(t *Tracker) {
			at, known = t.QuietAt(level)
			podsIdle = w.podsIdle
		})
		switch now := w.Now(); {
		case !known || level >= Settled && w.system.PodsBusy():
			at = limit
		case now < at:
		case now < at+beatsLimit && (late || w.system.Working()):
			at = now + beat
		case !closed(grew):
			return true
		}
		if w.Now() >= limit {
			return false
		}
		wake := max(min(at, limit), w.Now())
		select {
		case <-time.After(wake - w.Now()):
			late = w.Now()-wake > lateTimer
		case <-grew:
		case <-podsIdle:
		case <-ctx.Done():
		}
	}
	return false
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// A Rest is how a wait for the right state ended.
type Rest struct {
	// Restless is set if things were still happening at the deadline, and Unmet is otherwise what was wrong then.
	Restless bool
	Unmet    string
	Limit    Limit
}

// Rest waits until it is quiet and nothing is unmet, or until the deadline. It is how a run, and each settle, ends.
func (w *Waiter) Rest(ctx context.Context, level Level, since time.Duration, unmet func() string) Rest {
	for ctx.Err() == nil {
		limit := w.Deadline(since, 0)()
		until, overdue := limit.At, w.Now() >= limit.At
		if overdue {
			w.look(func(t *Tracker) { until = w.Now() + w.lastChance() + t.Silence() })
		}
		if !w.Quiet(ctx, level, until) {
			// A fault that ended meanwhile has moved the deadline.
			if limit = w.Deadline(since, 0)(); overdue && w.Now() >= limit.At {
				return Rest{Restless: true, Limit: limit}
			}
			continue
		}
		_, grew := w.log.Since(0)
		if wrong := unmet(); wrong == "" || overdue {
			return Rest{Unmet: wrong, Limit: limit}
		}
		// A refused write that is not retried is no longer stuck, so check again after a silence.
		w.pause(ctx, min(limit.At, w.Now()+FinalWindow), grew)
	}
	return Rest{}
}

func (w *Waiter) lastChance() time.Duration {
	if w.options.RealCluster {
		return realLastChance
	}
	return lastChance
}
