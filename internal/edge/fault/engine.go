// Package fault decides which requests, watch events and pods a fault strikes,
// and what then happens to them. The API proxy, the fakes and the webhooks share one Engine.
package fault

import (
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/expr"
)

// HoldLimit is an Engine's, unless it is given another.
const HoldLimit = time.Minute

// Hooks let the engine reach the rest of a run.
type Hooks struct {
	// Crash kills a replica of a controller, or every one for "". It starts again
	// when back closes, or at once if back is nil.
	Crash func(controller string, replica int, back <-chan struct{})
	// PodsChanged says that a fault on pods began or ended. It must not block.
	PodsChanged func()
	// Mistake reports a `where` that cannot be evaluated.
	Mistake func(error)
	// Answering, if set, is told of each reply's size before it is logged and sent.
	Answering func(r *history.Request, bytes int)
}

// An Engine holds the faults of one run. It is safe for concurrent use.
type Engine struct {
	log   *history.Log
	hooks Hooks
	// Jitter, if set before the engine is used, delays the controllers' requests and events.
	Jitter *Jitter
	// HoldLimit ends a hold that has no `for` and that no step heals.
	HoldLimit time.Duration

	mu     sync.Mutex
	faults []*armed
	// inner is the last strike on a call that the API server may have made for a request.
	inner struct {
		fault string
		count int
	}
}

// armed is a fault that has been injected and has not ended.
type armed struct {
	*scenario.Fault
	// waiting is set until a request has fitted After.
	waiting bool
	// trigger is the ID of that request.
	trigger int
	// since is the resource version at which the fault began.
	since uint64
	// begun is set once a stale list has met the event that its match picks.
	begun   bool
	skipped int
	fired   int
	// pods says, for each pod that a lasting fault has met, whether it struck.
	pods map[types.UID]bool
	// until is when its `for` runs out, or else the last of its delays.
	until     time.Duration
	stopTimer func()
	ended     chan struct{}
}

// New returns an engine with no faults, which records in log.
func New(log *history.Log, hooks Hooks) *Engine {
	return &Engine{log: log, hooks: hooks, HoldLimit: HoldLimit}
}

// Inject arms a fault.
func (e *Engine) Inject(f *scenario.Fault) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.arm(f)
}

func (e *Engine) arm(f *scenario.Fault) *armed {
	a := &armed{Fault: f, waiting: f.After != nil, since: e.log.Known(), pods: map[types.UID]bool{}, ended: make(chan struct{})}
	e.faults = append(e.faults, a)
	e.record(a, history.Fault{State: history.Armed, Target: f.Match.String(), Watch: watchOf(f), Times: max(0, int(f.Limit()))})
	e.notify(a)
	return a
}

// Heal ends the named fault, if it is still on, and releases what it holds.
func (e *Engine) Heal(name string) { e.endAll(func(a *armed) bool { return a.Name == name }) }

// HealTransient ends every fault that is not permanent.
func (e *Engine) HealTransient() { e.endAll(func(a *armed) bool { return !a.Permanent }) }

// Close ends every fault.
func (e *Engine) Close() { e.endAll(func(*armed) bool { return true }) }

// Pending reports whether a transient fault has yet to fire as often as it was asked to.
func (e *Engine) Pending() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.ContainsFunc(e.faults, func(a *armed) bool {
		return !a.Permanent && a.fired < max(1, int(a.Limit()))
	})
}

// RunsOut is when the faults that are on will have lasted as long as they were asked to.
func (e *Engine) RunsOut() (at time.Duration) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, a := range e.faults {
		if !a.Permanent {
			at = max(at, a.until)
		}
	}
	return at
}

// CutsNetwork reports whether a fault is on that strikes all traffic.
func (e *Engine) CutsNetwork() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.ContainsFunc(e.faults, func(a *armed) bool { return a.Network })
}

// MayStrike reports whether a fault is on that could strike an API request, whatever its `where` says.
func (e *Engine) MayStrike(r *history.Request) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.ContainsFunc(e.faults, func(a *armed) bool { return a.Network || a.Match.FitsKeys(r) })
}

func (e *Engine) endAll(chosen func(*armed) bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, a := range slices.Clone(e.faults) {
		if chosen(a) {
			e.end(a)
		}
	}
}

func (e *Engine) end(a *armed) {
	e.faults = lists.Drop(e.faults, func(other *armed) bool { return other == a })
	if a.stopTimer != nil {
		a.stopTimer()
	}
	e.record(a, history.Fault{State: history.Ended, Target: a.Match.String(), Watch: watchOf(a.Fault)})
	close(a.ended)
	e.notify(a)
}

func (e *Engine) notify(a *armed) {
	if a.Match.Target() == scenario.OnPod {
		e.hooks.PodsChanged()
	}
}

func (a *armed) spent() bool { return a.fired == int(a.Limit()) }

// take counts something that fits the fault, and reports whether the fault strikes it.
func (a *armed) take() bool {
	if a.skipped < a.Skip {
		a.skipped++
		return false
	}
	return !a.spent()
}

// fire records a strike, and ends the fault or sets the time at which it will end.
func (e *Engine) fire(a *armed, struck history.Fault) {
	a.fired++
	struck.State, struck.Cause = history.Fired, cause(a.Fault)
	e.record(a, struck)
	limit := time.Duration(a.For)
	if a.Holds() {
		limit = a.For.Or(e.HoldLimit)
	}
	if a.spent() && !a.Lasts() {
		e.end(a)
	} else if a.fired == 1 && limit > 0 {
		a.stopTimer = e.log.At(e.log.Now()+limit, func() { e.endAll(func(other *armed) bool { return other == a }) })
	}
	if a.For > 0 && a.fired == 1 {
		a.until = e.log.Now() + limit
	} else if a.For == 0 && a.Do == scenario.Delay {
		a.until = e.log.Now() + a.DelayBy()
	}
}

func watchOf(f *scenario.Fault) string {
	if f.Match.Target() != scenario.OnWatch {
		return ""
	}
	resource, _, _ := strings.Cut(f.Match.Resource, ".")
	return resource
}

func (e *Engine) record(a *armed, f history.Fault) {
	f.Name, f.Action, f.Permanent = a.Name, string(a.Do), a.Permanent
	e.log.Add(history.Entry{Fault: &f})
}

// strike fires, and returns, the first of the eligible faults that strikes r.
func (e *Engine) strike(r *history.Request, eligible func(*armed) bool) *armed {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, a := range e.faults {
		if (r.Actor == history.Controller || r.Webhook != "") && (r.Fake != "" || !r.Unanswered) && !a.waiting && eligible(a) && e.aimsAt(a, r) && a.take() {
			struck := history.Fault{Target: r.String()}
			if a.Do == scenario.StaleList {
				struck.Watch = r.Resource
			}
			if !r.ToAPI() {
				e.inner.fault, e.inner.count = a.Name, e.inner.count+1
			}
			e.fire(a, struck)
			return a
		}
	}
	return nil
}

func (e *Engine) aimsAt(a *armed, r *history.Request) bool {
	if a.begun {
		return a.covers(r)
	}
	return a.Network && r.ToAPI() || e.fits(&a.Match, r)
}

func (e *Engine) lastInner() (fault string, count int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.inner.fault, e.inner.count
}

// observe lets the faults that were waiting for r begin.
func (e *Engine) observe(r *history.Request) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, a := range e.faults {
		if a.waiting && e.fits(a.After, r) {
			a.waiting, a.trigger, a.since = false, r.ID, e.log.Known()
			e.notify(a)
		}
	}
}

func (e *Engine) fits(m *scenario.Match, r *history.Request) (fits bool) {
	var err error
	e.log.View(func(state *history.State) { fits, err = m.Fits(expr.Vars{State: state, Request: r}) })
	if err != nil {
		e.hooks.Mistake(err)
	}
	return fits
}
