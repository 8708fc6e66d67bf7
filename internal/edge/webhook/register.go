package webhook

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/predicates/rules"

	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/scenario/project"
)

// Redirect returns the objects with their webhooks' Services replaced by the
// gateway. Rules, selectors and failure policies stay as they are.
func (g *Gateway) Redirect(objects []*unstructured.Unstructured) []*unstructured.Unstructured {
	var redirected []*unstructured.Unstructured
	selfManaged := slices.ContainsFunc(objects, grantsWebhookUpdates)
	for _, object := range objects {
		if len(g.routes) == 0 || len(hooksOf(object)) == 0 {
			redirected = append(redirected, object)
			continue
		}
		working := object.DeepCopy()
		for _, hook := range hooksOf(working) {
			g.redirect(hook, object.GetName())
		}
		if redirected = append(redirected, working); selfManaged && object.GetKind() != kinds.CRD {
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

func grantsWebhookUpdates(role *unstructured.Unstructured) bool {
	return role.GetKind() == "ClusterRole" && slices.ContainsFunc(maps(role.Object["rules"]), func(rule map[string]any) bool {
		return lists(rule["apiGroups"], "admissionregistration.k8s.io") && (lists(rule["verbs"], "update") || lists(rule["verbs"], "patch")) &&
			(lists(rule["resources"], "validatingwebhookconfigurations") || lists(rule["resources"], "mutatingwebhookconfigurations"))
	})
}

func (g *Gateway) redirect(fields map[string]any, owner string) {
	name, _ := fields["name"].(string)
	service, _, _ := unstructured.NestedMap(fields, "clientConfig", "service")
	port, _ := service["port"].(int64)
	path, _ := service["path"].(string)
	index := slices.IndexFunc(g.routes, func(r project.Route) bool {
		return r.Service == service["name"] && r.Namespace == service["namespace"] && int64(r.ServicePort) == cmp.Or(port, 443)
	})
	if index >= 0 {
		fields["clientConfig"] = map[string]any{
			"url": fmt.Sprintf("%s/%d", g.url, len(g.hooks)), "caBundle": base64.StdEncoding.EncodeToString(g.ca),
		}
		g.hooks = append(g.hooks, hook{name: cmp.Or(name, owner), path: path, failsOpen: fields["failurePolicy"] == "Ignore", route: g.routes[index]})
	}
}

// hooksOf returns the parts of an object that have a clientConfig, not copies.
func hooksOf(object *unstructured.Unstructured) []map[string]any {
	switch object.GetKind() {
	case "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration":
		return maps(object.Object["webhooks"])
	case kinds.CRD:
		hook, _, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "conversion", "webhook")
		return maps([]any{hook})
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

// lists reads a list of an RBAC rule.
func lists(list any, word string) bool {
	items, _ := list.([]any)
	return slices.ContainsFunc(items, func(item any) bool { return item == word || item == "*" })
}
