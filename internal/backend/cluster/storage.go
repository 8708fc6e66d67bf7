package cluster

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

const (
	isDefault     = "storageclass.kubernetes.io/is-default-class"
	isDefaultBeta = "storageclass.beta.kubernetes.io/is-default-class"
)

// ReplacesDefaultClass reports whether an object takes the name or the role of scenario.DefaultClass.
func ReplacesDefaultClass(object *unstructured.Unstructured) bool {
	notes := object.GetAnnotations()
	return object.GetAPIVersion() == "storage.k8s.io/v1" && object.GetKind() == "StorageClass" &&
		(object.GetName() == scenario.DefaultClass || notes[isDefault] == "true" || notes[isDefaultBeta] == "true")
}

func withDefaultClass(manifests []*unstructured.Unstructured) []*unstructured.Unstructured {
	if slices.ContainsFunc(manifests, ReplacesDefaultClass) {
		return manifests
	}
	return append([]*unstructured.Unstructured{{Object: map[string]any{
		"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass",
		"metadata":    map[string]any{"name": scenario.DefaultClass, "annotations": map[string]any{isDefault: "true"}},
		"provisioner": "unsettle.dev/fake", "allowVolumeExpansion": true,
	}}}, manifests...)
}
