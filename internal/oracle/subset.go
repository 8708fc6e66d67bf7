package oracle

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/expr"
	"github.com/unsettle-k8s/unsettle/internal/suggest"
)

// Holds reports whether an assertion is true of a state.
func Holds(a *scenario.Assert, state *history.State) (bool, error) {
	if a.Expr != nil {
		return a.Expr.True(expr.Vars{State: state})
	}
	difference, err := Subset(*a.Resource, state)
	return difference == "", err
}

// Explain says why an assertion is false.
func Explain(a *scenario.Assert, state *history.State) string {
	if a.Expr != nil {
		return a.Expr.Explain(expr.Vars{State: state})
	}
	difference, _ := Subset(*a.Resource, state) // Holds reports a mistake
	return difference
}

// Subset says how the state differs from the wanted objects; "" if each of them
// is a subset of a live one. With no name, any object of the kind will do.
func Subset(wanted scenario.Objects, state *history.State) (difference string, err error) {
	for _, want := range wanted {
		name := want.GetKind()
		if want.GetAPIVersion() != "" {
			name += "." + want.GroupVersionKind().Group
		}
		kind, ok := state.Kinds.Find(name)
		if !ok {
			return "", unknownKind(want, state.Kinds)
		}
		if difference := closest(want.Unstructured, kind, state); difference != "" {
			return difference, nil
		}
	}
	return "", nil
}

func unknownKind(want scenario.Object, catalog kinds.Catalog) error {
	if kind, ok := catalog.Find(want.GetKind()); ok {
		return want.Pos.Mistakef("%s is in %s, not %s", kind.Name, kind.GroupKind().WithVersion(kind.Version).GroupVersion(), want.GetAPIVersion())
	}
	return want.Pos.Mistakef("the cluster has no kind %q%s", want.GetKind(), suggest.Hint(want.GetKind(), catalog.Names()))
}

func closest(want *unstructured.Unstructured, kind kinds.Kind, state *history.State) string {
	fields := maps.Clone(want.Object)
	delete(fields, "apiVersion") // the history has only the preferred version
	delete(fields, "kind")
	difference := "there is no " + strings.TrimSuffix(kind.Name+"/"+want.GetName(), "/")
	for _, live := range state.List(kind) {
		if want.GetName() != "" && want.GetName() != live.GetName() {
			continue
		}
		if difference = mismatch("", fields, live.Object, kind.Schema); difference == "" {
			return ""
		}
		difference = history.Label(live) + " " + difference
	}
	return difference
}

// mismatch names the first place where want is not a subset of have. A null wants the field absent.
func mismatch(path string, want, have any, schema *kinds.Schema) string {
	switch want := want.(type) {
	case map[string]any:
		fields, _ := have.(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(want)) {
			field, _ := schema.Field(name)
			if m := mismatch(strings.TrimPrefix(path+"."+name, "."), want[name], fields[name], field); m != "" {
				return m
			}
		}
		return ""
	case []any:
		items, _ := have.([]any)
		if len(want) > 0 || len(items) == 0 {
			return listMismatch(path, want, items, schema)
		}
	default:
		if history.Show(want) == history.Show(have) && fmt.Sprint(want) == fmt.Sprint(have) {
			return ""
		}
	}
	return fmt.Sprintf("%s is %s, want %s", path, history.Show(have), history.Show(want))
}

// listMismatch looks for each wanted item: by its key if it has one, or else anywhere in the list.
func listMismatch(path string, want, have []any, schema *kinds.Schema) string {
	keys := []string{"name", "type", "id"}
	if schema != nil && len(schema.Keys) > 0 {
		keys = schema.Keys
	}
	for _, item := range want {
		if slices.ContainsFunc(have, func(candidate any) bool { return mismatch("", item, candidate, schema.Item()) == "" }) {
			continue
		}
		fields, _ := item.(map[string]any)
		for _, key := range keys {
			for _, candidate := range have {
				if other, _ := candidate.(map[string]any); fields[key] != nil && mismatch("", fields[key], other[key], nil) == "" {
					return mismatch(fmt.Sprintf("%s[%v]", path, fields[key]), item, candidate, schema.Item())
				}
			}
		}
		return fmt.Sprintf("%s has no item %s", path, history.Show(item))
	}
	return ""
}
