package oracle

import (
	"testing"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

func TestSubset(t *testing.T) {
	live := timeline{app("ready: 1, tags: [a, b], conditions: [{type: A, status: 'True'}, {type: B, status: 'False'}]")}
	for _, tc := range []struct{ resource, want string }{
		{"kind: App, metadata: {name: a}, status: {ready: 1}", ""},
		{"apiVersion: example.com/v1, kind: app, status: {ready: 1.0, tags: [b], absent: null}", ""},
		{"kind: App, status: {conditions: [{type: B}, {type: A, status: 'True'}]}", ""},
		{"kind: App, metadata: {name: b}", "there is no App/b"},
		{"kind: Pod", "there is no Pod"},
		{"kind: App, status: {ready: '1'}", `App/a status.ready is 1, want "1"`},
		{"kind: App, status: {ready: null}", "App/a status.ready is 1, want missing"},
		{"kind: App, status: {deep: {er: 0}}", "App/a status.deep.er is missing, want 0"},
		{"kind: App, status: {tags: []}", `App/a status.tags is ["a","b"], want []`},
		{"kind: App, status: {conditions: [{type: B, status: 'True'}]}", `App/a status.conditions[B].status is "False", want "True"`},
		{"kind: App, status: {conditions: [{type: C}]}", `App/a status.conditions has no item {"type":"C"}`},
		{"kind: Apppp", `s.yaml:3: the cluster has no kind "Apppp"; did you mean "App"?`},
		{"apiVersion: other.example/v1, kind: App", "s.yaml:3: App is in example.com/v1, not other.example/v1"},
	} {
		t.Run(tc.resource, func(t *testing.T) {
			s := load(t, "steps: [{assert: {resource: {"+tc.resource+"}}}]")
			got, err := Subset(*s.Steps[0].Assert.Resource, live.history(s, history.Quiet).Final())
			if err != nil {
				got = err.Error()
			}
			if got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}
