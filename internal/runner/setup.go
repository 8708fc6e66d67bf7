package runner

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsettle-k8s/unsettle/internal/backend/controller"
	"github.com/unsettle-k8s/unsettle/internal/edge/fault"
	"github.com/unsettle-k8s/unsettle/internal/edge/outside"
	"github.com/unsettle-k8s/unsettle/internal/edge/proxy"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/wait"
)

// These bound the memory that a controller can use up by flooding the API.
const (
	maxEntries    = 500_000
	maxWrittenMiB = 128
)

// setUp brings the run to the point where its first step can be taken.
func (r *run) setUp(ctx context.Context) (err error) {
	r.vars = newRunVars(r.namespace, filepath.Join(r.pool.dir, r.namespace))
	r.onTearDown(r.vars.release)
	if r.scenario, err = r.job.Source.Bind(r.vars.get); err != nil {
		return err
	}
	if r.vars.err != nil {
		return r.vars.err
	}
	r.adapt()
	if err := r.createNamespace(ctx); err != nil {
		return fmt.Errorf("creating the run's namespace: %w", err)
	}
	r.log.Limit(maxEntries, func() { r.abort(fmt.Errorf("the history grew past %d entries", maxEntries)) })
	r.cursor = newCursor(r.log)
	r.node = newNode(r)
	r.quiet = wait.NewMonitor(r.log, wait.NewTracker(r.scenario.Ignore, r.scenario.Quiet.Or(wait.FinalWindow)), r.working, r.node.busy)
	r.faults = fault.New(r.log, fault.Hooks{Crash: r.crash, PodsChanged: r.node.recheck, Mistake: r.abort})
	if r.job.Seed != 0 {
		r.faults.Jitter = fault.NewJitter(r.job.Seed)
	}

	if hasExternal(r.scenario.Config) {
		r.faults.HoldLimit = suspended
	}
	if r.proxy, err = proxy.Start(r.worker.upstream, r.worker.cluster.Certs, r.faults, r.log); err != nil {
		return err
	}
	r.proxy.Limit(maxWrittenMiB<<20, func() { r.abort(fmt.Errorf("the history grew past %d MiB of objects", maxWrittenMiB)) })
	r.onTearDown(r.proxy.Close)
	r.onTearDown(r.faults.Close)
	if r.user, err = newUser(r); err != nil {
		return err
	}
	if err := r.lendRoles(ctx); err != nil {
		return fmt.Errorf("copying the controller's roles: %w", err)
	}
	if err := r.declareControllers(ctx); err != nil {
		return err
	}
	if r.fakes, err = outside.Start(r.scenario.Fakes, r.vars.listener, r.faults, r.log); err != nil {
		return err
	}
	r.onTearDown(r.fakes.Close)
	if err := r.node.start(ctx); err != nil {
		return err
	}
	r.onTearDown(r.worker.webhooks.Lead(r.dialWebhook))
	r.onTearDown(func() { _ = r.control(&scenario.Control{Do: scenario.Stop}) }) // only starting can fail
	go r.measureStarvation(ctx)
	return r.startControllers(ctx, r.controllers, "")
}

// createNamespace also makes the account that pods need, without waiting for the controller manager to.
func (r *run) createNamespace(ctx context.Context) error {
	core := r.worker.admin.CoreV1()
	if _, err := core.Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: r.namespace}}, metav1.CreateOptions{}); err != nil {
		return err
	}
	_, err := core.ServiceAccounts(r.namespace).Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

func (r *run) working() bool {
	return slices.ContainsFunc(r.controllers, (*controller.Controller).Working) || r.worker.cluster.Working()
}
