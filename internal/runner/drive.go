package runner

import (
	"context"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/edge/proxy"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// A Stage is a run that is ready for its user.
type Stage struct {
	Scenario *scenario.Scenario
	Log      *history.Log
	API      *proxy.Proxy
	// Var gives the value of one of the run's variables.
	Var func(name string) string
}

// act plays the user. It reports whether the run is still to be brought to its end, and the earliest start of its deadline.
func (r *run) act(ctx context.Context) (goOn bool, since time.Duration, err error) {
	if r.job.Drive == nil {
		goOn, err = r.steps.Take(ctx)
		return goOn, 0, err
	}
	err = r.job.Drive(ctx, r.stage)
	return err == nil, r.log.Now(), err
}
