package scaffold

import (
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/unsettle-k8s/unsettle/internal/kinds"
)

// A gate tells, with the API server's own code, what one with some manifests installed would refuse.
type gate struct {
	catalog   kinds.Catalog
	installed []*unstructured.Unstructured
	// mutated has the rules of the mutating webhooks, which may fill in what an object lacks.
	mutated []admissionv1.RuleWithOperations
	checks  map[schema.GroupVersionKind]func(object map[string]any) field.ErrorList
}

// newGate passes over manifests that are not valid: loading the config reports them.
func newGate(installed []*unstructured.Unstructured) *gate {
	g := &gate{installed: installed, checks: map[schema.GroupVersionKind]func(map[string]any) field.ErrorList{}}
	g.catalog, _ = kinds.Known(installed)
	for _, object := range ofKind(installed, "MutatingWebhookConfiguration") {
		var configuration admissionv1.MutatingWebhookConfiguration
		if runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &configuration) == nil {
			for _, webhook := range configuration.Webhooks {
				g.mutated = append(g.mutated, webhook.Rules...)
			}
		}
	}
	return g
}

// refusal says why the object cannot be created, or is "". What a webhook would say, or a variable hold, cannot be known here.
func (g *gate) refusal(object *unstructured.Unstructured) string {
	gvk := object.GroupVersionKind()
	kind, known := g.catalog.ForObject(object)
	switch {
	case !known:
		return fmt.Sprintf("no CRD in the manifests defines %s", gvk.GroupKind())
	case kind.Served != nil && kind.Served[gvk.Version] == nil:
		return fmt.Sprintf("%s is not served in %s", gvk.Kind, gvk.Version)
	case object.GetName() == "":
		return "it has no name"
	case !isCustom(object):
		return ""
	case len(utilvalidation.IsDNS1123Subdomain(object.GetName())) > 0:
		return fmt.Sprintf("%q is not a valid name", object.GetName())
	}
	if g.checks[gvk] == nil {
		g.checks[gvk] = kinds.Admission(g.installed, gvk)
	}
	for _, err := range g.checks[gvk](object.DeepCopy().Object) {
		text, _ := err.BadValue.(string)
		if hasVariable := strings.Contains(text, "${"); !hasVariable && (err.Type != field.ErrorTypeRequired || !g.mutates(kind)) {
			return "the CRD refuses it: " + err.Error()
		}
	}
	return ""
}

func (g *gate) mutates(kind kinds.Kind) bool {
	has := func(names []string, name string) bool {
		return slices.Contains(names, name) || slices.Contains(names, "*")
	}
	return slices.ContainsFunc(g.mutated, func(rule admissionv1.RuleWithOperations) bool {
		return has(rule.APIGroups, kind.Group) && has(rule.Resources, kind.Resource)
	})
}
