package fault

import (
	"context"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// A Fate is what the proxy must do with a watch event.
type Fate int

// The fates of a watch event. An event is never skipped: a stream that does not
// deliver it ends there.
const (
	Deliver Fate = iota
	CloseStream
	ExpireStream
)

// An Event is a change on its way to a controller.
type Event struct {
	// Request is the watch, with the name of the event's object.
	Request history.Request
	Arrived time.Duration
	// Version is the resource version of the change.
	Version uint64
	// Resumable is the time from which the client would resume the stream if it closed, and not list again.
	Resumable time.Duration
	// Object decodes the event's object, which only a `where` needs.
	Object func() any
}

// StaleVersion returns the past version as of which a list is to be answered, or 0.
// Only a list that accepts any version can be stale; the others are consistent reads.
func (e *Engine) StaleVersion(list history.Request) uint64 {
	if !list.AnyVersion {
		return 0
	}
	list.Verb = string(scenario.Watch)
	if a := e.strike(&list, func(a *armed) bool { return a.Do == scenario.StaleList }); a != nil {
		return a.since
	}
	return 0
}

// Pass blocks for as long as faults hold or delay the event, and then gives its fate.
func (e *Engine) Pass(ctx context.Context, event Event) Fate {
	p := passage{e, event}
	p.lag(ctx, event.Arrived+e.Jitter.Draw(event.Request.Action(), watchJitter))
	// Each fault meets an event once, however many others make it wait.
	met := map[*armed]bool{}
	for ctx.Err() == nil { // a fault must not be spent on a stream that nobody reads
		a := p.next(met)
		if a == nil {
			return Deliver
		}
		if a.Do == scenario.Delay {
			p.note(history.Lagging)
			defer p.note(history.Delivered)
		}
		if a.Lasts() && !a.wait(ctx, e.log, event.Arrived) {
			return CloseStream
		}
		switch a.Do {
		case scenario.Close:
			p.lag(ctx, event.Resumable)
			p.note(history.Broken)
			return CloseStream
		case scenario.Expire:
			p.note(history.Broken)
			return ExpireStream
		}
		// One wait is over, but another fault may be on.
	}
	return CloseStream
}

// A passage is the way of one event through the faults.
type passage struct {
	*Engine
	Event
}

// next returns a fault that the event has not met yet, and that strikes it.
func (p passage) next(met map[*armed]bool) *armed {
	r := p.Request
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, a := range p.faults {
		if a.waiting || met[a] || a.Match.Target() != scenario.OnWatch {
			continue
		}
		met[a] = true
		if a.fired > 0 && a.Lasts() {
			// From its first event on, it covers every stream and object of the resource.
			if a.covers(&r) {
				return a
			}
			continue
		}
		if a.Do == scenario.StaleList && (a.begun || !a.Match.PicksObject()) {
			continue // it waits for a list
		}
		if a.Match.Where != nil && a.Match.FitsKeys(&r) {
			r.Object = p.Object()
		}
		switch {
		case !p.fits(&a.Match, &r):
		case a.Do == scenario.StaleList:
			// The event is delivered, so that the list takes the controller back in time.
			a.begun = true
			a.since = p.Version - 1
		case a.take():
			p.fire(a, history.Fault{Target: r.Action(), Watch: r.Resource})
			return a
		}
	}
	return nil
}

// covers reports whether r is a watch that the fault is about, whichever event it picks.
func (a *armed) covers(r *history.Request) bool {
	whole := scenario.Match{Verb: scenario.Watch, Resource: a.Match.Resource, Group: a.Match.Group, Controller: a.Match.Controller, Replica: a.Match.Replica}
	return whole.FitsKeys(r)
}

func (p passage) lag(ctx context.Context, until time.Duration) {
	if until > p.log.Now() {
		p.note(history.Lagging)
		p.log.Sleep(ctx, until, nil)
		p.note(history.Delivered)
	}
}

func (p passage) note(state history.WatchState) {
	p.log.Add(p.Request.WatchEntry(state))
}
