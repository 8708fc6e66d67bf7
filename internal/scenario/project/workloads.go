package project

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/lists"
)

// A Workload is a Deployment or a StatefulSet that looks like a controller's.
type Workload struct {
	Name      string
	Container corev1.Container
	// Unclear is set if it has several containers, and nothing marks one as the controller's.
	Unclear bool
}

// Workloads lists those among the objects. The one with the most rights comes first, as a helper needs few.
func Workloads(objects []*unstructured.Unstructured) []Workload {
	m := &manifests{objects: slices.Clone(objects)}
	m.fillNamespaces()
	if m.index() != nil {
		return nil
	}
	managers := lists.Keep(m.workloads, func(w *workload) bool { return len(w.Spec.Template.Spec.Containers) > 0 && m.mayBeManager(w) })
	slices.SortStableFunc(managers, func(a, b *workload) int { return m.rightsOf(b) - m.rightsOf(a) })
	return lists.Map(managers, func(w *workload) Workload {
		container, err := w.container(Controller{Name: "manager"})
		if err != nil {
			container = w.Spec.Template.Spec.Containers[0]
		}
		return Workload{w.Name, container, err != nil}
	})
}

func (m *manifests) rightsOf(w *workload) (n int) {
	for _, binding := range m.bindingsOf(w) {
		for _, rule := range m.rulesOf(binding) {
			n += len(rule.Resources) * len(rule.Verbs)
		}
	}
	return n
}

// GrantedGroups lists the API groups that the roles among the objects name.
func GrantedGroups(objects []*unstructured.Unstructured) (groups []string) {
	roles, _ := typed[rbacv1.Role](objects, rbacv1.GroupName, "Role", "ClusterRole") // loading the config reports it
	for _, role := range roles {
		for _, rule := range role.Rules {
			groups = lists.Add(groups, rule.APIGroups...)
		}
	}
	return groups
}
