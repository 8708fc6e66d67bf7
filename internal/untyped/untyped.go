// Package untyped reads decoded JSON, in which anything may stand in the place of a map.
// What is missing, or of another type, reads as the zero value. Reading copies nothing.
package untyped

import (
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// At follows keys into a value, which may also be an *unstructured.Unstructured.
func At(value any, path ...string) any {
	if object, ok := value.(*unstructured.Unstructured); ok {
		value = object.Object
	}
	for _, key := range path {
		fields, _ := value.(map[string]any)
		value = fields[key]
	}
	return value
}

// Text returns the string at a path.
func Text(value any, path ...string) string {
	text, _ := At(value, path...).(string)
	return text
}

// Map returns the map at a path.
func Map(value any, path ...string) map[string]any {
	fields, _ := At(value, path...).(map[string]any)
	return fields
}

// List returns the list at a path.
func List(value any, path ...string) []any {
	items, _ := At(value, path...).([]any)
	return items
}

// Merged returns a copy of an object with a JSON merge patch applied.
func Merged(object, patch map[string]any) map[string]any {
	merged := map[string]any{}
	maps.Copy(merged, runtime.DeepCopyJSON(object))
	for key, value := range patch {
		switch value := value.(type) {
		case nil:
			delete(merged, key)
		case map[string]any:
			merged[key] = Merged(Map(merged[key]), value)
		default:
			merged[key] = value
		}
	}
	return merged
}
