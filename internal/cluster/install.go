package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/unsettle-k8s/unsettle/internal/kinds"
)

// install applies the manifests, beginning with those that the others need.
func install(ctx context.Context, config *rest.Config, manifests []*unstructured.Unstructured) error {
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	rank := map[string]int{"Namespace": -2, kinds.CRD: -1}
	manifests = slices.SortedStableFunc(slices.Values(manifests), func(a, b *unstructured.Unstructured) int {
		return rank[a.GetKind()] - rank[b.GetKind()]
	})
	served, err := Discover(config)
	if err != nil {
		return err
	}
	for _, object := range manifests {
		kind, ok := served.ForObject(object)
		if !ok {
			return fmt.Errorf("installing %s/%s: the cluster has no such kind in %s", object.GetKind(), object.GetName(), object.GetAPIVersion())
		}
		// Server-side apply, as large CRDs overflow the last-applied annotation.
		_, err := kind.Client(client, cmp.Or(object.GetNamespace(), "default")).
			Apply(ctx, object.GetName(), object, metav1.ApplyOptions{FieldManager: "unsettle", Force: true})
		if err == nil && kind.Name == kinds.CRD {
			served, err = AwaitServed(ctx, config, object)
		}
		if err != nil {
			return fmt.Errorf("installing %s/%s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return nil
}

// Discover lists the kinds that the cluster serves, each in its preferred version.
func Discover(config *rest.Config) (kinds.Catalog, error) {
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	lists, err := client.ServerPreferredResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) { // an aggregated API has no pod to run in
		return nil, fmt.Errorf("discovering the API: %w", err)
	}
	return kinds.FromDiscovery(lists), nil
}

// AwaitServed waits until discovery lists the CRD's kind, and returns what it lists.
func AwaitServed(ctx context.Context, config *rest.Config, crd *unstructured.Unstructured) (served kinds.Catalog, err error) {
	err = Poll(ctx, func(context.Context) (bool, error) {
		served, err = Discover(config)
		_, ok := served.Find(crd.GetName())
		return ok, err
	})
	return served, err
}

// awaitBuiltInControllers returns once the garbage collector, the slowest of
// them to start, has collected an object whose owner never existed.
func awaitBuiltInControllers(ctx context.Context, config *rest.Config) error {
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	configMaps := client.CoreV1().ConfigMaps(metav1.NamespaceSystem)
	orphan, err := configMaps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Name:            "unsettle-orphan",
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: "absent", UID: "absent"}},
	}}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	changes, err := configMaps.Watch(ctx, metav1.SingleObject(orphan.ObjectMeta))
	if err != nil {
		return err
	}
	_, err = watchtools.UntilWithoutRetry(ctx, changes, func(e watch.Event) (bool, error) { return e.Type == watch.Deleted, nil })
	return err
}
