package runner

import (
	"context"
	"fmt"

	"github.com/unsettle-k8s/unsettle/internal/edge/proxy"
	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
)

// startGuard protects others' objects, on a cluster that may have any.
func (r *run) startGuard(ctx context.Context, api *proxy.Proxy) (err error) {
	real := r.pool.Backend.Real
	if real == nil || real.Permit == nil {
		return nil
	}
	if r.guard, err = api.Guard(ctx, real.Permit, r.scenario.Config.Install.Objects, r.worker.installed, r.abort); err != nil {
		return fmt.Errorf("guarding the cluster's own objects: %w", err)
	}
	return nil
}

// allowForObstacles does not hold a failure against a controller that others' objects have hindered.
func (r *run) allowForObstacles(result *finished.Run) {
	if r.guard == nil {
		return
	}
	obstacles := r.guard.Obstacles()
	if len(obstacles) == 0 || result.Verdict() != oracle.Violated {
		result.Notes = append(result.Notes, obstacles...)
		return
	}
	judgement := oracle.Judgement{Notes: result.Notes}
	for _, obstacle := range obstacles {
		judgement.Doubts = append(judgement.Doubts, oracle.Doubt{Message: obstacle})
	}
	for _, v := range result.Violations {
		judgement.Notes = append(judgement.Notes, fmt.Sprintf("%s did not hold, which may follow from that: %s", v.Invariant, v.Message))
	}
	result.Judgement = judgement
}
