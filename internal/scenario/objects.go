package scenario

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/lists"
)

// Objects are Kubernetes objects, written inline or named by a path.
type Objects []Object

// An Object is a Kubernetes object, and where it was written.
type Object struct {
	*unstructured.Unstructured
	Pos Position
	// Pasted is true if the object was saved from a cluster.
	Pasted bool
}

// NewObjects returns objects that were written in no file.
func NewObjects(objects ...*unstructured.Unstructured) *Objects {
	all := make(Objects, len(objects))
	for i, object := range objects {
		all[i].Unstructured = object
	}
	return &all
}

func (o Objects) String() string {
	return strings.Join(lists.Map(o.Unstructured(), history.Label), ", ")
}

// Unstructured returns the objects without their positions.
func (o Objects) Unstructured() []*unstructured.Unstructured {
	return lists.Map(o, func(object Object) *unstructured.Unstructured { return object.Unstructured })
}

// RefTo names an object in a step.
func RefTo(object *unstructured.Unstructured, catalog kinds.Catalog) Ref {
	kind := catalog.Qualified(object.GetKind(), object.GroupVersionKind().Group)
	return Ref{Kind: strings.TrimSuffix(kind, "."), Name: object.GetName(), Namespace: object.GetNamespace()}
}
