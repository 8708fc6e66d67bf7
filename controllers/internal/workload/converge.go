// Package workload holds what the Notebook and Workspace controllers share:
// each runs one pod through a StatefulSet, behind a Service, and must do so
// whatever its caches have missed.
package workload

import (
	"context"
	"errors"
	"time"

	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// cacheRecheck is how long to wait for a cache to catch up before looking again.
const cacheRecheck = 2 * time.Second

// Client reads from the manager's caches and writes to the API server.
type Client struct {
	client.Client
	// Live reads from the API server.
	Live   client.Reader
	Events events.EventRecorder
	// SkipOwnerCheck creates children even for an owner that is being deleted.
	// Only a defect sets it.
	SkipOwnerCheck bool
}

// NewClient returns a Client for the manager's cluster.
func NewClient(mgr ctrl.Manager) Client {
	return Client{Client: mgr.GetClient(), Live: mgr.GetAPIReader(), Events: mgr.GetEventRecorder("controllers")}
}

// A Write is one change to the cluster, not yet made.
type Write func(context.Context) error

// A Plan is what one look at the cluster found to do.
type Plan struct {
	// Writes are tried in order. One that fails does not stop the others.
	Writes []Write
	// Recheck, if not zero, is when time alone will change the plan.
	Recheck time.Duration
}

// A Planner makes a Plan from what the reader shows. It changes nothing.
type Planner func(context.Context, client.Reader) (Plan, error)

// Converge plans from the caches and, if there seems to be work, plans again
// from live reads and carries that out. So a settled object costs no request,
// and a stale cache never causes a write.
func (c Client) Converge(ctx context.Context, planner Planner) (ctrl.Result, error) {
	plan, err := planner(ctx, c.Client)
	if err != nil {
		return ctrl.Result{}, err
	}
	if len(plan.Writes) == 0 {
		return ctrl.Result{RequeueAfter: plan.Recheck}, nil
	}

	plan, err = planner(ctx, c.Live)
	if err != nil {
		return ctrl.Result{}, err
	}
	var errs []error
	for _, write := range plan.Writes {
		errs = append(errs, write(ctx))
	}
	if err := errors.Join(errs...); err != nil {
		return ctrl.Result{}, err
	}
	// The live reads may have shown an object that comes and goes while its
	// watch is down, and then no event follows. Look again until the caches agree.
	return ctrl.Result{RequeueAfter: cacheRecheck}, nil
}

// UpdateStatus stores the object's status. An object that is gone needs none.
func (c Client) UpdateStatus(ctx context.Context, object client.Object) error {
	return client.IgnoreNotFound(c.Status().Update(ctx, object))
}
