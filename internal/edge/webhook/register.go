package webhook

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/predicates/rules"

	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/scenario/project"
	"github.com/unsettle-k8s/unsettle/internal/untyped"
)

// Redirect returns the objects with their webhooks' Services replaced by the
// gateway. Rules, selectors and failure policies stay as they are.
func (g *Gateway) Redirect(p *project.Project) []*unstructured.Unstructured {
	return g.redirectAll(p, func(*unstructured.Unstructured) bool { return false })
}

// RedirectOwn is Redirect for a cluster on which HandBack follows.
func (g *Gateway) RedirectOwn(p *project.Project) []*unstructured.Unstructured {
	return g.redirectAll(p, func(object *unstructured.Unstructured) bool { return mayTakeOver(p, object) })
}

// Reroute is RedirectOwn for manifests that take the place of those it has had.
func (g *Gateway) Reroute(p *project.Project) ([]*unstructured.Unstructured, error) {
	if len(p.Routes) > 0 {
		if err := g.listen(); err != nil {
			return nil, err
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.routes = p.Routes
	if run := g.run.Load(); run != nil {
		run.called.Clear()
	}
	return g.RedirectOwn(p), nil
}

func (g *Gateway) redirectAll(p *project.Project, handedBack func(*unstructured.Unstructured) bool) (redirected []*unstructured.Unstructured) {
	for _, object := range p.Objects {
		if len(g.routes) == 0 || len(hooksOf(object)) == 0 {
			redirected = append(redirected, object)
			continue
		}
		working := object.DeepCopy()
		for _, fields := range hooksOf(working) {
			g.redirect(object, fields)
		}
		redirected = append(redirected, working)
		if object.GetKind() != kinds.CRD && !handedBack(object) && p.Grants(registrations[object.GetKind()].GroupResource(), "update", "patch") {
			// The controller would put its own CA in the place of the gateway's, so it gets an idle twin to work on.
			working.SetName(object.GetName() + ".unsettle")
			idle := object.DeepCopy()
			for _, hook := range hooksOf(idle) {
				delete(hook, "rules")
			}
			redirected = append(redirected, idle)
		}
	}
	return redirected
}

func (g *Gateway) redirect(owner *unstructured.Unstructured, fields map[string]any) {
	if route := routeOf(g.routes, fields); route != nil {
		h := hookOf(owner, fields)
		fields["clientConfig"] = map[string]any{
			"url": fmt.Sprintf("https://%s/%d", g.address, len(g.hooks)), "caBundle": base64.StdEncoding.EncodeToString(g.pair.CertPEM),
		}
		h.route = *route
		g.hooks = append(g.hooks, h)
	}
}

// hookOf reads one of hooksOf(owner), all but its route.
func hookOf(owner *unstructured.Unstructured, fields map[string]any) hook {
	path := untyped.Text(fields, "clientConfig", "service", "path")
	h := hook{name: cmp.Or(untyped.Text(fields, "name"), owner.GetName()), path: "/" + strings.TrimPrefix(path, "/"), failsOpen: fields["failurePolicy"] == "Ignore"}
	h.converts.Group = untyped.Text(owner, "spec", "group")
	h.converts.Kind = untyped.Text(owner, "spec", "names", "kind")
	return h
}

func routeOf(routes []project.Route, fields map[string]any) *project.Route {
	service := untyped.Map(fields, "clientConfig", "service")
	port, _ := service["port"].(int64)
	for _, r := range routes {
		if r.Service == service["name"] && r.Namespace == service["namespace"] && int64(r.ServicePort) == cmp.Or(port, 443) {
			return &r
		}
	}
	return nil
}

// hooksOf returns the parts of an object that have a clientConfig, not copies.
func hooksOf(object *unstructured.Unstructured) []map[string]any {
	switch object.GetKind() {
	case "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration":
		return maps(object.Object["webhooks"])
	case kinds.CRD:
		return maps([]any{untyped.At(object, "spec", "conversion", "webhook")})
	}
	return nil
}

func maps(list any) (found []map[string]any) {
	items, _ := list.([]any)
	for _, item := range items {
		if fields, ok := item.(map[string]any); ok {
			found = append(found, fields)
		}
	}
	return found
}

// IsRegistration reports whether an object names webhooks.
func IsRegistration(object *unstructured.Unstructured) bool { return len(hooksOf(object)) > 0 }

// MayCall reports whether a webhook among objects could be called for a write to a resource, or to its status or scale.
func MayCall(objects []*unstructured.Unstructured, resource schema.GroupResource, deletes bool) bool {
	operations := []admission.Operation{admission.Create, admission.Update}
	if deletes {
		operations = []admission.Operation{admission.Delete}
	}
	for _, object := range objects {
		for _, hook := range hooksOf(object) {
			if object.GetName() == resource.String() || slices.ContainsFunc(maps(hook["rules"]), func(rule map[string]any) bool { return matches(rule, resource, operations) }) {
				return true
			}
		}
	}
	return false
}

func matches(fields map[string]any, resource schema.GroupResource, operations []admission.Operation) bool {
	var rule registrationv1.RuleWithOperations
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &rule) // the API server has accepted it
	// The server converts a request to the version that a rule names, and the write's namespace is not known here.
	rule.APIVersions, rule.Scope = []string{"*"}, nil
	for _, operation := range operations {
		for _, subresource := range []string{"", "status", "scale"} {
			write := admission.NewAttributesRecord(nil, nil, schema.GroupVersionKind{}, "", "", resource.WithVersion(""), subresource, operation, nil, false, nil)
			if (&rules.Matcher{Rule: rule, Attr: write}).Matches() {
				return true
			}
		}
	}
	return false
}
