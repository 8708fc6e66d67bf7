package search

import (
	"slices"
	"sync"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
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
	// eager is set if the first finding ends the search. Trials then wait for a suspect, and not the other way round.
	eager bool

	mu      sync.Mutex
	changed *sync.Cond
	// tried and confirmed are the times that workers have spent on each.
	tried, confirmed time.Duration
	longest          time.Duration
	// waiting has the harm of each suspect that waits, and underWay counts those that are being confirmed.
	waiting  []coverage.Harm
	underWay int
	// checking counts the suspects that are being run from a clean start.
	checking   int
	trialsOver bool
}

func newEffort(until time.Time, workers int, eager bool) *effort {
	e := &effort{until: until, workers: workers, eager: eager, longest: leastConfirmation}
	e.changed = sync.NewCond(&e.mu)
	return e
}

// awaitTurn returns once another trial may begin.
func (e *effort) awaitTurn() {
	e.mu.Lock()
	defer e.mu.Unlock()
	for e.eager && e.checking+len(e.waiting)+e.underWay > 0 || e.isPressed() {
		e.changed.Broadcast() // time alone may have pressed the suspects, and nothing else would tell them
		e.changed.Wait()
	}
}

// check begins a second look at a suspect, and returns what ends it.
func (e *effort) check() (done func()) {
	add := func(n int) {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.checking += n
		e.changed.Broadcast()
	}
	add(1)
	return func() { add(-1) }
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

// isPressed reports whether the suspects may need all the time that is left. Trials go on again if they do not.
func (e *effort) isPressed() bool {
	suspects := len(e.waiting) + e.underWay
	return !e.until.IsZero() && suspects > 0 && time.Until(e.until) < e.longest*time.Duration(len(e.waiting)+1)
}

func (e *effort) hasHadItsShare() bool {
	return e.underWay >= max(1, e.workers/confirmingShare) || !e.eager && e.confirmed*(confirmingShare-1) > e.tried
}

// confirm returns once it is a suspect's turn, with what ends that. The worst goes first.
// It is atOnce for an oddity, which costs little, and for what a change seems to bring, which is all that its hunt is for.
func (e *effort) confirm(atOnce bool, harm coverage.Harm) (done func()) {
	if atOnce {
		return func() {}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.waiting = append(e.waiting, harm)
	for harm != slices.MinFunc(e.waiting, coverage.Harm.Compare) || !e.trialsOver && !e.isPressed() && e.hasHadItsShare() {
		e.changed.Wait()
	}
	i := slices.Index(e.waiting, harm)
	e.waiting = slices.Delete(e.waiting, i, i+1)
	e.changed.Broadcast()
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
