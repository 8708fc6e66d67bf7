// Package wait says when a run is quiet, and when its time is up. From outside, an idle
// controller and one that is backing off look the same, so quiet only lets a run move
// on. A run fails only at a deadline.
package wait

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/backend/process"
	"github.com/unsettle-k8s/unsettle/internal/history"
)

// A System is what a Waiter needs to know beside the log.
type System interface {
	// Working reports whether a process is using, or waiting for, a core.
	Working() bool
	// Usage has the processes' use of the cores, by name.
	Usage() map[string]process.Usage
	// PodsBusy reports whether the kubelet has a stage pending.
	PodsBusy() bool
	// PodsRecover is when a real kubelet's back-off from faults that have ended is over.
	PodsRecover() time.Duration
}

// Options are a run's settings that bear on time.
type Options struct {
	Deadline, Quiet time.Duration
	Ignore          history.Ignored
	RealCluster     bool
	// Debugging lifts every time limit.
	Debugging bool
	// Mover lets time be skipped. Without one, RealClock says why.
	Mover     Mover
	RealClock error
	// Patience, if set, is the time for a recovery when the waiting can be skipped. Deadline then bounds only what is not.
	Patience time.Duration
	// MayLoop is set if a controller that never stops is not wrong for that.
	MayLoop bool
	// Hasty lets the silence that ends a run be skipped, and timers fire later.
	Hasty bool
}

// A Waiter does all the waiting of a run. It is safe for concurrent use.
type Waiter struct {
	log        *history.Log
	system     System
	options    Options
	starvation Starvation
	skipping   skipping

	mu      sync.Mutex
	tracker *Tracker
	read    int
	// interruption is what Interruption returns.
	interruption string
	// podsIdle is closed, and replaced, when the kubelet comes to rest.
	podsIdle chan struct{}
}

// New returns a Waiter that follows log.
func New(log *history.Log, system System, options Options) *Waiter {
	silence := FinalWindow
	if options.RealCluster {
		silence = realWindow
	}
	tracker := NewTracker(options.Ignore, cmp.Or(options.Quiet, silence))
	if options.Mover != nil {
		// Each change costs real time, however little of the wait between two of them does.
		tracker.churn.longestGap += maxLearnedWindow
	}
	return &Waiter{log: log, system: system, options: options, tracker: tracker, podsIdle: make(chan struct{})}
}

// Now is the time since the run began.
func (w *Waiter) Now() time.Duration { return w.log.Now() }

// PodsIdle says that the kubelet has come to rest.
func (w *Waiter) PodsIdle() {
	w.mu.Lock()
	defer w.mu.Unlock()
	close(w.podsIdle)
	w.podsIdle = make(chan struct{})
}

// look brings the tracker up to date and shows it. The channel closes at the next entry.
func (w *Waiter) look(look func(*Tracker)) <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	entries, grew := w.log.Since(w.read)
	w.read += len(entries)
	for _, e := range entries {
		w.tracker.Add(e)
	}
	look(w.tracker)
	return grew
}

// Until asks done after each entry of the log. It reports false, with the limit, if that passes first, ctx ends or there is an Interruption.
func (w *Waiter) Until(ctx context.Context, limit func() Limit, done func() bool) (met bool, missed Limit) {
	lookout := w.lookout()
	for ctx.Err() == nil {
		missed = limit()
		// The time is read first, so that everything from before the limit is looked at.
		timeUp := w.Now() >= missed.At
		_, grew := w.log.Since(0)
		if met = done(); met || timeUp || lookout.interrupts(missed.At) {
			break
		}
		skipper{w}.pause(ctx, missed.At, grew, true)
	}
	return met, missed
}

// Await is Until for something that the controller is to bring about.
func (w *Waiter) Await(ctx context.Context, limit func() Limit, done func() bool) (met bool, missed Limit) {
	began := w.Now()
	if met, missed = w.Until(ctx, limit, done); met {
		w.noteRecovery(began)
	}
	return met, w.missed(missed)
}

// Restart has the deadline count from now.
func (w *Waiter) Restart() { w.look(func(t *Tracker) { t.disturbed, t.silence = w.Now(), 0 }) }

// Pass lets time go by. It reports false if there is an Interruption.
func (w *Waiter) Pass(ctx context.Context, until time.Duration) bool {
	return w.PassWhile(ctx, until, func() bool { return true })
}

// PassWhile is Pass that asks now and then whether to go on, and reports false if not.
func (w *Waiter) PassWhile(ctx context.Context, until time.Duration, goOn func() bool) bool {
	lookout := w.lookout()
	for ctx.Err() == nil && w.Now() < until {
		if !goOn() || lookout.interrupts(until) {
			return false
		}
		skipper{w}.pause(ctx, until, nil, false)
	}
	return true
}

// Poll is Until for what cannot be watched, such as a port.
func (w *Waiter) Poll(ctx context.Context, every time.Duration, limit func() Limit, done func() bool) (met bool, missed Limit) {
	for ctx.Err() == nil {
		missed = limit()
		timeUp := w.Now() >= missed.At
		if met = done(); met || timeUp {
			break
		}
		w.log.Sleep(ctx, w.Now()+every, nil)
	}
	return met, missed
}
