package kinds

import (
	"context"
	"slices"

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
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"

	"github.com/unsettle-k8s/unsettle/internal/untyped"
)

// UnknownField is the detail of the error for a field that the server would drop.
const UnknownField = "unknown field"

// Definition returns the CRD of a kind among some manifests, or nil.
func Definition(manifests []*unstructured.Unstructured, kind schema.GroupKind) *unstructured.Unstructured {
	for _, o := range manifests {
		if o.GetKind() == CRD && untyped.Text(o, "spec", "group") == kind.Group && untyped.Text(o, "spec", "names", "kind") == kind.Kind {
			return o
		}
	}
	return nil
}

// Admission returns the API server's own steps for a new object, which they change. A schema that is missing, or cannot be used, allows anything.
func Admission(manifests []*unstructured.Unstructured, kind schema.GroupVersionKind) func(map[string]any) field.ErrorList {
	anything := func(map[string]any) field.ErrorList { return nil }
	var crd apiextensionsv1.CustomResourceDefinition
	if o := Definition(manifests, kind.GroupKind()); o == nil || runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &crd) != nil {
		return anything
	}
	i := slices.IndexFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
		return v.Name == kind.Version && v.Schema != nil && v.Schema.OpenAPIV3Schema != nil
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
			errs = append(errs, field.Forbidden(field.NewPath(unknown), UnknownField))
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
