package history

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// An ObjectID tells an object from all others that exist at the same time.
type ObjectID struct {
	schema.GroupKind
	types.NamespacedName
}

// IDOf returns an object's identity.
func IDOf(object *unstructured.Unstructured) ObjectID {
	return ObjectID{object.GroupVersionKind().GroupKind(), types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}}
}

// Is reports whether an object is of one of Kubernetes' core kinds, and not a custom one of the same name.
func Is(object *unstructured.Unstructured, coreKind string) bool {
	return object.GetKind() == coreKind && object.GetAPIVersion() == "v1"
}

// Label names an object as Kind/name.
func Label(object *unstructured.Unstructured) string {
	return object.GetKind() + "/" + object.GetName()
}

// Label names an object as Kind/name, with its namespace if that is not the run's.
func (s *State) Label(object *unstructured.Unstructured) string {
	if namespace := object.GetNamespace(); namespace != "" && namespace != s.Namespace {
		return Label(object) + " in " + namespace
	}
	return Label(object)
}
