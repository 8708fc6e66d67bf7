package runner

import (
	"context"
	"fmt"

	"github.com/unsettle-k8s/unsettle/internal/edge/proxy"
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
