package project

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/untyped"
)

// defaultWebhookPort is controller-runtime's.
const defaultWebhookPort = 9443

func isWebhookConfiguration(object *unstructured.Unstructured) bool {
	return is(object, "admissionregistration.k8s.io", "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
}

// A hook is an admission or conversion webhook. Its route is not yet led anywhere, and has no Service if it has a URL.
type hook struct {
	name  string
	route Route
}

// hooksIn has an entry for each of a configuration's webhooks, in their order.
func hooksIn(object *unstructured.Unstructured) (hooks []hook) {
	if isCRD(object) && untyped.Text(object, "spec", "conversion", "strategy") == "Webhook" {
		return []hook{{"the conversion webhook of " + object.GetName(), cmp.Or(
			serviceAt(object.Object, "spec", "conversion", "webhook", "clientConfig", "service"),
			serviceAt(object.Object, "spec", "conversion", "webhookClientConfig", "service"))}}
	}
	if isWebhookConfiguration(object) {
		for _, fields := range untyped.List(object, "webhooks") {
			hooks = append(hooks, hook{"webhook " + untyped.Text(fields, "name"), serviceAt(fields, "clientConfig", "service")})
		}
	}
	return hooks
}

func serviceAt(fields any, path ...string) Route {
	service := untyped.Map(fields, path...)
	if service == nil {
		return Route{}
	}
	port, _, _ := unstructured.NestedInt64(service, "port")
	return Route{Namespace: untyped.Text(service, "namespace"), Service: untyped.Text(service, "name"), ServicePort: cmp.Or(int(port), 443)}
}

// behind returns a route's Service and the workloads that it selects, as far as the manifests have them.
func (m *manifests) behind(r Route) (*corev1.Service, []*workload) {
	service, ok := find(m.services, cmp.Or(r.Namespace, metav1.NamespaceDefault), r.Service)
	if !ok || len(service.Spec.Selector) == 0 {
		return service, nil
	}
	return service, lists.Keep(m.workloads, func(w *workload) bool {
		return namespaceOf(w) == namespaceOf(service) && labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(w.Spec.Template.Labels))
	})
}

func (m *manifests) servesWebhook(w *workload) bool {
	return slices.ContainsFunc(m.objects, func(object *unstructured.Unstructured) bool {
		return slices.ContainsFunc(hooksIn(object), func(h hook) bool {
			_, selected := m.behind(h.route)
			return slices.Contains(selected, w)
		})
	})
}

// route leads each webhook to a controller, or leaves it out.
func (m *manifests) route(controllers []Controller, pods map[string]pod) error {
	var kept []*unstructured.Unstructured
	for _, object := range m.objects {
		var unserved []int
		for i, h := range hooksIn(object) {
			if h.route.Service == "" {
				continue
			}
			route, err := m.lead(h.route, controllers, pods)
			switch {
			case err != nil:
				return fmt.Errorf("%s: %w", h.name, err)
			case route.Controller == "":
				unserved = append(unserved, i)
			case !slices.Contains(m.routes, route):
				m.routes = append(m.routes, route)
			}
		}
		if object = without(object, unserved); object != nil {
			kept = append(kept, object)
		}
	}
	m.objects = kept
	return nil
}

// without returns the object less some of its hooks, or nil if nothing else is in it.
func without(object *unstructured.Unstructured, hooks []int) *unstructured.Unstructured {
	if len(hooks) == 0 {
		return object
	}
	object = object.DeepCopy()
	if isCRD(object) {
		unstructured.RemoveNestedField(object.Object, "spec", "conversion")
		return object
	}
	webhooks := object.Object["webhooks"].([]any)
	for _, i := range slices.Backward(hooks) {
		webhooks = slices.Delete(webhooks, i, i+1)
	}
	if object.Object["webhooks"] = webhooks; len(webhooks) == 0 {
		return nil
	}
	return object
}

// lead fills in a route's controller and port. It leaves them empty if no controller serves it.
func (m *manifests) lead(r Route, controllers []Controller, pods map[string]pod) (Route, error) {
	service, selected := m.behind(r)
	serving := controllers
	if len(selected) > 0 {
		serving = lists.Keep(controllers, func(c Controller) bool { return slices.Contains(selected, pods[c.Name].workload) })
	}
	if len(serving) == 0 && len(selected) > 0 {
		m.noticef("Left out the webhooks behind Service %s: no controller stands for %s. To test them, add a controller with `deployment: %s` and its `build` or `command`.",
			r.Service, selected[0], selected[0].Name)
	}
	if len(serving) == 0 {
		return r, nil
	}
	target, ok := targetOf(service, r.ServicePort)
	if !ok && len(selected) > 0 {
		return r, fmt.Errorf("port %d is not among those of Service %s", r.ServicePort, r.Service)
	}
	serving = narrow(serving,
		func(c Controller) bool { return c.WebhookPort != 0 && len(selected) == 0 },
		func(c Controller) bool { return portOf(target, pods[c.Name].container) != 0 },
		func(c Controller) bool { return c.WebhookPort != 0 })
	if len(serving) > 1 && len(selected) == 0 {
		return r, fmt.Errorf("the manifests do not say which controller is behind Service %s; give `webhookPort` to just one of %s",
			r.Service, strings.Join(lists.Map(serving, func(c Controller) string { return c.Name }), ", "))
	}
	c := serving[0]
	r.Controller, r.Port = c.Name, c.WebhookPort
	if p := pods[c.Name]; len(selected) == 0 {
		r.Port = cmp.Or(r.Port, portOf(target, p.container), defaultWebhookPort)
	} else if r.Port = cmp.Or(r.Port, p.port(target, r.ServicePort)); r.Port == 0 {
		return r, fmt.Errorf("no port of %s is named %s, as Service %s wants; give controller %s a `webhookPort`", p.workload, target.StrVal, r.Service, c.Name)
	}
	return r, nil
}

// targetOf returns the targetPort of a Service's port, which is zero if it is not written.
func targetOf(service *corev1.Service, port int) (intstr.IntOrString, bool) {
	if service != nil {
		for _, p := range service.Spec.Ports {
			if int(p.Port) == port {
				return p.TargetPort, true
			}
		}
	}
	return intstr.IntOrString{}, false
}

func (p pod) port(target intstr.IntOrString, servicePort int) int {
	if target == (intstr.IntOrString{}) {
		return servicePort
	}
	return portOf(target, p.workload.Spec.Template.Spec.Containers...)
}

// portOf returns 0 for a name that none of the containers has.
func portOf(target intstr.IntOrString, containers ...corev1.Container) int {
	for _, container := range containers {
		for _, port := range container.Ports {
			if target.Type == intstr.String && port.Name == target.StrVal {
				return int(port.ContainerPort)
			}
		}
	}
	return int(target.IntVal)
}
