package step

import (
	"context"
	"fmt"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/clock"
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
	// A program that the controller starts holds the clock up for as long as it runs, and is given a deadline to end.
	end := w.Now() + time.Duration(by)
	fixedSince := clock.Never
	var err error
	passed := w.PassWhile(ctx, end, func() bool {
		why := w.RealClock()
		fixedSince = min(fixedSince, w.Now())
		if why == nil {
			fixedSince = clock.Never
		} else if min(w.Now()-fixedSince, end-w.Now()) > time.Duration(deadline) {
			err = Impossible(fmt.Sprintf("advance could not go on, as the clock is real: %v", why))
		}
		return err == nil
	})
	if !passed {
		return err
	}
	w.Quiet(ctx, wait.Reacted, w.Now()+wait.PacedLimit)
	w.Restart()
	return nil
}
