package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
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

// install applies the manifests.
func install(ctx context.Context, config *rest.Config, manifests []*unstructured.Unstructured) error {
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	manifests = inInstallOrder(manifests)
	served, err := preferred(config)
	if err != nil {
		return err
	}
	for i, object := range manifests {
		kind, ok := served.ForObject(object)
		if !ok {
			return fmt.Errorf("installing %s/%s: the cluster has no such kind in %s", object.GetKind(), object.GetName(), object.GetAPIVersion())
		}
		// Server-side apply, as large CRDs overflow the last-applied annotation.
		_, err := kind.Client(client, cmp.Or(object.GetNamespace(), "default")).
			Apply(ctx, object.GetName(), object, metav1.ApplyOptions{FieldManager: "unsettle", Force: true})
		if err == nil && kind.Name == kinds.CRD && (i+1 == len(manifests) || manifests[i+1].GetKind() != kinds.CRD) {
			served, err = AwaitServed(ctx, config, manifests[:i+1]...)
		}
		if err != nil {
			return fmt.Errorf("installing %s/%s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return nil
}

// inInstallOrder begins with what the rest needs, and ends with webhooks, whose controller is not running.
func inInstallOrder(manifests []*unstructured.Unstructured) []*unstructured.Unstructured {
	rank := map[string]int{"Namespace": -2, kinds.CRD: -1, "MutatingWebhookConfiguration": 1, "ValidatingWebhookConfiguration": 1}
	return slices.SortedStableFunc(slices.Values(manifests), func(a, b *unstructured.Unstructured) int {
		return rank[a.GetKind()] - rank[b.GetKind()]
	})
}

// Discover lists the kinds that the cluster serves, each in its preferred version
// unless that takes a conversion webhook.
func Discover(config *rest.Config) (kinds.Catalog, error) {
	served, err := preferred(config)
	if err != nil {
		return nil, err
	}
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	crds, err := client.Resource(apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions")).List(context.Background(), metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing CRDs: %w", err)
	}
	for _, crd := range crds.Items {
		if i := slices.IndexFunc(served, func(k kinds.Kind) bool { return k.GroupResource().String() == crd.GetName() }); i >= 0 {
			served[i].Version = cmp.Or(kinds.ConvertedFrom(&crd), served[i].Version)
		}
	}
	return served, nil
}

func preferred(config *rest.Config) (kinds.Catalog, error) {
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

// AwaitServed waits until discovery lists the kind of each CRD among objects, and returns what it lists.
func AwaitServed(ctx context.Context, config *rest.Config, objects ...*unstructured.Unstructured) (kinds.Catalog, error) {
	if err := Poll(ctx, func(context.Context) (bool, error) {
		served, err := preferred(config)
		return !slices.ContainsFunc(objects, func(object *unstructured.Unstructured) bool {
			_, ok := served.Find(object.GetName())
			return object.GetKind() == kinds.CRD && !ok
		}), err
	}); err != nil {
		return nil, err
	}
	return Discover(config)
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
