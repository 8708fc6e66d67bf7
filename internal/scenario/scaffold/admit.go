package scaffold

import (
	"context"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"

	"github.com/unsettle-k8s/unsettle/internal/kinds"
)

// A gate tells, with the API server's own code, what one with some manifests installed would refuse.
type gate struct {
	catalog kinds.Catalog
	crds    map[schema.GroupKind]*apiextensionsv1.CustomResourceDefinition
	// mutated has the rules of the mutating webhooks, which may fill in what an object lacks.
	mutated []admissionv1.RuleWithOperations
	checks  map[schema.GroupVersionKind]func(object map[string]any) field.ErrorList
}

// newGate passes over manifests that are not valid: loading the config reports them.
func newGate(installed []*unstructured.Unstructured) *gate {
	g := &gate{crds: map[schema.GroupKind]*apiextensionsv1.CustomResourceDefinition{}, checks: map[schema.GroupVersionKind]func(map[string]any) field.ErrorList{}}
	g.catalog, _ = kinds.Known(installed)
	for _, object := range ofKind(installed, kinds.CRD) {
		crd := &apiextensionsv1.CustomResourceDefinition{}
		if runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, crd) == nil {
			g.crds[schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}] = crd
		}
	}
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
		g.checks[gvk] = checkOf(g.crds[gvk.GroupKind()], gvk.Version)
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

// checkOf returns the server's steps for a new object, which they change. A schema that cannot be used allows anything.
func checkOf(crd *apiextensionsv1.CustomResourceDefinition, version string) func(map[string]any) field.ErrorList {
	anything := func(map[string]any) field.ErrorList { return nil }
	if crd == nil {
		return anything
	}
	i := slices.IndexFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
		return v.Name == version && v.Schema != nil && v.Schema.OpenAPIV3Schema != nil
	})
	var props apiextensions.JSONSchemaProps
	if i < 0 || apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(crd.Spec.Versions[i].Schema.OpenAPIV3Schema, &props, nil) != nil {
		return anything
	}
	shape, err := structural.NewStructural(&props)
	if err != nil {
		return anything
	}
	validator, _, err := validation.NewSchemaValidator(&props)
	if err != nil {
		return anything
	}
	rules, subresources := cel.NewValidator(shape, true, celconfig.PerCallLimit), crd.Spec.Versions[i].Subresources
	return func(object map[string]any) (errs field.ErrorList) {
		// A field that the server would drop is refused by kubectl, and by a scenario.
		for _, unknown := range pruning.PruneWithOptions(object, shape, true, structural.UnknownFieldPathOptions{TrackUnknownFieldPaths: true}) {
			errs = append(errs, field.Forbidden(field.NewPath(unknown), "unknown field"))
		}
		defaulting.PruneNonNullableNullsWithoutDefaults(object, shape)
		defaulting.Default(object, shape)
		if subresources != nil && subresources.Status != nil {
			delete(object, "status")
		}
		errs = slices.Concat(errs, validation.ValidateCustomResource(nil, object, validator), listtype.ValidateListSetsAndMaps(nil, shape, object))
		if len(errs) == 0 {
			errs, _ = rules.Validate(context.Background(), nil, shape, object, nil, celconfig.RuntimeCELCostBudget)
		}
		return errs
	}
}
