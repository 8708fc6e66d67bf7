package history

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/kinds"
)

func TestWhoChangedAStatus(t *testing.T) {
	catalog := kinds.Catalog{{Group: "apps", Name: "StatefulSet", Resource: "statefulsets"}, {Group: "example.com", Name: "App", Resource: "apps"}}
	for _, c := range []struct {
		group, kind, subresource, changed string
		want                              Actor
	}{
		{"apps", "StatefulSet", "", "status", Kubernetes},
		{"apps", "StatefulSet", "status", "status", Controller},
		{"apps", "StatefulSet", "", "spec", Controller},
		{"example.com", "App", "", "status", Controller},
	} {
		before := &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": c.group + "/v1", "kind": c.kind, "metadata": map[string]any{"name": "a", "uid": "u", "resourceVersion": "1"},
		}}
		after := before.DeepCopy()
		after.SetResourceVersion("2")
		after.Object[c.changed] = map[string]any{"replicas": int64(1)}
		patch := &Request{Actor: Controller, Verb: "patch", Subresource: c.subresource, Answer: &Answer{Code: 200, Changed: true, Version: 2}}
		entries := attribute([]Entry{{Revision: &Revision{Object: before}}, {Request: patch}, {Revision: &Revision{Object: after}}}, catalog)
		if got := entries[2].Revision.Author; got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
