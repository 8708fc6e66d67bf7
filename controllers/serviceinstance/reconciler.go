package serviceinstance

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/unsettle-k8s/unsettle/controllers/serviceinstance/api"
)

const (
	finalizer = "kubernetes-incubator/service-catalog"

	firstRetry = 5 * time.Millisecond
	maxRetry   = 20 * time.Minute
	firstPoll  = 50 * time.Millisecond

	// A step returns how long to wait for the next: one of these, or a back-off.
	idle   time.Duration = 0
	atOnce time.Duration = time.Nanosecond
)

type backoff = workqueue.TypedRateLimiter[client.ObjectKey]

type reconciler struct {
	settings
	client client.Client
	// live bypasses the cache: a stale object would repeat a broker call, or undo one.
	live    client.Reader
	brokers *directory
	defect  string
	now     func() time.Time

	// These are apart so that attempts keep slowing down although each mitigation between them succeeds.
	attempts, deletes, polls backoff
}

func newReconciler(c client.Client, live client.Reader, s settings, defect string) *reconciler {
	doubling := workqueue.NewTypedItemExponentialFailureRateLimiter[client.ObjectKey]
	return &reconciler{
		settings: s, client: c, live: live, defect: defect, now: time.Now,
		brokers:  &directory{live: live, http: newHTTPClient(s.requestTimeout), catalogs: map[string]catalog{}},
		attempts: doubling(firstRetry, maxRetry),
		deletes:  doubling(firstRetry, maxRetry),
		polls:    doubling(firstPoll, s.maxPollBackoff),
	}
}

// pass is one reconcile of one instance. It makes at most one call about that instance.
type pass struct{ ledger }

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	p := &pass{ledger{reconciler: r, key: request.NamespacedName, instance: &api.ServiceInstance{}}}
	if err := r.live.Get(ctx, p.key, p.instance); apierrors.IsNotFound(err) {
		r.attempts.Forget(p.key)
		r.deletes.Forget(p.key)
		r.polls.Forget(p.key)
		return ctrl.Result{}, nil
	} else if err != nil {
		return ctrl.Result{}, err
	}
	p.status = p.instance.Status.DeepCopy()

	wait, err := p.step(ctx)
	if lookup, ok := errors.AsType[*lookupError](err); ok {
		wait, err = p.lookupFailed(lookup), nil
	}
	if err == nil {
		err = p.saveOutcome(ctx)
	}
	if err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: wait}, nil
}

// step does the next thing, and leaves its outcome in p.status.
func (p *pass) step(ctx context.Context) (time.Duration, error) {
	status := p.status
	deleted := p.instance.DeletionTimestamp != nil
	guarded := controllerutil.ContainsFinalizer(p.instance, finalizer)
	switch {
	case deleted && !guarded:
		return idle, nil
	case needsMigration(status):
		return p.startMitigation(reasonStartingMitigation, "An older controller found that an orphan may exist"), nil
	case !deleted && (!guarded || p.instance.Spec.ExternalID == ""):
		return p.admit(ctx)
	case deleted && status.OrphanMitigationInProgress:
		return p.startDeprovision(), nil
	case status.AsyncOpInProgress:
		return p.poll(ctx)
	case p.updateUnanswered():
		// This comes before a deletion or a newer spec, as both need to know the broker's plan.
		return p.resendUpdate(ctx)
	case deleted:
		return p.finalize(ctx)
	case status.OrphanMitigationInProgress:
		return p.sendDelete(ctx)
	case status.CurrentOperation == api.Provision && status.DeprovisionStatus == api.DeprovisionRequired:
		// An intent with no outcome: a crash or a lost write hides whether the PUT landed.
		return p.mayHaveOrphan(reasonErrorCallingProvision, "The outcome of the provision call is unknown"), nil
	case p.settled():
		return idle, nil
	case status.ProvisionStatus == api.Provisioned:
		return p.update(ctx)
	}
	return p.provision(ctx)
}

// admit does what upstream's mutating webhook does.
func (p *pass) admit(ctx context.Context) (time.Duration, error) {
	controllerutil.AddFinalizer(p.instance, finalizer)
	p.instance.Spec.ExternalID = p.externalID()
	if err := p.client.Update(ctx, p.instance); client.IgnoreNotFound(err) != nil {
		return idle, fmt.Errorf("add the finalizer: %w", err)
	}
	return atOnce, nil
}

func (p *pass) findService(ctx context.Context) (offering, error) {
	return p.brokers.find(ctx, p.instance.Spec.ClassName)
}

// lookupFailed needs no retry: a change to the instance or to a broker starts a new pass.
func (p *pass) lookupFailed(err *lookupError) time.Duration {
	status := metav1.ConditionFalse
	if p.deleting() {
		status = metav1.ConditionUnknown
	}
	p.setReady(status, err.reason, err.message)
	return idle
}

// takeUpSpec resolves the spec, and drops what is left of the work on an older one.
func (p *pass) takeUpSpec(ctx context.Context) (offering, *api.Properties, error) {
	if p.status.ObservedGeneration != p.instance.Generation {
		p.observeGeneration()
		p.endOperation()
	}
	service, err := p.findService(ctx)
	if err != nil {
		return offering{}, nil, err
	}
	spec := p.instance.Spec.DeepCopy()
	planID, err := service.planID(spec.PlanName)
	return service, &api.Properties{PlanName: spec.PlanName, PlanID: planID, Parameters: spec.Parameters}, err
}
