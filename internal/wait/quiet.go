package wait

import (
	"context"
	"time"
)

// Quiet reports true once it is quiet, and false at the time limit or when ctx ends. Beyond Reacted, it does not wait out a loop.
func (w *Waiter) Quiet(ctx context.Context, level Level, limit time.Duration) bool {
	for late := false; ctx.Err() == nil; {
		if level >= Settled && w.lookout().willNotSettle(limit) {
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
			skipper{w}.pause(ctx, wake, grew, true)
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

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
