package expr

import (
	"reflect"
	"strings"
	"testing"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

func TestExpand(t *testing.T) {
	type object = map[string]any
	vars := Vars{State: history.NewState("ns", nil), PodState: object{"role": "primary", "term": int64(2), "said": "${{ 1 }}"}}
	for _, test := range []struct{ value, want any }{
		{"${{ state.term + 1 }}", int64(3)},
		{"${{ 0.5 }}", 0.5},
		{"${{ {'a': {'b': [state.term]}} }}", object{"a": object{"b": []any{int64(2)}}}},
		{"${{ '}}' }}", "}}"},
		{"role:${{state.role}} ${{ ['a', 'b'] }}", `role:primary ["a","b"]`},
		{"${{ state.term }}${{ state.term }}", "22"},
		{object{"list": []any{"${{ state.role }}", true}}, object{"list": []any{"primary", true}}},
		{"${{ owner.status.primary }}", nil},
		{"is ${{ state.absent }}.", "is ."},
		{"it said ${{ state.said }}", "it said ${{ 1 }}"},
		{"{{ .Name }} $(HOME)", "{{ .Name }} $(HOME)"},
	} {
		if got, err := Expand(test.value, vars); err != nil || !reflect.DeepEqual(got, test.want) {
			t.Errorf("%v: got %#v and %v", test.value, got, err)
		}
	}
	for text, want := range map[string]string{
		"${{ state.role":        "has no }}",
		"${{ 1 + }}":            "Syntax error",
		"${{ state.role + 1 }}": "no such overload",
		"${{ {1: 2} }}":         "JSON has no form",
	} {
		if _, err := Expand(text, vars); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
