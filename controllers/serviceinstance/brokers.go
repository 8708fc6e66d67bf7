package serviceinstance

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/unsettle-k8s/unsettle/controllers/serviceinstance/api"
)

// directory finds services in the catalogs of the registered brokers. It keeps
// the catalogs in memory, in place of upstream's class and plan objects.
type directory struct {
	live client.Reader
	http *http.Client

	mu       sync.Mutex
	catalogs map[string]catalog
}

// catalog is good for as long as the broker's spec stays the same.
type catalog struct {
	uid        types.UID
	generation int64
	services   []service
}

// lookupError is a name that no catalog has. Retrying is no use until a spec changes.
type lookupError struct{ reason, message string }

func (e *lookupError) Error() string { return e.message }

// find returns the class from the first broker, by name, that offers it.
func (d *directory) find(ctx context.Context, className string) (offering, error) {
	var brokers api.ClusterServiceBrokerList
	if err := d.live.List(ctx, &brokers); err != nil {
		return offering{}, fmt.Errorf("list brokers: %w", err)
	}
	var errs []error
	for i := range brokers.Items {
		osb, services, err := d.open(ctx, &brokers.Items[i])
		errs = append(errs, err)
		for _, s := range services {
			if s.Name == className {
				return offering{s, osb}, nil
			}
		}
	}
	if err := errors.Join(errs...); err != nil {
		return offering{}, err
	}
	return offering{}, &lookupError{reasonNoClass, fmt.Sprintf("No broker offers the class %q", className)}
}

func (o offering) planID(name string) (string, error) {
	for _, p := range o.Plans {
		if p.Name == name {
			return p.ID, nil
		}
	}
	return "", &lookupError{reasonNoPlan, fmt.Sprintf("The class %q has no plan %q", o.Name, name)}
}

// open returns a client for the broker, and its services.
func (d *directory) open(ctx context.Context, broker *api.ClusterServiceBroker) (osbClient, []service, error) {
	osb := osbClient{http: d.http, url: broker.Spec.URL}
	if auth := broker.Spec.AuthInfo; auth != nil && auth.Basic != nil {
		var secret corev1.Secret
		if err := d.live.Get(ctx, client.ObjectKey(auth.Basic.SecretRef), &secret); err != nil {
			return osbClient{}, nil, fmt.Errorf("read the credentials of broker %s: %w", broker.Name, err)
		}
		osb.username, osb.password = string(secret.Data["username"]), string(secret.Data["password"])
	}

	// The lock spans the call, so that the two reconcilers fetch a catalog once between them.
	d.mu.Lock()
	defer d.mu.Unlock()
	if known, ok := d.catalogs[broker.Name]; ok && known.uid == broker.UID && known.generation == broker.Generation {
		return osb, known.services, nil
	}
	a := osb.call(ctx, http.MethodGet, "/v2/catalog", nil, nil)
	if !a.is(http.StatusOK) || a.body.Services == nil {
		return osbClient{}, nil, fmt.Errorf("fetch the catalog of broker %s: %s", broker.Name, a)
	}
	d.catalogs[broker.Name] = catalog{broker.UID, broker.Generation, a.body.Services}
	return osb, a.body.Services, nil
}

// brokerReconciler reports whether a broker's catalog can be fetched.
type brokerReconciler struct {
	client  client.Client
	brokers *directory
}

func (r *brokerReconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var broker api.ClusterServiceBroker
	if err := r.brokers.live.Get(ctx, request.NamespacedName, &broker); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	before := broker.Status.DeepCopy()
	ready := metav1.Condition{
		Type: api.ConditionReady, Status: metav1.ConditionTrue, Reason: "FetchedCatalog", Message: "The catalog was fetched",
	}
	_, _, err := r.brokers.open(ctx, &broker)
	if err == nil {
		broker.Status.ReconciledGeneration = broker.Generation
	} else {
		ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, "ErrorFetchingCatalog", err.Error()
	}
	meta.SetStatusCondition(&broker.Status.Conditions, ready)
	if !sameJSON(before, broker.Status) {
		err = errors.Join(err, client.IgnoreNotFound(r.client.Status().Update(ctx, &broker)))
	}
	return ctrl.Result{}, err
}
