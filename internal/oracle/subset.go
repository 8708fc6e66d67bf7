package oracle

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"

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

// closest takes a name without a namespace as get does.
func closest(want *unstructured.Unstructured, kind kinds.Kind, state *history.State) string {
	candidates := state.Visible(kind)
	if name := want.GetName(); name != "" {
		if want.GetNamespace() != "" && kind.Namespaced {
			name = want.GetNamespace() + "/" + name
		}
		candidates = []*unstructured.Unstructured{state.Get(kind, name)}
	}
	difference := "there is no " + strings.TrimSuffix(kind.Name+"/"+want.GetName(), "/")
	for _, live := range candidates {
		if live == nil {
			continue
		}
		if difference = Lacks(live, want.Object, kind.Schema); difference == "" {
			return ""
		}
		difference = state.Label(live) + " " + difference
	}
	return difference
}

// Lacks names the first of the wanted fields that an object does not have, however the server spells it; "" if it has all.
func Lacks(object *unstructured.Unstructured, fields map[string]any, schema *kinds.Schema) string {
	want := runtime.DeepCopyJSON(fields)
	delete(want, "apiVersion") // the history has only the preferred version
	delete(want, "kind")
	if metadata, ok := want["metadata"].(map[string]any); ok {
		if metadata["creationTimestamp"] == nil { // as generators write it
			delete(metadata, "creationTimestamp")
		}
		if object.GetNamespace() == "" || metadata["namespace"] == "" {
			delete(metadata, "namespace")
		}
	}
	if texts, ok := want["stringData"].(map[string]any); ok && history.Is(object, "Secret") {
		for key, text := range texts {
			if text != nil {
				text = base64.StdEncoding.EncodeToString(fmt.Append(nil, text))
			}
			_ = unstructured.SetNestedField(want, text, "data", key) // if data is no map, that is the mismatch
		}
		delete(want, "stringData")
	}
	return mismatch("", want, object.Object, schema)
}

// mismatch names the first place where want is not a subset of have. A null wants the field absent.
func mismatch(path string, want, have any, schema *kinds.Schema) string {
	if have == nil && want != nil && schema != nil {
		have = schema.Zero
	}
	switch want := want.(type) {
	case map[string]any:
		fields, present := have.(map[string]any)
		if len(want) == 0 && (!present && !schema.IsMap() || schema.IsMap() && hasOwnKeys(fields)) || !present && have != nil {
			break
		}
		for _, name := range slices.Sorted(maps.Keys(want)) {
			field, _ := schema.Field(name)
			if !present && field != nil && field.Zero != nil && !field.IsMap() {
				field = nil // what is not there has no zeros either
			}
			if m := mismatch(strings.TrimPrefix(path+"."+name, "."), want[name], fields[name], field); m != "" {
				return m
			}
		}
		return ""
	case []any:
		if items, isList := have.([]any); (isList || have == nil) && (len(want) > 0 || len(items) == 0) {
			return listMismatch(path, want, items, schema)
		}
	default:
		if sameScalar(want, have, schema) {
			return ""
		}
	}
	return fmt.Sprintf("%s is %s, want %s%s", path, history.Show(have), history.Show(want), history.Parting(have, want))
}

var kubernetesKey = regexp.MustCompile(`^([^/]*\.)?(kubernetes|k8s)\.io/`)

// hasOwnKeys overlooks the labels and annotations that Kubernetes adds.
func hasOwnKeys(fields map[string]any) bool {
	for key := range fields {
		if !kubernetesKey.MatchString(key) || strings.HasPrefix(key, "app.kubernetes.io/") {
			return true
		}
	}
	return false
}

func sameScalar(want, have any, schema *kinds.Schema) bool {
	wantText, haveText := scalarText(want), scalarText(have)
	switch {
	case schema == nil || have == nil:
	case schema.Format == kinds.Quantity:
		a, errA := resource.ParseQuantity(strings.Trim(wantText, `"`))
		if b, errB := resource.ParseQuantity(strings.Trim(haveText, `"`)); errA == nil && errB == nil {
			return a.Cmp(b) == 0
		}
	case schema.Format == kinds.Time:
		a, errA := time.Parse(time.RFC3339, fmt.Sprint(want))
		if b, errB := time.Parse(time.RFC3339, fmt.Sprint(have)); errA == nil && errB == nil {
			return a.Unix() == b.Unix()
		}
	}
	return wantText == haveText
}

// scalarText is the same for 1 and 1.0.
func scalarText(value any) string {
	text, _ := json.Marshal(value) // unstructured values always marshal
	return string(text)
}

// listMismatch looks for each wanted item, in the same order unless the list is a map or a set.
func listMismatch(path string, want, have []any, schema *kinds.Schema) string {
	keys := []string{"name", "type", "id"}
	if schema != nil && len(schema.Keys) > 0 {
		keys = schema.Keys
	}
	// Conditions are a map by convention, though many schemas do not say so.
	ordered := (schema == nil || len(schema.Keys) == 0 && !schema.Set) && !strings.HasSuffix(path, "conditions")
	rest := have
	for _, item := range want {
		fits := func(candidate any) bool { return mismatch("", item, candidate, schema.Item()) == "" }
		if i := slices.IndexFunc(rest, fits); i >= 0 {
			if ordered {
				rest = rest[i+1:]
			}
			continue
		}
		if slices.ContainsFunc(have, fits) {
			return fmt.Sprintf("%s is %s, want %s in that order", path, history.Show(have), history.Show(want))
		}
		fields, _ := item.(map[string]any)
		for _, key := range keys {
			for _, candidate := range have {
				if other, _ := candidate.(map[string]any); fields[key] != nil && sameScalar(fields[key], other[key], nil) {
					return mismatch(fmt.Sprintf("%s[%v]", path, fields[key]), item, candidate, schema.Item())
				}
			}
		}
		return fmt.Sprintf("%s has no item %s", path, history.Show(item))
	}
	return ""
}
