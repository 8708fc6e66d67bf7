package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/clock"
)

// clocks are those of the control plane. The API server needs only the time of day, which it stamps on objects. If its
// timers fired too, each skip would time out watches and compact etcd, at a tenth of a second of work.
type clocks struct {
	apiServer, manager *clock.Process
	// earlier is what earlier runs skipped, and timers that plus what the manager's timers have seen of this run's.
	earlier, timers time.Duration
}

func movable(part string) *time.Duration {
	if part != "kube-apiserver" && part != controllerManager {
		return nil
	}
	return new(time.Duration)
}

// ResetClock puts the time of day back to the real one, so that no run sees what another skipped. It
// says why the control plane's clock cannot be moved, if it cannot.
func (c *Cluster) ResetClock() (err error) {
	if len(c.processes) == 0 {
		return errors.New("the harness did not start the cluster")
	}
	if c.clocks.manager == nil {
		if c.clocks.apiServer, err = c.processes["kube-apiserver"].Clock(); c.clocks.apiServer != nil {
			c.clocks.manager, err = c.processes[controllerManager].Clock()
		}
	}
	if c.clocks.manager == nil {
		return fmt.Errorf("the control plane's cannot be moved: %w", cmp.Or(err, context.Cause(c.alive)))
	}
	c.clocks.earlier = c.clocks.timers
	c.SetTime(0)
	return nil
}

// SetTime puts the time of day ahead of the real one.
func (c *Cluster) SetTime(ahead time.Duration) {
	c.clocks.apiServer.Set(ahead, 0)
	c.clocks.manager.Set(ahead, c.clocks.timers)
}

// FireTimers lets Kubernetes' own controllers do what has become due, and waits until they have.
func (c *Cluster) FireTimers(ctx context.Context, ahead time.Duration) {
	c.clocks.timers = c.clocks.earlier + ahead
	c.clocks.manager.Wake(ctx, ahead, c.clocks.timers, c.processes["kube-apiserver"].ServerWorking)
}
