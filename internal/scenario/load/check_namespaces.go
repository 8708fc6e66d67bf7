package load

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/untyped"
)

var builtInNamespaces = []string{metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic, corev1.NamespaceNodeLease}

func createdNamespaces(s *scenario.Scenario) sets.Set[string] {
	names := sets.New[string]()
	for _, object := range slices.Concat(s.Config.Install.Objects, applied(s).Unstructured()) {
		if object.GetKind() == "Namespace" {
			names.Insert(object.GetName())
		}
	}
	return names
}

// rehome moves pasted objects to the run's namespace, unless their own is created too.
func (c *stepChecker) rehome(objects scenario.Objects) {
	for _, object := range objects {
		from := object.GetNamespace()
		if !object.Pasted || from == "" || c.namespaces.Has(from) {
			continue
		}
		object.SetNamespace("")
		if object.GetKind() == "RoleBinding" {
			for _, subject := range untyped.List(object.Object, "subjects") {
				if untyped.At(subject, "namespace") == from {
					drop(subject, "namespace") // it then means the binding's
				}
			}
		}
	}
}

// namespace notes one that nothing is known to create. That is no mistake, as a
// controller may create it, or an existing cluster may have it.
func (c *stepChecker) namespace(at position, name string) {
	if name == "" || name == c.run("NAMESPACE") || c.namespaces.Has(name) || c.doubted.Has(name) || slices.Contains(builtInNamespaces, name) {
		return
	}
	c.doubted.Insert(name)
	c.s.Notices = append(c.s.Notices, fmt.Sprintf(
		"%s: no step or manifest creates the namespace %q; apply it first, or leave it out to use the run's", at, name))
}
