// Package serviceinstance is a controller for service-catalog's ServiceInstance
// and ClusterServiceBroker.
//
// Its hard part is never to leak an instance. So it stores its intent before
// each provision, and whenever one may have left something behind, it deletes
// that at the broker ("orphan mitigation") before it tries again.
package serviceinstance

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/unsettle-k8s/unsettle/controllers/serviceinstance/api"
)

const (
	noMitigation       = "no-mitigation"
	clearFlagOnTimeout = "clear-flag-on-timeout"
	planFromSpec       = "plan-from-spec"
	genericReason      = "generic-reason"
)

// Defects are the bugs that Setup can bring back.
var Defects = []string{noMitigation, clearFlagOnTimeout, planFromSpec, genericReason}

// Setup adds both reconcilers to the manager. A defect that is not in Defects has no effect.
func Setup(mgr ctrl.Manager, defect string) error {
	settings, err := settingsFromEnv()
	if err != nil {
		return err
	}
	api.AddToScheme(mgr.GetScheme())
	instances := newReconciler(mgr.GetClient(), mgr.GetAPIReader(), settings, defect)
	onInput := builder.WithPredicates(predicate.Funcs{UpdateFunc: inputChanged})

	err = ctrl.NewControllerManagedBy(mgr).
		For(&api.ClusterServiceBroker{}, onInput).
		Complete(&brokerReconciler{client: mgr.GetClient(), brokers: instances.brokers})
	if err != nil {
		return err
	}
	return ctrl.NewControllerManagedBy(mgr).
		For(&api.ServiceInstance{}, onInput).
		Watches(&api.ClusterServiceBroker{}, handler.EnqueueRequestsFromMapFunc(instances.all), onInput).
		Complete(instances)
}

// inputChanged ignores the controller's own status writes, which would cut every back-off short.
func inputChanged(e event.UpdateEvent) bool {
	was, is := e.ObjectOld, e.ObjectNew
	if instance, ok := is.(*api.ServiceInstance); ok && needsMigration(&instance.Status) {
		return true
	}
	// After a missed watch event, a delete and a create look like one update.
	return was.GetUID() != is.GetUID() ||
		was.GetGeneration() != is.GetGeneration() ||
		!maps.Equal(was.GetAnnotations(), is.GetAnnotations()) ||
		(slices.Contains(was.GetFinalizers(), finalizer) && !slices.Contains(is.GetFinalizers(), finalizer))
}

// all returns every instance, as any of them may be waiting for a broker.
func (r *reconciler) all(ctx context.Context, _ client.Object) []ctrl.Request {
	var list api.ServiceInstanceList
	if err := r.client.List(ctx, &list); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot list instances")
	}
	requests := make([]ctrl.Request, len(list.Items))
	for i := range list.Items {
		requests[i].NamespacedName = client.ObjectKeyFromObject(&list.Items[i])
	}
	return requests
}

type settings struct {
	retryDuration, requestTimeout, maxPollBackoff time.Duration
}

func settingsFromEnv() (settings, error) {
	var errs []error
	read := func(name string, fallback time.Duration) time.Duration {
		text := os.Getenv(name)
		if text == "" {
			return fallback
		}
		d, err := time.ParseDuration(text)
		if err != nil || d <= 0 {
			errs = append(errs, fmt.Errorf("%s: %q is not a positive duration, such as 20s", name, text))
		}
		return d
	}
	s := settings{
		retryDuration:  read("RECONCILIATION_RETRY_DURATION", 168*time.Hour),
		requestTimeout: read("OSB_API_REQUEST_TIMEOUT", time.Minute),
		maxPollBackoff: read("OPERATION_POLLING_MAXIMUM_BACKOFF", 20*time.Minute),
	}
	return s, errors.Join(errs...)
}
