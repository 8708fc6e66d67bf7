package expr

import (
	"errors"
	"strconv"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
)

// world has a Deployment, which is self, that owns one of two pods through a ReplicaSet.
func world(t testing.TB) Vars {
	t.Helper()
	catalog, err := kinds.Known(nil)
	if err != nil {
		t.Fatal(err)
	}
	vars := Vars{State: history.NewState("ns", catalog), Request: &history.Request{
		Verb: "update", Object: map[string]any{"conditions": nil}, Answer: &history.Answer{Code: 409},
	}}
	for _, text := range []string{
		"apiVersion: v1, kind: Pod, metadata: {name: stray, uid: s}",
		"apiVersion: v1, kind: Pod, metadata: {name: web-0, uid: p, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: r}]}," +
			"status: {conditions: [{type: Ready, status: 'False'}]}",
		"apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: web, uid: r, ownerReferences: [{uid: d}]}",
		"apiVersion: apps/v1, kind: Deployment, metadata: {name: web, uid: d}, spec: {replicas: 1}",
		"apiVersion: apps/v1, kind: Deployment, metadata: {name: web, uid: d, labels: {a: b}}, spec: {replicas: 2}, status: {replicas: 1}",
	} {
		vars.Self = &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte("{"+text+"}"), &vars.Self.Object); err != nil {
			t.Fatal(err)
		}
		vars.Self.SetNamespace("ns")
		vars.State.Apply(history.Entry{Revision: &history.Revision{Object: vars.Self}})
	}
	vars.State.Apply(history.Entry{Fake: &history.Fake{Name: "db", State: map[string]any{"rows": []any{"a"}}}})
	vars.State.Apply(history.Entry{Request: &history.Request{Fake: "db", Op: "read"}})
	return vars
}

func mustCompile(t testing.TB, source string) *Program {
	t.Helper()
	p, err := Compile(source)
	if err != nil {
		t.Fatalf("%s: %v", source, err)
	}
	return p
}

func TestHolds(t *testing.T) {
	vars := world(t)
	for _, tc := range []struct{ source, want string }{
		{"get('Deployment', 'web').spec.replicas == 2", "true"},
		{"get('pods', 'ns/stray') != null", "true"},
		{"get('Pod', 'other/stray') == null", "true"},
		{"list('Pod').map(p, p.metadata.name) == ['stray', 'web-0']", "true"},
		{"list('Service').size() > 0", "false"},
		{"owned(self, 'Pod').map(p, p.metadata.name) == ['web-0']", "true"},
		{"list('ReplicaSet').all(r, owned(r, 'Pod').size() == 1)", "true"},
		{"owned(self, 'Pod').exists(p, condition(p, 'Ready').status == 'False')", "true"},
		{"condition(self, 'Available') == null", "true"},
		{"oldSelf.spec.replicas < self.spec.replicas", "true"},
		{"request.code == 409 && request.verb == 'update'", "true"},
		{"fakes.db.rows.size() == 1 && fakes.db.calls[0].op == 'read'", "true"},
		{"self.metadata.?annotations['a'].hasValue()", "false"},
		{"has(get('Pod', 'absent').status)", "false"},

		{"self.status.readyReplicas == 0 && !self.spec.paused && !has(self.status.readyReplicas)", "true"},
		{"self.status.readyReplicas == 1", "false"},
		{"self.status.?readyReplicas.orValue(7) == 7 && !('readyReplicas' in self.status)", "true"},
		{"self.metadata.finalizers.size() == 0 && self.metadata.finalizers.all(f, f != 'a')", "true"},
		{"list('Deployment').all(d, d.status.readyReplicas == 0)", "true"},
		{"condition(get('Pod', 'web-0'), 'Ready').reason == ''", "true"},
		{"self.status.collisionCount == 0", "missing"}, // a pointer, for which unset is not zero
		{"get('Pod', 'web-0').status.podIP.startsWith('10.')", "missing"},
		{"get('Pod', 'web-0').status.containerStatuses.all(c, c.ready)", "missing"},
		{"self.metadata.finalizers.size() == 0 && self.spec.replicas == 1", "false"},
		{"has(self.metadata.annotations.paused) || self.spec.replicas == 1", "false"},
		{"{'a': {'b': 1}}.a.b == 1", "true"},
		{"get('Pod', 'absent').status.phase == 'Running'", "missing"},
		{"list('Service')[0].spec.type == 'ClusterIP'", "missing"},
		{"owned(get('Pod', 'absent'), 'Pod').size() == 0", "missing"},
		{"condition(get('Pod', 'absent'), 'Ready').status == 'True'", "missing"},
		{"self.status.?readyReplicas.value() == 1", "missing"},
		{"request.object.conditions.exists(c, c.type == 'Ready')", "missing"},
		{"request.object.conditions.size() == 0", "missing"},

		{"list('Podd').size() == 0", `the cluster has no kind "Podd"; did you mean "Pod"?`},
		{"owned(list('Pod'), 'Pod').size() == 0", "owned takes one object, not a list"},
		{"condition(self.metadata.name, 'Ready') == null", "condition takes one object, not a string"},
		{"get('Pod', self.spec.replicas) == null", "no such overload"},
		{"self.spec.replicas > 'a'", "no such overload"},
		{"self.spec.replicas", "yields int, want bool"},
	} {
		holds, err := mustCompile(t, tc.source).Holds(vars)
		got := strconv.FormatBool(holds)
		if errors.Is(err, ErrMissing) {
			got = "missing"
		} else if err != nil {
			got = strings.TrimLeft(strings.TrimPrefix(err.Error(), strconv.Quote(tc.source)), ": ")
		}
		if !strings.HasPrefix(got, tc.want) {
			t.Errorf("%s: got %s, want %s", tc.source, got, tc.want)
		}
		if _, err := mustCompile(t, tc.source).True(vars); tc.want == "missing" && err != nil {
			t.Errorf("%s: True fails with %v, want not yet", tc.source, err)
		}
	}
}

func TestApplies(t *testing.T) {
	vars := world(t)
	for source, want := range map[string]bool{
		"self.spec.paused":                             false,
		"!self.spec.paused":                            true,
		"!has(self.metadata.annotations.paused)":       true,
		"!('paused' in self.metadata.annotations)":     true,
		"!self.spec.paused && self.spec.replicas == 2": true,
		"!self.spec.paused && self.spec.absent == 1":   false,
		"self.spec.replicas == 0 || !self.spec.paused": true,
	} {
		if got, err := mustCompile(t, source).Applies(vars); got != want || err != nil {
			t.Errorf("%s: got %v, %v; want %v", source, got, err, want)
		}
	}
}

func TestCompileRefuses(t *testing.T) {
	for source, want := range map[string]string{
		"1 +":                               "Syntax error",
		"{'a': self.a, 'b': 'b'} == self":   "put dyn() around each",
		"1 + 1":                             "it yields int, want bool",
		"slef.a":                            "undeclared reference to 'slef', at column 1",
		"get('Pod') == null":                "want get(kind, name), with the kind and name as text",
		"get('Pod', 1) == null":             "want get(kind, name)",
		"list().size() == 0":                "want list(kind), with the kind as text",
		"self.list('Pod').size() == 0":      "want list(kind)",
		"owned('Pod', self).size() == 0":    "want owned(object, kind), with the kind as text",
		"condition(self) == null":           "want condition(object, type)",
		"[1].all(x, get('Pod') == null)":    "want get(kind, name)",
		"condition('Pod', 'Ready') == null": "want condition(object, type)",
	} {
		if _, err := Compile(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", source, err, want)
		}
	}
}

func TestReads(t *testing.T) {
	for source, want := range map[string]bool{
		"request.code == 1":             true,
		"has(request.code)":             true,
		"request['code'] == 1":          true,
		"request.?code.hasValue()":      true,
		"[1].all(x, x == request.code)": true,
		"request.object.code == 1":      false,
		"trigger.code == 1":             false,
	} {
		if got := mustCompile(t, source).Reads("request.code"); got != want {
			t.Errorf("%s: got %v, want %v", source, got, want)
		}
	}
}

func TestMistakes(t *testing.T) {
	catalog := world(t).State.Kinds
	pod, _ := catalog.Find("Pod")
	scope := Scope{"self": pod.Schema, "request": RequestShape(pod.Schema)}
	for _, tc := range []struct{ source, want string }{
		{"self.metadata.labels.anything == self.spec.containers[0].resources.limits['cpu']", ""},
		{"self.metadata.labels.all(k, k.size() > 0)", ""},
		{"list('Unknown').all(u, u.anything)", ""},
		{"list('Service').all(self, has(self.spec.clusterIP))", ""},
		{"self.spec.containers.map(c, c.ports).all(p, p[0].name == '')", ""},

		{"self.stauts.phase == ''", `self has no field "stauts"; did you mean "status"?`},
		{"has(self.status.phse)", `self.status has no field "phse"; did you mean "phase"?`},
		{"self.?status.?phse.hasValue()", `self.?status has no field "phse"`},
		{"self.?status.value().phse == ''", `self.?status.value() has no field "phse"`},
		{"self['status']['phse'] == ''", `self["status"] has no field "phse"`},
		{"self.spec.containers[0].imag == ''", `self.spec.containers[0] has no field "imag"; did you mean "image"?`},
		{"self.spec.containers.image == ''", `self.spec.containers has no field "image"`},
		{"get('Deployment', 'a').spec.replica == 1", `get("Deployment", "a").spec has no field "replica"; did you mean "replicas"?`},
		{"list('Pod').exists(p, p.spc == 1)", `p has no field "spc"`},
		{"list('Pod').all(i, p, p.spc == i)", `p has no field "spc"`},
		{"list('Pod').filter(p, true).all(q, q.spc == 1)", `q has no field "spc"`},
		{"owned(self, 'Service')[0].spc == 1", `owned(self, "Service")[0] has no field "spc"`},
		{"condition(self, 'Ready').staus == ''", `condition(self, "Ready") has no field "staus"; did you mean "status"?`},
		{"condition(get('ConfigMap', 'a'), 'Ready') == null", `get("ConfigMap", "a") has no status.conditions`},
		{"1 in [self.spc]", `self has no field "spc"`},
		{"request.cod == 1", `request has no field "cod"; did you mean "code"?`},
		{"trigger.code == 1", "trigger exists only in the `never` or `followedBy` of an invariant with `after`"},
	} {
		got := strings.Join(mustCompile(t, tc.source).Mistakes(scope, catalog), "\n")
		if !strings.HasPrefix(got, tc.want) || (tc.want == "" && got != "") || strings.Contains(got, "\n") {
			t.Errorf("%s: got %q, want %q", tc.source, got, tc.want)
		}
	}
}

func TestExplain(t *testing.T) {
	vars := world(t)
	for _, tc := range []struct{ source, want string }{
		{"self.status.readyReplicas == 1", "status.readyReplicas is 0, want 1"},
		{"self.status.replicas >= self.spec.replicas", "status.replicas is 1, want at least 2 (spec.replicas)"},
		{"self.spec.replicas in [0, 1]", "spec.replicas is 2, want one of [0,1]"},
		{"self.spec.replicas == 2 && self.status.replicas != 1", "status.replicas is 1, want anything but 1"},
		{"self.spec.replicas == 0 || self.status.replicas > 1", "spec.replicas is 2, want 0; or status.replicas is 1, want more than 1"},
		{"self.spec.replicas > 0 ? self.status.replicas == 2 : true", "status.replicas is 1, want 2"},
		{"!has(self.metadata.labels)", `metadata.labels is {"a":"b"}, want !has(self.metadata.labels)`},
		{"self.spec.paused", "spec.paused is false, want true"},
		{"has(self.spec.paused)", "spec.paused is missing, want has(self.spec.paused)"},
		{"self.metadata.?annotations['a'].hasValue()", `metadata.?annotations["a"] is missing, want self.metadata.?annotations["a"].hasValue()`},
		{"self.spec.?paused.orValue(false)", "spec.?paused is missing, want self.spec.?paused.orValue(false)"},
		{"list('Pod').size() == 0", `list("Pod").size() is 2, want 0`},
		{"list('Pod').all(p, has(p.spec))", `list("Pod") is ["Pod/stray","Pod/web-0"], want list("Pod").all(p, has(p.spec))`},
		{"get('Pod', 'absent') != null", `get("Pod", "absent") is missing, want it to exist`},
		{"get('Pod', 'stray') == null", `get("Pod", "stray") is "Pod/stray", want missing`},
		{"false", "false does not hold"},
	} {
		if got := mustCompile(t, tc.source).Explain(vars); got != tc.want {
			t.Errorf("%s:\n got %s\nwant %s", tc.source, got, tc.want)
		}
	}
}
