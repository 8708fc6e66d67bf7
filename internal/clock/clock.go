// Package clock keeps the time of a run, which can be skipped, and moves the clocks of
// the processes that the harness starts along with it.
//
// A Go program reads the time through a function in its vDSO. The harness stops its own
// child once, before the first instruction, and points that function at a stub that adds
// an offset. To jump, it waits until the process is asleep, writes a new offset, and wakes
// the thread that sleeps until the next timer. This needs no root, and leaves the process
// free for a debugger. Other runtimes give the kernel a time to sleep until, and would
// oversleep. C code that uses glibc keeps the real clock.
package clock

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"
)

// Never is later than any time.
const Never = time.Duration(math.MaxInt64 / 2)

const afterTimer = 50 * time.Millisecond

// A Clock tells the time since a run began, with what was skipped. It is safe for concurrent use.
type Clock struct {
	began time.Time

	mu      sync.Mutex
	skipped time.Duration
	skips   Skips
	timers  map[*time.Timer]time.Duration
	// held is the time until which nothing is skipped, so that what a timer set off can show.
	held time.Duration
}

// A Skip is a span of a run's time that did not really pass.
type Skip struct {
	At  time.Duration `json:"at"`
	For time.Duration `json:"for"`
}

// Skips are in order of time.
type Skips []Skip

// Between is how much was skipped from one time to another.
func (s Skips) Between(from, to time.Duration) (skipped time.Duration) {
	for _, skip := range slices.Backward(s) {
		if skip.At+skip.For <= from {
			break
		}
		skipped += max(0, min(to, skip.At+skip.For)-max(from, skip.At))
	}
	return skipped
}

// New starts a clock at 0.
func New() *Clock { return &Clock{began: time.Now(), timers: map[*time.Timer]time.Duration{}} }

// Now is the time since the run began.
func (c *Clock) Now() time.Duration { return time.Since(c.began) + c.Ahead() }

// Wall is the time of day in the run.
func (c *Clock) Wall() time.Time { return time.Now().Add(c.Ahead()) }

// Ahead is all that has been skipped.
func (c *Clock) Ahead() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.skipped
}

// Real is how long the run had really taken at a time.
func (c *Clock) Real(t time.Duration) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return t - c.skipped + c.skips.Between(t, Never)
}

// Skips lists what has been skipped.
func (c *Clock) Skips() Skips {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.skips)
}

// Skip moves on by d, but not past the next timer. If nothing happened since the last
// skip, join makes one of the two.
func (c *Clock) Skip(d time.Duration, join bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Since(c.began) + c.skipped
	if now < c.held {
		return
	}
	for _, due := range c.timers {
		if due-now <= d {
			d, c.held = due-now, due+afterTimer
		}
	}
	if d <= 0 {
		return
	}
	if c.skipped += d; join && len(c.skips) > 0 {
		c.skips[len(c.skips)-1].For += d
	} else {
		c.skips = append(c.skips, Skip{now, d})
	}
	for timer, due := range c.timers {
		if timer.Stop() {
			timer.Reset(due - now - d)
		}
	}
}

// At calls f at a time, in a goroutine of its own, unless stop comes first. Nothing is skipped until f returns.
func (c *Clock) At(t time.Duration, f func()) (stop func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var timer *time.Timer
	stop = func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		timer.Stop()
		delete(c.timers, timer)
	}
	timer = time.AfterFunc(t-time.Since(c.began)-c.skipped, func() {
		defer stop()
		f()
	})
	c.timers[timer] = t
	return stop
}

// Sleep returns at a time, when wake closes or when ctx ends, whichever is first.
func (c *Clock) Sleep(ctx context.Context, until time.Duration, wake <-chan struct{}) {
	due := make(chan struct{})
	defer c.At(until, func() { close(due) })()
	select {
	case <-due:
	case <-wake:
	case <-ctx.Done():
	}
}
