package wait

import (
	"context"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/oracle"
)

// Quiet reports true once it is quiet, and false at the time limit or when ctx ends. Beyond Reacted, it does not wait out a loop.
func (w *Waiter) Quiet(ctx context.Context, level Level, limit time.Duration) bool {
	for late := false; ctx.Err() == nil; {
		if level >= Settled && w.willNotSettle(limit) {
			return false
		}
		var at, watched time.Duration
		var known bool
		var podsIdle <-chan struct{}
		grew := w.look(func(t *Tracker) {
			if at, known = t.QuietAt(level); level == Final && t.silence == 0 && !w.options.Hasty {
				watched = t.active + min(t.finalWindow, FinalWindow)
			}
			podsIdle = w.podsIdle
		})
		// The usual silence at the end is really waited for, in case of something that no clock of ours moves.
		skips := level >= Settled && w.options.Mover != nil && w.Now() >= watched
		switch now := w.Now(); {
		case !known || level >= Settled && w.system.PodsBusy():
			if at = limit; level >= Settled && w.options.Mover != nil {
				// Only a delay or a timed pod is worth skipping for, and pods come to rest with no entry in the log.
				at, skips = now+Window, !known || !w.options.Mover.PodsMoving() && w.system.PodsBusy()
			}
		case now < watched:
			at = watched
		case now < at:
		case now < at+beatsLimit && (late || w.system.Working() || level >= Settled && w.talking()):
			at, skips = now+beat, false
		case !closed(grew):
			return true
		}
		if w.Now() >= limit {
			return false
		}
		wake := max(min(at, limit), w.Now())
		if skips {
			w.pause(ctx, wake, grew, true)
			continue
		}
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

// QuietOr returns once it is settled or done, at the limit, or if there is an Interruption.
func (w *Waiter) QuietOr(ctx context.Context, limit func() Limit, done func() bool) {
	lookout := w.lookout()
	for ctx.Err() == nil && w.Now() < limit().At {
		if w.Quiet(ctx, Settled, w.Now()+Window) || done() || lookout.interrupts(limit().At) {
			return
		}
	}
}

func (w *Waiter) willNotSettle(limit time.Duration) bool {
	return !w.options.MayLoop && w.looping(limit) != ""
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
	began, deadline := w.Now(), w.Deadline(since, 0)
	// calm is when it was last quiet with something unmet. Patience is for that, and not for a controller that never stops.
	var calm time.Duration
	limit := func() Limit {
		l := deadline()
		if w.options.Patience > 0 && w.options.Mover != nil {
			l.At = min(l.At, w.stretch(max(l.from, calm), w.options.Deadline).At)
		}
		return l
	}
	var last finding
	for ctx.Err() == nil {
		l, need := limit(), level
		until, overdue := l.At, w.Now() >= l.At
		if overdue {
			w.look(func(t *Tracker) { until = w.Now() + w.lastChance() + t.Silence() })
		} else if w.options.Mover != nil {
			need = Settled // the longer silence can wait until nothing is unmet
		}
		quiet := w.Quiet(ctx, need, until)
		_, grew := w.log.Since(0)
		var wrong string
		if quiet {
			if overdue || !w.stands(last) {
				last = w.find(unmet)
			}
			if wrong = last.unmet; wrong == "" && need != level {
				if quiet = w.Quiet(ctx, level, until); quiet {
					wrong = unmet()
				}
			}
		}
		switch {
		case !quiet && w.willNotSettle(until):
			return Rest{Restless: true, Limit: Limit{At: w.Now()}}
		case !quiet && overdue && w.Now() >= limit().At: // unless a fault that ended meanwhile has moved the deadline
			return Rest{Restless: true, Limit: l}
		case !quiet:
			continue
		case wrong == "" && calm > 0:
			w.noteRecovery(began)
			return Rest{Limit: l}
		case wrong == "" || overdue && l.At >= deadline().At:
			return Rest{Unmet: wrong, Limit: w.missed(l)}
		}
		// Time alone may put it right, so look again after a silence.
		calm = w.Now()
		again := min(w.endOfPatience(deadline()), calm+max(FinalWindow, w.log.Skips().Between(began, calm)))
		if w.options.Hasty && w.stands(last) {
			again = w.endOfPatience(deadline())
		}
		w.pause(ctx, again, grew, false)
		calm = w.Now()
	}
	return Rest{}
}

// A finding is what was unmet when the log had so much news.
type finding struct {
	unmet string
	news  int
	// lasting is set if time alone cannot meet it.
	lasting bool
}

func (w *Waiter) find(unmet func() string) (f finding) {
	w.look(func(t *Tracker) {
		f.news = t.news
		// A refused write that is not retried is no longer stuck, and a value that stays true no longer flaps.
		f.lasting = len(t.retries.refused) == 0 && w.Now()-t.newsAt >= oracle.LongestProof
	})
	f.unmet = unmet()
	return f
}

// stands reports whether judging again, which reads the whole history, would find the same.
func (w *Waiter) stands(f finding) (stands bool) {
	w.look(func(t *Tracker) { stands = f.unmet != "" && f.lasting && f.news == t.news })
	return stands
}

func (w *Waiter) lastChance() time.Duration {
	if w.options.RealCluster {
		return realLastChance
	}
	return lastChance
}
