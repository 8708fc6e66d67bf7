package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/scenario/project"
)

// install has envtest install the CRDs and the webhooks, and applies the rest between them.
// Environment.Start would do the same, but lead every webhook to a port of its own choice.
func install(ctx context.Context, config *rest.Config, env *envtest.Environment, manifests []*unstructured.Unstructured) error {
	crds, hooks := &env.CRDInstallOptions, &env.WebhookInstallOptions
	crds.WebhookOptions = envtest.WebhookInstallOptions{}
	others := slices.DeleteFunc(inInstallOrder(manifests), func(object *unstructured.Unstructured) bool {
		return project.IsLikeness(object) || collect(&crds.CRDs, object, apiextensionsv1.SchemeGroupVersion.WithKind(kinds.CRD)) ||
			collect(&hooks.MutatingWebhooks, object, registrationv1.SchemeGroupVersion.WithKind("MutatingWebhookConfiguration")) ||
			collect(&hooks.ValidatingWebhooks, object, registrationv1.SchemeGroupVersion.WithKind("ValidatingWebhookConfiguration"))
	})
	if _, err := envtest.InstallCRDs(config, *crds); err != nil {
		return fmt.Errorf("installing the CRDs: %w", err)
	}
	if err := apply(ctx, config, others, manifests); err != nil {
		return err
	}
	if err := createLikenesses(ctx, config, lists.Keep(manifests, project.IsLikeness)); err != nil {
		return err
	}
	if err := hooks.Install(config); err != nil {
		return fmt.Errorf("installing the webhooks: %w", err)
	}
	return nil
}

// collect adds an object of a kind to list. It leaves one that the type cannot hold whole, for the API server to judge.
func collect[T any](list *[]*T, object *unstructured.Unstructured, kind schema.GroupVersionKind) bool {
	typed := new(T)
	if object.GroupVersionKind() != kind || runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, typed, true) != nil {
		return false
	}
	*list = append(*list, typed)
	return true
}

// apply applies objects, which are in order, and waits for the kinds that all the manifests define.
func apply(ctx context.Context, config *rest.Config, objects, manifests []*unstructured.Unstructured) error {
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	served, err := preferred(config)
	if err != nil {
		return err
	}
	applyAll := func(objects []*unstructured.Unstructured) error {
		for _, object := range objects {
			kind, ok := served.ForObject(object)
			if !ok {
				return fmt.Errorf("installing %s/%s: the cluster has no such kind in %s%s", object.GetKind(), object.GetName(), object.GetAPIVersion(),
					strings.TrimSuffix("; "+kinds.OfferStandIn(object.GroupVersionKind()), "; "))
			}
			if _, err := kind.Client(client, cmp.Or(object.GetNamespace(), "default")).
				Apply(ctx, object.GetName(), object, metav1.ApplyOptions{FieldManager: "unsettle", Force: true}); err != nil {
				return fmt.Errorf("installing %s/%s: %w", object.GetKind(), object.GetName(), err)
			}
		}
		return nil
	}
	first := 0 // after the CRDs that envtest cannot install, such as those of v1beta1
	for i, object := range objects {
		if object.GetKind() == kinds.CRD {
			first = i + 1
		}
	}
	if err := applyAll(objects[:first]); err != nil {
		return err
	}
	if served, err = AwaitServed(ctx, config, manifests...); err != nil {
		return err
	}
	return applyAll(objects[first:])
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
