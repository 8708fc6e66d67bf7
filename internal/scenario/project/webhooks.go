package project

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unsettle-k8s/unsettle/internal/podinfo"
	"github.com/unsettle-k8s/unsettle/internal/untyped"
)

// Webhooks names the webhooks that the controllers serve. A conversion webhook has the name of its CRD.
func (p *Project) Webhooks() (names []string) {
	for _, object := range p.Objects {
		for _, h := range hooksIn(object) {
			if h.route.Service != "" {
				names = append(names, h.name[strings.LastIndex(h.name, " ")+1:])
			}
		}
	}
	return names
}

// HasService reports whether the manifests have a Service with an address of its own.
func (p *Project) HasService(namespace, name string) bool {
	return slices.ContainsFunc(p.Objects, func(o *unstructured.Unstructured) bool {
		return is(o, "", "Service") && o.GetNamespace() == namespace && o.GetName() == name && untyped.Text(o, "spec", "clusterIP") != corev1.ClusterIPNone
	})
}

// MayWrite reports whether a controller could write to a cluster-scoped resource. It errs towards yes.
func (p *Project) MayWrite(controller string, resource schema.GroupResource) bool {
	return p.Managers[controller].User == "" || p.Grants(resource, "create", "update", "patch")
}

// Grants reports whether any ClusterRole in the manifests has one of the verbs on a resource, or one of them binds cluster-admin.
func (p *Project) Grants(resource schema.GroupResource, verbs ...string) bool {
	return slices.ContainsFunc(p.Objects, func(o *unstructured.Unstructured) bool {
		return o.GetKind() == "ClusterRoleBinding" && untyped.Text(o, "roleRef", "name") == "cluster-admin" ||
			o.GetKind() == "ClusterRole" && slices.ContainsFunc(untyped.List(o, "rules"), func(item any) bool {
				rule := untyped.Map(item)
				return hasAny(rule["apiGroups"], resource.Group) && hasAny(rule["resources"], resource.Resource) && hasAny(rule["verbs"], verbs...)
			})
	})
}

// hasAny reads a list of an RBAC rule.
func hasAny(list any, words ...string) bool {
	return slices.ContainsFunc(untyped.List(list), func(item any) bool {
		word, _ := item.(string)
		return word == "*" || slices.Contains(words, word)
	})
}

// RouteTo leads a port of any Service to the controller behind it, for a webhook that is registered at run time.
// A controller with no Deployment is behind it if it has a WebhookPort.
func (p *Project) RouteTo(service *corev1.Service, port int, controllers []Controller) (Route, bool) {
	r := Route{Namespace: service.Namespace, Service: service.Name, ServicePort: port}
	for _, known := range p.Routes {
		if known.Namespace == r.Namespace && known.Service == r.Service && known.ServicePort == port {
			return known, true
		}
	}
	target, _ := targetOf(service, port)
	for _, c := range controllers {
		manager, deployed := p.Managers[c.Name]
		selected := deployed && podinfo.Selects(service, manager.Namespace, manager.Labels)
		if selected || !deployed && c.WebhookPort != 0 {
			r.Controller, r.Port = c.Name, cmp.Or(c.WebhookPort, portOf(target, corev1.Container{Ports: manager.Ports}), port)
			return r, true
		}
	}
	return r, false
}
