package wait

import (
	"context"
	"slices"
)

// Started waits until a controller has opened its watches, and returns what they are of. It cannot know how many
// there will be, unless it is told the usual ones, which are nil if they are not known. It reports false if the controller sends no request.
func (w *Waiter) Started(ctx context.Context, controller string, replica int, usual []string) (watches []string, ok bool) {
	var start Start
	look := func(t *Tracker) { start = t.Start(controller, replica) }
	for limit := w.StartLimit(w.Now()); ctx.Err() == nil; {
		grew := w.look(look)
		if len(usual) > 0 && !slices.ContainsFunc(usual, func(resource string) bool { return !slices.Contains(start.Watches, resource) }) {
			break
		}
		ready := limit().At
		switch {
		case len(start.Watches) > 0:
			ready = start.LastWatch + workerStart + startWindow
		case start.FirstRequest > 0 && w.options.Hasty && usual != nil && len(usual) == 0:
			ready = start.FirstRequest + startWindow
		case start.FirstRequest > 0:
			ready = start.FirstRequest + PollerAfter
		case w.Now() >= ready:
			return nil, false
		}
		if w.Now() >= ready {
			// Quiet covers a starved process, and watches that are slow to sync.
			w.Quiet(ctx, Reacted, w.Now()+PollerAfter)
			w.look(look)
			break
		}
		w.log.Sleep(ctx, ready, grew)
	}
	w.Expect(controller, start.Watches)
	return start.Watches, true
}

// Expect sets the resources that a controller must watch again after each restart.
func (w *Waiter) Expect(controller string, resources []string) {
	w.look(func(t *Tracker) { t.Expect(controller, resources) })
}

// AllowSilence has no wait expect a request of a controller, which may only serve webhooks.
func (w *Waiter) AllowSilence(controller string) {
	now := w.Now()
	w.look(func(t *Tracker) { t.AllowSilence(controller, now) })
}
