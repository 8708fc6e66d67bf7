package runner

import (
	"context"

	"github.com/unsettle-k8s/unsettle/internal/backend/assets"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

func (p *Pool) controlPlane(ctx context.Context, config *scenario.Config) (assets.Binaries, error) {
	return once(ctx, &p.preparing, p.binaries, config.Kubernetes, func() (assets.Binaries, error) {
		return p.Backend.Binaries.Ensure(ctx, config.Kubernetes, p.Progress)
	})
}

// scheduler returns the kube-scheduler that a run of s is to start, or "" for none.
func (p *Pool) scheduler(ctx context.Context, s *scenario.Scenario) (path string, minor uint, err error) {
	if p.Backend.Real != nil || s.Cluster.ScheduledBy() != scenario.RealScheduler {
		return "", 0, nil
	}
	binaries, err := p.controlPlane(ctx, s.Config)
	if err != nil {
		return "", 0, err
	}
	path, err = once(ctx, &p.preparing, p.built, "kube-scheduler "+s.Config.Kubernetes, func() (string, error) {
		return binaries.Scheduler(ctx, p.Progress)
	})
	return path, binaries.Minor, err
}

func (r *run) startScheduler(ctx context.Context) error {
	path, minor, err := r.pool.scheduler(ctx, r.scenario)
	if path == "" || err != nil {
		return err
	}
	scheduler, err := r.worker.cluster.StartScheduler(ctx, path, minor, r.abort)
	if scheduler != nil {
		r.node.scheduler.Store(scheduler)
		r.onTearDown(scheduler.Kill)
	}
	return err
}
