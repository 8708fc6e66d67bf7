package cluster

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/lists"
)

// A Refusal says that the server does not take a manifest in the place of the one that it has.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Replace installs one set of manifests over another. As Helm does, it deletes what is no longer among them, but for CRDs and namespaces.
func Replace(ctx context.Context, config *rest.Config, old, manifests []*unstructured.Unstructured) error {
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	served, err := preferred(config)
	if err != nil {
		return err
	}
	clientFor := func(o *unstructured.Unstructured) dynamic.ResourceInterface {
		kind, _ := served.ForObject(o)
		return kind.Client(client, cmp.Or(o.GetNamespace(), metav1.NamespaceDefault))
	}
	namesake := func(o *unstructured.Unstructured, among []*unstructured.Unstructured) *unstructured.Unstructured {
		return cmp.Or(lists.Keep(among, func(other *unstructured.Unstructured) bool { return history.IDOf(other) == history.IDOf(o) })...)
	}

	var applied []*unstructured.Unstructured
	for _, o := range inInstallOrder(manifests) {
		switch was := namesake(o, old); {
		case reflect.DeepEqual(was, o):
		case was != nil && (o.GetKind() == kinds.CRD || strings.HasSuffix(o.GetKind(), "WebhookConfiguration")):
			// envtest made these, so an apply would not take out what is gone.
			if err := overwrite(ctx, clientFor(o), o); err != nil {
				return refusalIn(err)
			}
		default:
			applied = append(applied, o)
		}
	}
	if err := apply(ctx, config, applied, manifests); err != nil {
		return refusalIn(err)
	}
	for _, o := range old {
		if namesake(o, manifests) != nil || slices.Contains([]string{kinds.CRD, "Namespace"}, o.GetKind()) {
			continue
		}
		if err := clientFor(o).Delete(ctx, o.GetName(), metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}

func overwrite(ctx context.Context, client dynamic.ResourceInterface, o *unstructured.Unstructured) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		live, err := client.Get(ctx, o.GetName(), metav1.GetOptions{})
		if err != nil {
			return err
		}
		next := o.DeepCopy()
		next.SetResourceVersion(live.GetResourceVersion())
		_, err = client.Update(ctx, next, metav1.UpdateOptions{})
		return err
	})
}

func refusalIn(err error) error {
	if apierrors.IsInvalid(err) {
		return Refusal("the server refuses the manifests: " + err.Error())
	}
	return err
}
