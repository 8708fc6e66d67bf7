package search

import (
	"sync"
	"time"
)

const (
	// While there are trials to make, confirming has one part in this many of the time.
	confirmingShare = 4
	// leastConfirmation is what one is taken to need until there has been a longer one.
	leastConfirmation = 10 * time.Second
)

// effort shares a search's time. Many suspects must not crowd out the trials, nor trials leave a suspect unconfirmed.
type effort struct {
	until   time.Time
	workers int

	mu      sync.Mutex
	changed *sync.Cond
	// tried and confirmed are the times that workers have spent on each.
	tried, confirmed time.Duration
	longest          time.Duration
	// waiting and underWay count confirmations.
	waiting, underWay int
	trialsOver        bool
}

func newEffort(until time.Time, workers int) *effort {
	e := &effort{until: until, workers: workers, longest: leastConfirmation}
	e.changed = sync.NewCond(&e.mu)
	return e
}

// try begins a trial, and returns what ends it.
func (e *effort) try() (done func()) {
	began := time.Now()
	return func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.tried += time.Since(began)
		e.changed.Broadcast()
	}
}

func (e *effort) endTrials() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.trialsOver = true
	e.changed.Broadcast()
}

// isOver reports whether the suspects need all the time that is left.
func (e *effort) isOver() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	needed := e.longest * time.Duration(e.waiting)
	e.trialsOver = e.trialsOver || !e.until.IsZero() && e.waiting > 0 && time.Until(e.until) < needed+e.longest
	return e.trialsOver
}

// confirm returns once it is a suspect's turn, with what ends that. An oddity costs little, and does not wait.
func (e *effort) confirm(odd bool) (done func()) {
	if odd {
		return func() {}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.waiting++
	for !e.trialsOver && (e.underWay >= max(1, e.workers/confirmingShare) || e.confirmed*(confirmingShare-1) > e.tried) {
		e.changed.Wait()
	}
	e.waiting--
	e.underWay++
	began := time.Now()
	return func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.underWay--
		e.confirmed += time.Since(began)
		e.longest = max(e.longest, time.Since(began))
		e.changed.Broadcast()
	}
}
