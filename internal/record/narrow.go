package record

import (
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/untyped"
)

// narrowed returns a failed assertion without the fields that a state lacks, or nil if it lacks none. Beside
// the field that a command waited for, others may have been on their way. bound has its variables filled in.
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
	if reflect.DeepEqual(part, whole) {
		return nil
	}
	return &scenario.Assert{Resource: scenario.NewObjects(part)}
}

// saysNothing reports whether an assertion is only that an object exists, which a step has applied.
func saysNothing(a *scenario.Assert, steps []scenario.Step) bool {
	object := (*a.Resource)[0].Unstructured
	return reflect.DeepEqual(object, identityOf(object)) && slices.ContainsFunc(steps, func(s scenario.Step) bool {
		return s.Apply != nil && s.Apply.String() == a.Resource.String()
	})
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
	value := untyped.At(object, path...)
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
		piece = slices.Concat(untyped.List(object, path...), items)
	}
	_ = unstructured.SetNestedField(object.Object, piece, path...) // the paths are from one object
}
