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
	result.Judgement = oracle.Judgement{Violations: result.Violations, Notes: result.Notes}
	result.Excuse(func(oracle.Violation) bool { return true })
	for _, obstacle := range obstacles {
		result.Doubts = append(result.Doubts, oracle.Doubt{Message: obstacle})
	}
}
