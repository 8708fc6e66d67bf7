package history

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/unsettle-k8s/unsettle/internal/kinds"
)

var pods = kinds.Catalog{{Version: "v1", Name: "Pod", Resource: "pods"}}

func object(t *testing.T, fields string) *unstructured.Unstructured {
	t.Helper()
	o := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte("{apiVersion: v1, kind: Pod, "+fields+"}"), &o.Object); err != nil {
		t.Fatal(err)
	}
	return o
}

func revision(t *testing.T, name string, version int, deleted bool) Entry {
	t.Helper()
	return Entry{Revision: &Revision{Object: object(t, fmt.Sprintf("metadata: {name: %s, resourceVersion: '%d'}", name, version)), Deleted: deleted}}
}

func wantEntries(t *testing.T, log *Log, want string) {
	t.Helper()
	var got []string
	for _, e := range log.History(Quiet).Entries {
		switch r := e.Request; {
		case e.Revision != nil:
			got = append(got, fmt.Sprintf("%s@%d by %s", e.Revision.Object.GetName(), e.Revision.Version(), e.Revision.Author))
		case r != nil && r.Answer != nil:
			got = append(got, fmt.Sprint(r, " ", r.Answer.Code))
		default:
			got = append(got, r.String())
		}
	}
	if got := strings.Join(got, ", "); got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}

func TestLateRevisionsGoBeforeWhatKnewOfThem(t *testing.T) {
	log := NewLog("", pods)
	create := log.Arrived(Request{Actor: User, Verb: "create", Resource: "pods", Name: "a"})
	log.Answered(create, Answer{Code: 201, Changed: true, Version: 1})
	log.Saw(2)
	log.Arrived(Request{Actor: Controller, Verb: "get", Resource: "pods", Name: "b"})
	log.Add(revision(t, "c", 3, false))
	log.Add(revision(t, "b", 2, false))
	log.Add(revision(t, "a", 1, false))
	wantEntries(t, log, "create pods a 201, a@1 by user, b@2 by kubernetes, get pods b, c@3 by kubernetes")
}

func TestAuthors(t *testing.T) {
	log := NewLog("", pods)
	send := func(actor Actor, verb string, answer Answer) {
		log.Answered(log.Arrived(Request{Actor: actor, Verb: verb, Resource: "pods", Name: "a"}), answer)
	}
	send(Controller, "create", Answer{Code: 504, Injected: true, Changed: true, Version: 1})
	log.Add(revision(t, "a", 1, false))
	log.Add(revision(t, "a", 2, false))
	send(Controller, "update", Answer{Code: 200, Version: 2})
	send(User, "delete", Answer{Code: 200, Changed: true})
	log.Add(revision(t, "a", 3, true))
	log.Add(revision(t, "a", 4, false))
	log.Add(revision(t, "a", 5, true))
	wantEntries(t, log, "create pods a 504, a@1 by controller, a@2 by kubernetes, update pods a 200, "+
		"delete pods a 200, a@3 by user, a@4 by kubernetes, a@5 by kubernetes")
}

func TestAuthorsOfEvictionsAndDeletedCollections(t *testing.T) {
	log := NewLog("", pods)
	log.Answered(log.Arrived(Request{Actor: Controller, Verb: "create", Resource: "pods", Subresource: "eviction", Name: "a"}), Answer{Code: 201, Changed: true})
	log.Answered(log.Arrived(Request{Actor: Controller, Verb: "delete", Resource: "pods", Deletes: []string{"b", "c"}}), Answer{Code: 200, Changed: true})
	for i, name := range []string{"a", "b", "unselected", "c"} {
		log.Add(revision(t, name, i+1, true))
	}
	wantEntries(t, log, "create pods/eviction a 201, delete pods 200, "+
		"a@1 by controller, b@2 by controller, unselected@3 by kubernetes, c@4 by controller")
}

func TestChanges(t *testing.T) {
	for _, tc := range []struct{ from, to, want string }{
		{"metadata: {resourceVersion: '1'}", "metadata: {resourceVersion: '2', generation: 2}", ""},
		{"beat: 1", "beat: 2", ""},
		{"a: 1, b: 1", "a: 2, c: {d: x}", `a 1 -> 2, b removed, c.d = "x"`},
		{"a: 1", "a: {b: 1}", `a 1 -> {"b":1}`},
		{"a: null", "a: []", "a = []"},
		{"a: [1, 2]", "a: [1, 3]", "a[1] 2 -> 3"},
		{"a: [{type: A, v: 1}]", "a: [{type: B}, {type: A, v: 2}]", `a[A].v 1 -> 2, a[B].type = "B"`},
		{"a: [{type: A}, {type: B}]", "a: [{type: B}, {type: A}]", `a ["A","B"] -> ["B","A"]`},
		{"a: " + strings.Repeat("x", 50) + "1", "a: " + strings.Repeat("x", 50) + "2", "a changed"},
		{"a: 0", "a: 1, b: 1, c: 1, d: 1, e: 1", "a 0 -> 1, b = 1, c = 1, 2 more"},
	} {
		if got := Summarize(Changes(object(t, tc.from), object(t, tc.to), Ignored{"beat"})); got != tc.want {
			t.Errorf("%s to %s: got %q, want %q", tc.from, tc.to, got, tc.want)
		}
	}
}

func TestCovers(t *testing.T) {
	const condition, annotation = "status.conditions[Ready].time", "metadata.annotations.a.io/b"
	for _, tc := range []struct {
		ignored, path string
		want          bool
	}{
		{"status", condition, true},
		{".status.conditions", condition, true},
		{"status.conditions.time", condition, true},
		{"status.conditions[].time", condition, true},
		{"status.conditions[*].time", condition, true},
		{"status.conditions[Ready]", condition, true},
		{"status.conditions[Other].time", condition, false},
		{"status.cond", condition, false},
		{"", condition, false},
		{annotation, annotation, true},
		{"metadata.annotations['a.io/b']", annotation, true},
		{annotation, "metadata.annotations", false},
	} {
		if got := (Ignored{tc.ignored}).Covers(tc.path); got != tc.want {
			t.Errorf("%q covers %q: %v, want %v", tc.ignored, tc.path, got, tc.want)
		}
	}
}

func TestOwns(t *testing.T) {
	state := NewState("", pods)
	for name, owner := range map[string]string{
		"child": "name: top, uid: top", "grandchild": "name: child, uid: child", "stale": "name: child, uid: earlier",
		"ping": "name: pong, uid: pong", "pong": "name: ping, uid: ping",
	} {
		fields := fmt.Sprintf("metadata: {name: %s, uid: %[1]s, ownerReferences: [{apiVersion: v1, kind: Pod, %s}]}", name, owner)
		state.Apply(Entry{Revision: &Revision{Object: object(t, fields)}})
	}
	for owner, want := range map[types.UID]string{"top": "child grandchild", "child": "grandchild", "grandchild": ""} {
		var got []string
		for _, o := range state.All() {
			if state.Owns(owner, o) {
				got = append(got, o.GetName())
			}
		}
		if got := strings.Join(got, " "); got != want {
			t.Errorf("%s owns %q, want %q", owner, got, want)
		}
	}
}

func TestABareNameMeansTheRunsNamespace(t *testing.T) {
	pod := func(namespace string, author Actor, deleted bool) Entry {
		e := revision(t, "a", 1, deleted)
		e.Revision.Object.SetNamespace(namespace)
		e.Revision.Author = author
		return e
	}
	used := Entry{Request: &Request{Actor: User, Namespace: "run"}}
	for name, tc := range map[string]struct {
		entries []Entry
		want    string
	}{
		"its own":                 {[]Entry{pod("other", "", false), pod("run", "", false)}, "run"},
		"a namesake":              {[]Entry{used, pod("other", "", false)}, "none"},
		"a namesake of what went": {[]Entry{pod("other", "", false), pod("run", "", false), pod("run", "", true)}, "none"},
		"from the manifests":      {[]Entry{used, pod("other", Setup, false)}, "other"},
		"a scenario elsewhere":    {[]Entry{pod("other", "", false)}, "other"},
		"two that could be meant": {[]Entry{pod("other", "", false), pod("third", "", false)}, "none"},
	} {
		got := "none"
		if found := (&History{Namespace: "run", Entries: tc.entries}).Final().Get(pods[0], "a"); found != nil {
			got = found.GetNamespace()
		}
		if got != tc.want {
			t.Errorf("%s: found the one in %s, want %s", name, got, tc.want)
		}
	}
}
