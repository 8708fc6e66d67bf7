package untyped

import (
	"reflect"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestReading(t *testing.T) {
	type object = map[string]any
	spec := object{"name": "web", "ports": []any{int64(80)}}
	fields := object{"spec": spec}
	for name, c := range map[string]struct{ got, want any }{
		"text":               {Text(fields, "spec", "name"), "web"},
		"text of an object":  {Text(&unstructured.Unstructured{Object: fields}, "spec", "name"), "web"},
		"text that is none":  {Text(fields, "spec", "ports"), ""},
		"through a list":     {At(fields, "spec", "ports", "name"), nil},
		"in nothing":         {At(nil, "spec"), nil},
		"map":                {Map(fields, "spec"), spec},
		"list":               {List(spec, "ports"), []any{int64(80)}},
		"list that is none":  {List(spec, "name"), []any(nil)},
		"merged":             {Merged(fields, object{"spec": object{"ports": nil, "name": object{"a": nil}}}), object{"spec": object{"name": object{}}}},
		"what was merged to": {fields, object{"spec": object{"name": "web", "ports": []any{int64(80)}}}},
	} {
		if !reflect.DeepEqual(c.got, c.want) {
			t.Errorf("%s: got %#v, want %#v", name, c.got, c.want)
		}
	}
}
