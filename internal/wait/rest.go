package wait

import (
	"context"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/oracle"
)

// A Rest is how a wait for the right state ended.
type Rest struct {
	// Restless is set if things were still happening at the deadline, and Unmet is otherwise what was wrong then.
	Restless bool
	Unmet    string
	Limit    Limit
}

// Rest waits until it is quiet and nothing is unmet, or until the deadline. It is how a run, and each settle, ends.
func (w *Waiter) Rest(ctx context.Context, level Level, since time.Duration, unmet func() string) Rest {
	return resting{w, unmet}.wait(ctx, level, since)
}

// resting is one wait for the right state.
type resting struct {
	*Waiter
	unmet func() string
}

func (r resting) wait(ctx context.Context, level Level, since time.Duration) Rest {
	began, deadline := r.Now(), r.Deadline(since, 0)
	// calm is when it was last quiet with something unmet. Patience is for that, and not for a controller that never stops.
	var calm time.Duration
	limit := func() Limit {
		l := deadline()
		if r.options.Patience > 0 && r.options.Mover != nil {
			l.At = min(l.At, r.stretch(max(l.from, calm), r.options.Deadline).At)
		}
		return l
	}
	var last finding
	for ctx.Err() == nil {
		l, need := limit(), level
		until, overdue := l.At, r.Now() >= l.At
		if overdue {
			r.look(func(t *Tracker) { until = r.Now() + r.lastChance() + t.Silence() })
		} else if r.options.Mover != nil {
			need = Settled // the longer silence can wait until nothing is unmet
		}
		quiet := r.Quiet(ctx, need, until)
		_, grew := r.log.Since(0)
		var wrong string
		if quiet {
			if overdue || !r.stands(last) {
				last = r.find()
			}
			if wrong = last.unmet; wrong == "" && need != level {
				if quiet = r.Quiet(ctx, level, until); quiet && (!r.options.Hasty || !r.isCurrent(last)) {
					wrong = r.unmet()
				}
			}
		}
		switch {
		case !quiet && r.lookout().willNotSettle(until):
			return Rest{Restless: true, Limit: Limit{At: r.Now()}}
		case !quiet && overdue && r.Now() >= limit().At: // unless a fault that ended meanwhile has moved the deadline
			return Rest{Restless: true, Limit: l}
		case !quiet:
			continue
		case wrong == "" && calm > 0:
			r.noteRecovery(began)
			return Rest{Limit: l}
		case wrong == "" || overdue && l.At >= deadline().At:
			return Rest{Unmet: wrong, Limit: r.missed(l)}
		}
		// Time alone may put it right, so look again after a silence.
		calm = r.Now()
		again := min(r.endOfPatience(deadline()), calm+max(FinalWindow, r.log.Skips().Between(began, calm)))
		if r.options.Hasty && r.stands(last) {
			again = r.endOfPatience(deadline())
		}
		skipper{r.Waiter}.pause(ctx, again, grew, false)
		calm = r.Now()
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

func (r resting) find() (f finding) {
	r.look(func(t *Tracker) {
		f.news = t.news
		// A refused write that is not retried is no longer stuck, and a value that stays true no longer flaps.
		f.lasting = len(t.retries.refused) == 0 && r.Now()-t.newsAt >= oracle.LongestProof
	})
	f.unmet = r.unmet()
	return f
}

// stands reports whether judging again, which reads the whole history, would find the same.
func (r resting) stands(f finding) (stands bool) {
	r.look(func(t *Tracker) { stands = f.unmet != "" && f.lasting && f.news == t.news })
	return stands
}

// isCurrent reports whether nothing has happened since.
func (r resting) isCurrent(f finding) (current bool) {
	r.look(func(t *Tracker) { current = f.news == t.news })
	return current
}

func (r resting) lastChance() time.Duration {
	if r.options.RealCluster {
		return realLastChance
	}
	return lastChance
}

// endOfPatience is where a deadline will have moved to if all the time until then is skipped.
func (r resting) endOfPatience(deadline Limit) time.Duration {
	if r.options.Mover == nil {
		return deadline.At
	}
	return max(deadline.At, deadline.from+r.options.Patience)
}
