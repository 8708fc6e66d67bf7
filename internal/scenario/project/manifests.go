package project

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/unsettle-k8s/unsettle/internal/lists"
)

// manifests are a project's objects while they are sorted. An object is copied before it is changed.
type manifests struct {
	objects []*unstructured.Unstructured
	routes  []Route
	notices []string

	workloads  []*workload
	services   []*corev1.Service
	configMaps []*corev1.ConfigMap
	secrets    []*corev1.Secret
	// roles and bindings include the cluster-wide ones, which have the same fields.
	roles    []*rbacv1.Role
	bindings []*rbacv1.RoleBinding
}

func (m *manifests) noticef(format string, args ...any) {
	m.notices = lists.Add(m.notices, fmt.Sprintf(format, args...))
}

func (m *manifests) index() error {
	var errs [6]error
	m.workloads, errs[0] = typed[workload](m.objects, "apps", "Deployment", "StatefulSet")
	// Manifests may overlap, and the last of a name is the one that counts.
	m.workloads = lists.Keep(m.workloads, func(w *workload) bool {
		last, _ := find(m.workloads, namespaceOf(w), w.Name)
		return last == w || last.Kind != w.Kind
	})
	m.services, errs[1] = typed[corev1.Service](m.objects, "", "Service")
	m.configMaps, errs[2] = typed[corev1.ConfigMap](m.objects, "", "ConfigMap")
	m.secrets, errs[3] = typed[corev1.Secret](m.objects, "", "Secret")
	m.roles, errs[4] = typed[rbacv1.Role](m.objects, rbacv1.GroupName, "Role", "ClusterRole")
	m.bindings, errs[5] = typed[rbacv1.RoleBinding](m.objects, rbacv1.GroupName, "RoleBinding", "ClusterRoleBinding")
	return errors.Join(errs[:]...)
}

func is(object *unstructured.Unstructured, group string, kinds ...string) bool {
	gvk := object.GroupVersionKind()
	return gvk.Group == group && slices.Contains(kinds, gvk.Kind)
}

func typed[T any](objects []*unstructured.Unstructured, group string, kinds ...string) (found []*T, err error) {
	for _, object := range objects {
		if !is(object, group, kinds...) {
			continue
		}
		value := new(T)
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, value); err != nil {
			return nil, fmt.Errorf("%s %s in the manifests is not valid: %w", object.GetKind(), object.GetName(), err)
		}
		found = append(found, value)
	}
	return found, nil
}

// find returns the last object with a name, as that one is installed over the others.
func find[T metav1.Object](objects []T, namespace, name string) (found T, ok bool) {
	for _, object := range objects {
		if namespaceOf(object) == namespace && object.GetName() == name {
			found, ok = object, true
		}
	}
	return found, ok
}

func namespaceOf(object metav1.Object) string {
	return cmp.Or(object.GetNamespace(), metav1.NamespaceDefault)
}

// narrow applies each test in turn, passing over those that nothing meets.
func narrow[T any](choices []T, tests ...func(T) bool) []T {
	for _, test := range tests {
		if fitting := lists.Keep(choices, test); len(fitting) > 0 {
			choices = fitting
		}
	}
	return choices
}

// hasWords reports whether name has the words of part, as web-controller-manager has web.
func hasWords(name, part string) bool {
	return strings.Contains("-"+name+"-", "-"+strings.ReplaceAll(strings.ToLower(part), "_", "-")+"-")
}
