package step

import (
	"context"
	"fmt"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/wait"
)

// Impossible is the error of a step that cannot be taken here, for which the scenario is skipped.
type Impossible string

func (i Impossible) Error() string { return string(i) }

// advance lets time pass, and what that sets off come to rest.
func advance(ctx context.Context, w *wait.Waiter, by, deadline scenario.Duration) error {
	if why := w.RealClock(); why != nil && by > deadline {
		return Impossible(fmt.Sprintf("advance: %s is longer than the deadline, and the clock is real: %v", history.Span(time.Duration(by)), why))
	}
	// A program that the controller starts holds the clock up for as long as it runs, so look again at each deadline's length.
	for end, fixed := w.Now()+time.Duration(by), false; w.Now() < end && ctx.Err() == nil; {
		why := w.RealClock()
		if why != nil && fixed && end-w.Now() > time.Duration(deadline) {
			return Impossible(fmt.Sprintf("advance could not go on, as the clock is real: %v", why))
		}
		fixed = why != nil
		w.PassWhile(ctx, end, time.Duration(deadline))
	}
	w.Quiet(ctx, wait.Reacted, w.Now()+wait.PacedLimit)
	w.Restart()
	return nil
}
