// Package clock keeps the time of a run.
package clock

import (
	"context"
	"time"
)

// A Clock tells the time since a run began. It is safe for concurrent use.
type Clock struct{ began time.Time }

// New starts a clock at 0.
func New() *Clock { return &Clock{began: time.Now()} }

// Now is the time since the run began.
func (c *Clock) Now() time.Duration { return time.Since(c.began) }

// At calls f at a time, in a goroutine of its own, unless stop comes first.
func (c *Clock) At(t time.Duration, f func()) (stop func()) {
	timer := time.AfterFunc(t-c.Now(), f)
	return func() { timer.Stop() }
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
