package oracle

import (
	"strings"
	"testing"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

func TestSubsetSaysWhereLongTextsDiffer(t *testing.T) {
	long := strings.Repeat("x", 200)
	s := load(t, "steps: [{assert: {resource: {kind: App, status: {note: "+long+"a}}}}]")
	got, err := Subset(*s.Steps[0].Assert.Resource, timeline{app("note: " + long + "b")}.history(s, history.Quiet).Final())
	if err != nil || !strings.HasSuffix(got, "(they differ from line 1, column 201)") {
		t.Errorf("got %q, %v", got, err)
	}
}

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

func TestAnObjectMatchesItsOwnFile(t *testing.T) {
	live := timeline{
		stored("apiVersion: v1, kind: Pod, metadata: {name: p, creationTimestamp: '2020-01-01T01:00:00Z', finalizers: [a/b, c/d], labels: {a: b}, annotations: {kubernetes.io/own: x}}," +
			"spec: {volumes: [{name: v, hostPath: {path: /}}], securityContext: {runAsUser: 1}," +
			"containers: [{name: c, args: [a, b, c], resources: {limits: {cpu: '1', memory: 1Gi}}, volumeMounts: [{name: v}]}, {name: d}]}"),
		stored("apiVersion: v1, kind: Secret, metadata: {name: s}, data: {key: dmFsdWU=}"),
		stored("apiVersion: example.com/v1, kind: App, metadata: {name: a}, spec: {ratio: 1, zones: [a, b]}"),
	}
	container := func(keys string) string { return "kind: Pod, spec: {containers: [{name: c, " + keys + "}]}" }
	for resource, want := range map[string]string{
		container("resources: {limits: {cpu: 1000m, memory: 1024Mi}}"):           "",
		container("resources: {limits: {cpu: 1}}"):                               "",
		container("resources: {limits: {memory: 1G}}"):                           `memory is "1Gi", want "1G"`,
		container("volumeMounts: [{name: v, readOnly: false}], tty: false"):      "",
		container("tty: true"):                                                   "tty is false, want true",
		container("args: [a, c]"):                                                "",
		container("args: [c, a]"):                                                "in that order",
		container("args: [a, a]"):                                                "in that order",
		"kind: Pod, spec: {containers: [{name: d}, {name: c}]}":                  "",
		"kind: Pod, metadata: {finalizers: [c/d, a/b], creationTimestamp: null}": "",
		"kind: Pod, spec: {securityContext: {}, nodeSelector: {}}":               "",
		"kind: Pod, metadata: {annotations: {}}":                                 "",
		"kind: Pod, metadata: {labels: {}}":                                      `labels is {"a":"b"}, want {}`,
		"kind: Pod, spec: {volumes: [{name: v, emptyDir: {}}]}":                  "emptyDir is missing, want {}",
		"kind: Pod, spec: {volumes: [{name: v, emptyDir: {medium: ''}}]}":        "medium is missing",
		"kind: Secret, stringData: {key: value}":                                 "",
		"kind: Secret, stringData: {key: other}":                                 "data.key is",
		"kind: App, spec: {ratio: 1.0, zones: [b, a]}":                           "",
	} {
		s := load(t, "steps: [{assert: {resource: {"+resource+"}}}]")
		if got, err := Subset(*s.Steps[0].Assert.Resource, live.history(s, history.Quiet).Final()); err != nil || !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%s: got %q, %v; want %q", resource, got, err, want)
		}
	}
	wantVerdicts(t, history.Quiet, []verdict{{"a whole number is a double", invariant("each: App, always: self.spec.ratio * 2.0 == 2.0"), live, ""}})
}
