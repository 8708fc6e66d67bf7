package record

import (
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// narrowed returns the part of a failed assertion that is true of a state, or nil. Beside the field that a
// command waited for, others may have been on their way. bound is the assertion with its variables filled in.
func narrowed(written, bound *scenario.Assert, state *history.State) *scenario.Assert {
	if written.Resource == nil {
		return nil
	}
	whole := (*written.Resource)[0].Unstructured
	part := identityOf(whole)
	for _, path := range pathsIn(whole.Object, nil) {
		values, actual := piecesAt(whole, path), piecesAt((*bound.Resource)[0].Unstructured, path)
		for i := range values {
			piece := identityOf((*bound.Resource)[0].Unstructured)
			addPiece(piece, path, actual[i])
			if difference, err := oracle.Subset(*scenario.NewObjects(piece), state); err == nil && difference == "" {
				addPiece(part, path, values[i])
			}
		}
	}
	if reflect.DeepEqual(part, identityOf(whole)) || reflect.DeepEqual(part, whole) {
		return nil
	}
	return &scenario.Assert{Resource: scenario.NewObjects(part)}
}

var identityKeys = []string{"apiVersion", "kind", "metadata"}

func identityOf(object *unstructured.Unstructured) *unstructured.Unstructured {
	identity := &unstructured.Unstructured{Object: map[string]any{}}
	for _, key := range identityKeys {
		if value, ok := object.Object[key]; ok {
			identity.Object[key] = value
		}
	}
	return identity
}

// pathsIn lists the ways to an object's scalars and lists, other than those that say which object it is.
func pathsIn(fields map[string]any, above []string) (paths [][]string) {
	for key, value := range fields {
		path := append(slices.Clone(above), key)
		if slices.Contains(identityKeys, path[0]) {
			continue
		}
		if inner, ok := value.(map[string]any); ok {
			paths = append(paths, pathsIn(inner, path)...)
		} else {
			paths = append(paths, path)
		}
	}
	return paths
}

// piecesAt returns a scalar, or a list of one for each item of a list.
func piecesAt(object *unstructured.Unstructured, path []string) (pieces []any) {
	value, _, _ := unstructured.NestedFieldNoCopy(object.Object, path...)
	items, isList := value.([]any)
	if !isList {
		return []any{value}
	}
	for _, item := range items {
		pieces = append(pieces, []any{item})
	}
	return pieces
}

func addPiece(object *unstructured.Unstructured, path []string, piece any) {
	if items, isList := piece.([]any); isList {
		earlier, _, _ := unstructured.NestedSlice(object.Object, path...)
		piece = append(earlier, items...)
	}
	_ = unstructured.SetNestedField(object.Object, piece, path...) // the paths are from one object
}
