package cluster

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
)

// checkSame refuses an object of the cluster's that would give other verdicts than the manifest in whose place it is used.
func (e *External) checkSame(ctx context.Context, manifest *unstructured.Unstructured) error {
	want := rulesOf(manifest)
	if want == nil {
		return nil
	}
	theirs, err := e.clientFor(manifest).Get(ctx, manifest.GetName(), metav1.GetOptions{})
	if err != nil {
		return err
	}
	have := rulesOf(theirs)
	for part := range have {
		if _, wanted := want[part]; !wanted {
			delete(have, part) // such as a version that only others use
		}
	}
	if changes := history.Diff(have, want); len(changes) > 0 {
		return fmt.Errorf("the cluster's own is not the one in the manifests, and is never overwritten; apply yours first, which changes %s", history.Summarize(changes))
	}
	return nil
}

// rulesOf has the parts of a CRD or a role that decide how the server answers a controller. It is nil for anything else.
func rulesOf(object *unstructured.Unstructured) map[string]any {
	switch object.GroupVersionKind() {
	case apiextensionsv1.SchemeGroupVersion.WithKind(kinds.CRD):
		crd := stored[apiextensionsv1.CustomResourceDefinition](object)
		rules := map[string]any{"scope": string(crd.Spec.Scope)}
		for _, version := range crd.Spec.Versions {
			if !version.Served {
				continue
			}
			if version.Subresources == nil {
				version.Subresources = &apiextensionsv1.CustomResourceSubresources{}
			}
			fields := fieldsOf(&version)
			dropDescriptions(fields)
			rules[version.Name] = map[string]any{"schema": fields["schema"], "subresources": fields["subresources"]}
		}
		return rules
	case rbacv1.SchemeGroupVersion.WithKind("Role"), rbacv1.SchemeGroupVersion.WithKind("ClusterRole"):
		if role := stored[rbacv1.ClusterRole](object); role.AggregationRule == nil && len(role.Rules) > 0 {
			return map[string]any{"rules": fieldsOf(role)["rules"]}
		}
	}
	return nil
}

// stored drops what the server would, such as a field that is false or empty.
func stored[T any](object *unstructured.Unstructured) *T {
	typed := new(T)
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed) // the server has decoded it
	return typed
}

func fieldsOf(typed any) map[string]any {
	fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(typed) // it came from such fields
	return fields
}

func dropDescriptions(value any) {
	switch value := value.(type) {
	case map[string]any:
		if _, isText := value["description"].(string); isText { // and not a property of that name
			delete(value, "description")
		}
		for _, part := range value {
			dropDescriptions(part)
		}
	case []any:
		for _, item := range value {
			dropDescriptions(item)
		}
	}
}

// checkUnused keeps a CRD or a namespace that others have begun to use, as their objects would go with it. The runs' own have been swept.
func (e *External) checkUnused(ctx context.Context, object *unstructured.Unstructured) error {
	if kind, served := e.served.Find(object.GetName()); served && object.GetKind() == kinds.CRD {
		return e.checkNone(ctx, kind, metav1.NamespaceAll, func(*unstructured.Unstructured) bool { return true })
	}
	if !history.Is(object, "Namespace") {
		return nil
	}
	served, err := Discover(e.config)
	if err != nil {
		return err
	}
	theirs := func(content *unstructured.Unstructured) bool { return !e.followsOthers(content, served) }
	for _, kind := range served {
		if !kind.Namespaced || !kind.Watchable {
			continue
		}
		if err := e.checkNone(ctx, kind, object.GetName(), theirs); err != nil {
			return err
		}
	}
	return nil
}

func (e *External) checkNone(ctx context.Context, kind kinds.Kind, namespace string, counts func(*unstructured.Unstructured) bool) error {
	list, err := kind.Client(e.client, namespace).List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return err
	}
	for _, object := range list.Items {
		if object.GetDeletionTimestamp() == nil && counts(&object) {
			return fmt.Errorf("%s would be deleted with it", history.Label(&object))
		}
	}
	return nil
}

// followsOthers reports whether an object is there only because of its namespace, of another object in that, or of a manifest.
func (e *External) followsOthers(object *unstructured.Unstructured, served kinds.Catalog) bool {
	switch {
	case object.GetKind() == "Event", history.Is(object, "Endpoints"), history.IsRootCA(object):
		return true
	case history.Is(object, "ServiceAccount") && object.GetName() == "default":
		return true
	case history.Is(object, "Secret") && object.Object["type"] == string(corev1.SecretTypeServiceAccountToken):
		return true
	}
	return slices.ContainsFunc(object.GetOwnerReferences(), func(owner metav1.OwnerReference) bool {
		inNamespace := slices.ContainsFunc(served, func(k kinds.Kind) bool { return k.Name == owner.Kind && k.Namespaced })
		return inNamespace || slices.ContainsFunc(e.Created, func(ours *unstructured.Unstructured) bool { return ours.GetUID() == owner.UID })
	})
}
