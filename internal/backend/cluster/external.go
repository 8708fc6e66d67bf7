package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/unsettle-k8s/unsettle/internal/backend/certs"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
)

const (
	leaveLimit = 2 * time.Minute
	// externalPoll is gentler than Poll, on a server that others use too.
	externalPoll = 500 * time.Millisecond
)

// Borrow stands for a control plane that others run. Stop only calls leave.
func Borrow(config *rest.Config, pair certs.Pair, leave func()) *Cluster {
	return &Cluster{Config: config, Certs: pair, releases: []func(){leave}, alive: context.Background()}
}

// An External is a cluster that the harness did not start, with what it installed there.
type External struct {
	// Created has the manifests that were missing, as the server stored them.
	Created []*unstructured.Unstructured
	// Found names the manifests that were there already, and stay as they are.
	Found []string

	config *rest.Config
	client dynamic.Interface
	served kinds.Catalog
}

// Join creates the manifests that the cluster lacks. After an error, they are gone again.
func Join(ctx context.Context, config *rest.Config, manifests []*unstructured.Unstructured) (e *External, err error) {
	e = &External{config: config}
	if e.client, err = dynamic.NewForConfig(config); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, startLimit, fmt.Errorf("not ready after %v", startLimit))
	defer cancel()
	if err = e.install(ctx, manifests); err == nil {
		err = e.awaitCollector(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("installing the manifests: %w", cmp.Or(context.Cause(ctx), err)), e.Leave())
	}
	return e, nil
}

func (e *External) install(ctx context.Context, manifests []*unstructured.Unstructured) (err error) {
	if e.served, err = Discover(e.config); err != nil {
		return err
	}
	for _, object := range inInstallOrder(manifests) {
		if _, ok := e.served.ForObject(object); !ok {
			return fmt.Errorf("%s: the cluster has no such kind in %s", history.Label(object), object.GetAPIVersion())
		}
		// A creation that was cut off would leave an object that nobody knows of.
		created, err := e.clientFor(object).Create(context.WithoutCancel(ctx), object, metav1.CreateOptions{FieldManager: "unsettle"})
		if apierrors.IsAlreadyExists(err) {
			if err := e.checkSame(ctx, object); err != nil {
				return fmt.Errorf("%s: %w", history.Label(object), err)
			}
			e.Found = append(e.Found, history.Label(object))
			continue
		}
		if err != nil {
			return fmt.Errorf("%s: %w", history.Label(object), err)
		}
		if e.Created = append(e.Created, created); object.GetKind() == kinds.CRD {
			served, err := AwaitServed(ctx, e.config, object)
			if err != nil {
				return err
			}
			e.served = served
		}
	}
	return ctx.Err()
}

func (e *External) clientFor(object *unstructured.Unstructured) dynamic.ResourceInterface {
	kind, _ := e.served.ForObject(object)
	return kind.Client(e.client, cmp.Or(object.GetNamespace(), metav1.NamespaceDefault))
}

// awaitCollector returns once the garbage collector, which looks for new kinds only
// every 30 s, has collected an object whose absent owners are of those kinds.
func (e *External) awaitCollector(ctx context.Context) error {
	orphan := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "unsettle-orphan-" + string(uuid.NewUUID())}}
	for _, object := range e.Created {
		if kind, ok := e.served.Find(object.GetName()); ok && object.GetKind() == kinds.CRD {
			orphan.OwnerReferences = append(orphan.OwnerReferences, metav1.OwnerReference{
				APIVersion: kind.Group + "/" + kind.Version, Kind: kind.Name, Name: "absent", UID: uuid.NewUUID(),
			})
		}
	}
	client, err := kubernetes.NewForConfig(e.config)
	if err != nil || len(orphan.OwnerReferences) == 0 {
		return err
	}
	configMaps, lasting := client.CoreV1().ConfigMaps(metav1.NamespaceDefault), context.WithoutCancel(ctx)
	if _, err := configMaps.Create(lasting, orphan, metav1.CreateOptions{}); err != nil {
		return err
	}
	defer func() { _ = configMaps.Delete(lasting, orphan.Name, metav1.DeleteOptions{}) }() // else the collector will
	return wait.PollUntilContextCancel(ctx, 2*externalPoll, false, func(ctx context.Context) (bool, error) {
		// The collector backs off from owners that it cannot look up, but tries new ones at once.
		for i := range orphan.OwnerReferences {
			orphan.OwnerReferences[i].UID = uuid.NewUUID()
		}
		_, err := configMaps.Update(ctx, orphan, metav1.UpdateOptions{})
		if apierrors.IsNotFound(err) {
			return true, nil
		}
		return false, err
	})
}

// Leave removes what Join created, and waits until it is gone.
func (e *External) Leave() (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), leaveLimit)
	defer cancel()
	for _, object := range slices.Backward(e.Created) {
		if failure := e.remove(ctx, object); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s is left on the cluster: %w", history.Label(object), failure))
		}
	}
	return err
}

func (e *External) remove(ctx context.Context, object *unstructured.Unstructured) error {
	if err := e.checkUnused(ctx, object); err != nil {
		return err
	}
	return wait.PollUntilContextCancel(ctx, externalPoll/5, true, func(ctx context.Context) (bool, error) {
		now, err := e.clientFor(object).Get(ctx, object.GetName(), metav1.GetOptions{})
		if err == nil && now.GetUID() == object.GetUID() && now.GetDeletionTimestamp() == nil {
			err = e.clientFor(object).Delete(ctx, object.GetName(), *metav1.NewPreconditionDeleteOptions(string(object.GetUID())))
		}
		if apierrors.IsNotFound(err) || err == nil && now.GetUID() != object.GetUID() {
			return true, nil
		}
		return false, err
	})
}

// AwaitNodes returns once every node is ready for pods.
func AwaitNodes(ctx context.Context, client kubernetes.Interface) error {
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	waiting := "the API server"
	err := wait.PollUntilContextCancel(ctx, externalPoll, true, func(ctx context.Context) (bool, error) {
		nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		if err != nil {
			return false, err
		}
		for _, node := range nodes.Items {
			if waiting = "the node " + node.Name; slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeNotReady }) {
				return false, nil
			}
		}
		return len(nodes.Items) > 0, nil
	})
	if err != nil {
		return fmt.Errorf("waiting for %s: %w", waiting, err)
	}
	return nil
}
