package project

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/untyped"
)

// addOnGroups belong to add-ons that a test cluster lacks and a controller does not need.
var addOnGroups = []string{"cert-manager.io", "certmanager.k8s.io", "monitoring.coreos.com"}

func isCRD(object *unstructured.Unstructured) bool {
	return is(object, "apiextensions.k8s.io", "CustomResourceDefinition")
}

// leaveOutUnusable drops what cannot be installed, or would not be by `helm install`.
func (m *manifests) leaveOutUnusable() {
	defined := map[string]bool{}
	for _, crd := range lists.Keep(m.objects, isCRD) {
		defined[untyped.Text(crd, "spec", "group")+"/"+untyped.Text(crd, "spec", "names", "kind")] = true
	}
	addOns := map[string]int{}
	m.objects = lists.Keep(m.objects, func(object *unstructured.Unstructured) bool {
		gvk := object.GroupVersionKind()
		switch {
		case isLaterHook(object):
			return false
		case slices.Contains(addOnGroups, gvk.Group) && !defined[gvk.Group+"/"+gvk.Kind]:
			addOns[gvk.Kind]++
			return false
		case is(object, "apiregistration.k8s.io", "APIService") && untyped.Text(object, "spec", "service", "name") != "":
			// One that nothing serves breaks discovery, and with it the deletion of namespaces.
			m.noticef("Left out APIService %s: aggregated APIs are not routed.", object.GetName())
			return false
		}
		return true
	})
	if len(addOns) > 0 {
		counts := lists.Map(slices.Sorted(maps.Keys(addOns)), func(kind string) string { return fmt.Sprintf("%d %s", addOns[kind], kind) })
		m.noticef("Left out cert-manager and monitoring objects: %s.", strings.Join(counts, ", "))
	}
}

// isLaterHook reports whether Helm creates the object only for a test, an upgrade or a removal.
func isLaterHook(object *unstructured.Unstructured) bool {
	hooks := untyped.Text(object, "metadata", "annotations", "helm.sh/hook")
	return hooks != "" && !strings.Contains(hooks, "-install")
}

// fillNamespaces puts objects in their release's namespace. `helm template --namespace`
// writes it where bindings name a service account, but many charts leave it off the objects.
func (m *manifests) fillNamespaces() {
	bindings, _ := typed[rbacv1.RoleBinding](m.objects, rbacv1.GroupName, "RoleBinding", "ClusterRoleBinding") // index reports it
	homes := map[string]bool{}
	for _, binding := range bindings {
		for _, subject := range binding.Subjects {
			if subject.Kind == rbacv1.ServiceAccountKind && subject.Namespace != "" && m.hasHomelessAccount(subject.Name) {
				homes[subject.Namespace] = true
			}
		}
	}
	if len(homes) != 1 || homes[metav1.NamespaceDefault] {
		m.bindHomelessAccounts()
		return
	}
	home := slices.Collect(maps.Keys(homes))[0]
	for i, object := range m.objects {
		if object.GetNamespace() == "" && (is(object, "", "ServiceAccount", "Service", "ConfigMap", "Secret") ||
			is(object, "apps", "Deployment", "StatefulSet") || is(object, rbacv1.GroupName, "Role", "RoleBinding")) {
			m.objects[i] = object.DeepCopy()
			m.objects[i].SetNamespace(home)
		}
	}
}

// bindHomelessAccounts does for the default namespace what kustomize would, once the user had chosen one.
func (m *manifests) bindHomelessAccounts() {
	for i, object := range m.objects {
		if !is(object, rbacv1.GroupName, "ClusterRoleBinding") {
			continue
		}
		m.objects[i] = object.DeepCopy()
		for _, subject := range untyped.List(m.objects[i].Object, "subjects") {
			isAccount := untyped.Text(subject, "kind") == rbacv1.ServiceAccountKind
			if isAccount && untyped.Text(subject, "namespace") == "" && m.hasHomelessAccount(untyped.Text(subject, "name")) {
				untyped.Map(subject)["namespace"] = metav1.NamespaceDefault
			}
		}
	}
}

func (m *manifests) hasHomelessAccount(name string) bool {
	return slices.ContainsFunc(m.objects, func(object *unstructured.Unstructured) bool {
		return object.GetNamespace() == "" && (is(object, "", "ServiceAccount") && object.GetName() == name ||
			untyped.Text(object, "spec", "template", "spec", "serviceAccountName") == name)
	})
}

// replaceByAccount takes out a manager's workload, which a process stands for, and makes sure of its service account.
func (m *manifests) replaceByAccount(w *workload) {
	m.objects = lists.Keep(m.objects, func(object *unstructured.Unstructured) bool {
		return !is(object, "apps", w.Kind) || object.GetName() != w.Name || namespaceOf(object) != namespaceOf(w)
	})
	m.addNamespace(namespaceOf(w))
	accounts := lists.Keep(m.objects, func(object *unstructured.Unstructured) bool { return is(object, "", "ServiceAccount") })
	if _, ok := find(accounts, namespaceOf(w), w.account()); !ok && w.account() != defaultAccount {
		m.objects = append(m.objects, coreObject("ServiceAccount", namespaceOf(w), w.account()))
	}
}

// addNamespaces also puts them first, which kustomize does not.
func (m *manifests) addNamespaces() {
	for _, object := range m.objects {
		m.addNamespace(namespaceOf(object))
	}
	namespaces := lists.Keep(m.objects, isNamespace)
	m.objects = append(namespaces, slices.DeleteFunc(m.objects, isNamespace)...)
}

func isNamespace(object *unstructured.Unstructured) bool { return is(object, "", "Namespace") }

func (m *manifests) addNamespace(name string) {
	builtIn := []string{metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic, "kube-node-lease"}
	if !slices.Contains(builtIn, name) && !slices.ContainsFunc(m.objects, func(object *unstructured.Unstructured) bool {
		return isNamespace(object) && object.GetName() == name
	}) {
		m.objects = append(m.objects, coreObject("Namespace", "", name))
	}
}

func coreObject(kind, namespace, name string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": kind}}
	object.SetNamespace(namespace)
	object.SetName(name)
	return object
}
