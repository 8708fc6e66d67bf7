package state

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
)

type entries = []history.Entry

// by is a revision of an object, written as the inside of its metadata and then its other fields.
func by(author history.Actor, kind, metadata, fields string) history.Entry {
	object := map[string]any{}
	if err := yaml.Unmarshal(fmt.Appendf(nil, "{apiVersion: v1, kind: %s, metadata: {%s}, %s}", kind, metadata, fields), &object); err != nil {
		panic(err)
	}
	u := &unstructured.Unstructured{Object: object}
	u.SetCreationTimestamp(metav1.NewTime(began))
	return history.Entry{Revision: &history.Revision{Object: u, Author: author}}
}

// began is long ago, as a saved run must read the same on any day.
var began = time.Date(2001, 2, 3, 4, 5, 6, 0, time.UTC)

func (s Facts) differs(want Facts) string {
	if differences := s.lacks(want); len(differences) > 0 {
		return differences[0].String()
	}
	return ""
}

func owner(uid string) history.Entry { return by(history.User, "Widget", "name: w, uid: "+uid, "") }

func child(metadata, fields string) history.Entry {
	return by(history.Controller, "Secret", metadata, fields)
}

func gone(e history.Entry) history.Entry {
	e.Revision.Deleted = true
	return e
}

func struck(action, target string) history.Entry {
	return history.Entry{Fault: &history.Fault{State: history.Fired, Action: action, Target: target, Watch: strings.Fields(target)[1]}}
}

func TestTake(t *testing.T) {
	const owned, ownerKey = "name: c, uid: id-9, ownerReferences: [{kind: Widget, name: w, uid: id-1}]", "Secret/c metadata.ownerReferences[w].uid"
	status := func(author history.Actor, status string) entries {
		return entries{owner("id-1"), by(author, "Widget", "name: w, uid: id-1, generation: 2", "status: "+status)}
	}
	const id = "721ef0b6-77de-4d4b-8f93-e026f8324236"
	withID := by(history.User, "Widget", "name: w, uid: id-1", "spec: {externalID: "+id+"}")
	provisioned := history.Entry{Fake: &history.Fake{Name: "broker", State: map[string]any{"instances": map[string]any{id: map[string]any{"plan": "small"}}}}}
	long := strings.Repeat("x", 58)
	going := by(history.User, "Widget", `name: w, uid: id-1, deletionTimestamp: "2020-01-02T03:04:05Z"`, "")
	for name, test := range map[string]struct {
		entries entries
		want    Facts
	}{
		"a generated name": {
			entries{child("name: c-abcde, generateName: c-, uid: id-9", "type: for c-abcde in run-1")},
			Facts{"Secret/c-*": Exists, "Secret/c-* type": "for c-* in <namespace>", "Secret/c-abcde": nil},
		},
		"a generateName that was cut": {
			entries{child("name: "+long+"abcde, generateName: "+long+"yy-, uid: id-9", "")},
			Facts{"Secret/" + long + "*": Exists},
		},
		"two generated names": {
			entries{child("name: c-abcde, generateName: c-, uid: id-8", "type: a"), child("name: c-fghij, generateName: c-, uid: id-9", "type: b")},
			Facts{"Secret/c-*": Exists, "Secret/c-*#2": Exists, "Secret/c-* type": nil, "Secret/c-* times created": int64(2)},
		},
		"an id that admission made up": {entries{withID, provisioned}, Facts{"fakes.broker instances.<id 1 of Widget/w>.plan": "small"}},
		"an id of the user's": {
			entries{{Request: &history.Request{Actor: history.User, Verb: "create", Object: withID.Revision.Object.Object}}, withID, provisioned},
			Facts{"fakes.broker instances." + id + ".plan": "small"},
		},
		"an account's token": {
			entries{by(history.Setup, "ServiceAccount", "name: a, uid: id-1", "secrets: [{name: a-token-7zd8l}, {name: own}]")},
			Facts{"ServiceAccount/a secrets[a-token-7zd8l].name": nil, "ServiceAccount/a secrets[own].name": "own"},
		},
		"what a control plane chose": {
			entries{by(history.Setup, "Widget", "name: w, uid: id-1", "spec: {caBundle: abc, nodePort: 30001}"), child("name: c, uid: id-9", "spec: {caBundle: abc}")},
			Facts{"Widget/w spec.caBundle": chosen, "Widget/w spec.nodePort": chosen, "Secret/c spec.caBundle": "abc"},
		},
		"the right owner":              {entries{owner("id-1"), child(owned, "")}, Facts{ownerKey: "<uid of Widget/w>", "Secret/c metadata.uid": nil}},
		"an owner from before the run": {entries{child(owned, "")}, Facts{ownerKey: "<uid of Widget/w>"}},
		"a former owner":               {entries{owner("id-1"), child(owned, ""), gone(owner("id-1")), owner("id-2")}, Facts{ownerKey: "<uid of a deleted Widget/w>"}},
		"one of several nodes": {
			append(status(history.Controller, "{leader: fake-node-2}"), by(history.Kubelet, "Node", "name: fake-node-2, uid: id-7", "")),
			Facts{"Widget/w status.leader": "<node>"},
		},
		"times and addresses": {
			status(history.Controller, fmt.Sprintf(`{at: "2020-01-02T03:04:05Z", unix: %d, url: "http://10.0.0.1:80/a", size: 7, none: 0}`, began.Unix()+60)),
			Facts{
				"Widget/w status.at": SomeTime, "Widget/w status.unix": SomeTime, "Widget/w status.url": "http://<address>/a",
				"Widget/w status.size": int64(7), "Widget/w status.none": nil,
			},
		},
		"generations and conditions": {
			status(history.Controller, `{observedGeneration: 2, conditions: [{type: Ready, status: "True", reason: Up, message: hi, observedGeneration: 1}]}`),
			Facts{
				"Widget/w metadata.generation": nil, "Widget/w status.observedGeneration": "current",
				"Widget/w status.conditions[Ready].observedGeneration": "behind", "Widget/w status.conditions[Ready].message": nil,
				"Widget/w status.conditions[Ready].status": "True", "Widget/w status.conditions[Ready].reason": "Up",
			},
		},
		"a status by Kubernetes":  {status(history.Kubernetes, "{size: 7}"), Facts{"Widget/w": Exists, "Widget/w status.size": nil}},
		"an object by Kubernetes": {entries{by(history.Kubernetes, "Secret", "name: c, uid: id-9", "")}, Facts{"Secret/c": nil}},
		"a pod":                   {entries{by(history.Controller, "Pod", "name: p, uid: id-9", "")}, Facts{"Pod/p": nil, "Pod/p times created": nil}},
		"secrets and finalizers": {
			entries{child("name: c, uid: id-9, finalizers: [b, a]", "data: {key: aGk=}")},
			Facts{"Secret/c data.key": Secret{"hi"}, "Secret/c metadata.finalizers.a": true},
		},
		"made twice": {
			entries{child("name: c, uid: id-8", ""), gone(child("name: c, uid: id-8", "")), child("name: c, uid: id-9", "")},
			Facts{"Secret/c times created": int64(2), "Secret/c times deleted": int64(1)},
		},
		"made for an owner that had gone": {entries{owner("id-1"), gone(owner("id-1")), child(owned, "")}, Facts{"Secret/c times created": nil}},
		"made for an owner seen to be going": {
			entries{struck("hold", "watch secrets"), going, child(owned, "")}, Facts{"Secret/c times created": int64(1)},
		},
		"made for a going owner whose watch was held": {
			entries{going, struck("hold", "watch widgets"), child(owned, "")}, Facts{"Secret/c times created": nil},
		},
		"made for a going owner from a stale list": {
			entries{going, struck("stale-list", "list widgets"), child(owned, "")}, Facts{"Secret/c times created": nil},
		},
		"made for a live owner whose watch was held": {
			entries{owner("id-1"), struck("hold", "watch widgets"), child(owned, "")}, Facts{"Secret/c times created": int64(1)},
		},
		"a finalizer taken off": {
			entries{owner("id-1"), gone(by(history.Controller, "Widget", `name: w, uid: id-1, deletionTimestamp: "2020-01-02T03:04:05Z"`, ""))},
			Facts{"Widget/w": nil, "Widget/w times deleted": nil},
		},
		"a call that a fake refused": {
			entries{{Fake: &history.Fake{Name: "cloud", State: map[string]any{"unmatched": []any{map[string]any{"path": "/a"}}}}}},
			Facts{"fakes.cloud unmatched[0].path": nil},
		},
		"a fake's later id": {
			entries{{Fake: &history.Fake{Name: "cloud", State: map[string]any{"collections": map[string]any{"disks": map[string]any{"disks-7": map[string]any{"id": "disks-7"}}}}}}},
			Facts{"fakes.cloud collections.disks.<disks 1>.id": "<disks 1>"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := Take(&history.History{Namespace: "run-1", Kinds: kinds.Catalog{{Name: "Widget", Resource: "widgets"}, {Name: "Secret", Resource: "secrets"}, {Name: "Pod"}, {Name: "Node", Resource: "nodes"}, {Name: "ServiceAccount", Resource: "serviceaccounts"}}, Entries: test.entries}).Facts()
			for key, want := range test.want {
				if got[key] != want {
					t.Errorf("%s is %v, want %v, in %v", key, got[key], want, got)
				}
			}
		})
	}
}

func TestSplit(t *testing.T) {
	for _, want := range [][2]string{{"Job/a", ""}, {"Job/a", TimesCreated}, {"Job/for-<uid of Widget/w>", ""}, {"Job/<disks 1>", "data.<disks 1>"}} {
		if subject, path := Split(strings.TrimSpace(want[0] + " " + want[1])); subject != want[0] || path != want[1] {
			t.Errorf("got %q and %q, want %q", subject, path, want)
		}
	}
}

func TestDiffers(t *testing.T) {
	s := Facts{"Job/a": Exists, "Job/a spec.size": int64(2), "Job/a times created": int64(2)}
	for _, test := range []struct {
		key     string
		value   any
		message string
	}{
		{"Job/a", Exists, ""},
		{"Job/b", nil, ""},
		{"Job/a spec.size", int64(2), ""},
		{"Job/a spec.size", AnyValue, ""},
		{"Job/a spec.paused", false, ""},
		{"Job/a", nil, "Job/a exists, and should not"},
		{"Job/b", Exists, "Job/b is missing"},
		{"Job/a spec.size", int64(0), "Job/a spec.size is 2, want 0"},
		{"Job/a spec.paused", AnyValue, `Job/a spec.paused is missing, want "<any value>"`},
		{"Job/a spec", map[string]any{"size": int64(3)}, `Job/a spec is missing, want {"size":3}`},
		{"Job/a times created", int64(1), "the controller created Job/a 2 times, want 1"},
	} {
		if got := s.differs(map[string]any{test.key: test.value}); got != test.message {
			t.Errorf("%s: %v gives %q, want %q", test.key, test.value, got, test.message)
		}
	}
}

func TestDiffersNamesTheCauseBeforeTheCount(t *testing.T) {
	s := Facts{"Job/a-*": Exists, "Job/a-*#2": Exists, "Job/a-* times created": int64(2)}
	got := s.differs(map[string]any{"Job/a-*#2": nil, "Job/a-* times created": int64(1)})
	if want := "Job/a-*#2 exists, and should not"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestNamesakesAreToldApart(t *testing.T) {
	knative := by(history.Controller, "Service", "name: s, namespace: run-1, uid: id-4", "spec: {v: knative}")
	knative.Revision.Object.SetAPIVersion("serving.knative.dev/v1")
	s := Take(&history.History{
		Namespace: "run-1", Kinds: kinds.Catalog{{Name: "Secret"}, {Name: "Service"}, {Name: "Service", Group: "serving.knative.dev"}},
		Entries: entries{
			child("name: copy, namespace: run-1, uid: id-1", "type: own"), child("name: copy, namespace: default, uid: id-2", "type: other"),
			child("name: only, namespace: run-1-b, uid: id-3, ownerReferences: [{name: s, uid: id-4}]", "type: far"),
			knative, by(history.Controller, "Service", "name: s, namespace: run-1, uid: id-5", "spec: {v: core}"),
		},
	}).Facts()
	for _, test := range []struct {
		want    Facts
		message string
	}{
		{Facts{"Secret/copy type": "own", "Secret/default/copy type": "other", "Secret/copy times created": int64(1), "Secret/copy#2": nil}, ""},
		{Facts{"Service/s spec.v": "core", "Service.serving.knative.dev/s spec.v": "knative", "Secret/<namespace>-b/only type": "far"}, ""},
		{Facts{"Secret/copy type": "other"}, `Secret/copy type is "own", want "other"`},
		{Facts{"Secret/default/only": Exists}, "Secret/default/only is missing"},
		// A bare name reaches elsewhere, unless another key names what is there.
		{Facts{"Secret/only type": "far", "Secret/copy#2": Exists, "Secret/only metadata.ownerReferences[s].uid": "<uid of Service/s>"}, ""},
		{Facts{"Secret/only": nil}, "Secret/only exists, and should not"},
		{Facts{"Secret/only": Exists, "Secret/<namespace>-b/only": Exists}, "Secret/only is missing"},
	} {
		if got := s.differs(test.want); got != test.message {
			t.Errorf("%v gives %q, want %q, in %v", test.want, got, test.message, s)
		}
	}
}
