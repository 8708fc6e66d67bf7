package convert

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

const runNamespace = "unsettle-x7k2pq4m"

var catalog = kinds.Catalog{
	{Version: "v1", Name: "Namespace", Resource: "namespaces"},
	{Version: "v1", Name: "ConfigMap", Resource: "configmaps", Namespaced: true},
	{Version: "v1", Name: "Secret", Resource: "secrets", Namespaced: true},
	{Version: "v1", Name: "Pod", Resource: "pods", Namespaced: true},
	{Group: "batch", Version: "v1", Name: "Job", Resource: "jobs", Namespaced: true},
	{Group: "example.com", Version: "v1", Name: "App", Resource: "apps", Namespaced: true},
	{Group: "example.com", Version: "v1", Name: "Class", Resource: "classes"},
}

// A script makes up a session. It names an object as Kind/name in the present namespace, and writes fields in YAML.
type script struct {
	Session
	namespace string
	now       time.Duration
	version   uint64
	objects   map[history.ObjectID]*unstructured.Unstructured
}

func newScript() *script {
	return &script{namespace: runNamespace, objects: map[history.ObjectID]*unstructured.Unstructured{}, Session: Session{
		History: &history.History{Namespace: runNamespace, Kinds: catalog}, Program: "suite", Deadline: 30 * time.Second,
		Vars: map[string]string{"FAKE_api": "http://127.0.0.1:4000"},
	}}
}

func parse(text string) (value any) {
	converted, err := yaml.YAMLToJSON([]byte(text))
	if err != nil || utiljson.Unmarshal(converted, &value) != nil {
		panic(text)
	}
	return value
}

func compact(value any) string {
	text, _ := json.Marshal(value)
	return strings.NewReplacer(`":`, ": ", `"`, "", ",", ", ").Replace(string(text))
}

func (s *script) in(namespace string) *script {
	s.namespace = namespace
	return s
}

func (s *script) sleep(d time.Duration) { s.now += d }

func (s *script) add(e history.Entry) {
	s.now += time.Millisecond
	e.At = s.now
	s.History.Entries = append(s.History.Entries, e)
}

func (s *script) find(label string) (kinds.Kind, history.ObjectID) {
	name, object, _ := strings.Cut(label, "/")
	kind, _ := catalog.Find(name)
	id := history.ObjectID{GroupKind: kind.GroupKind(), NamespacedName: types.NamespacedName{Name: object}}
	if kind.Namespaced {
		id.Namespace = s.namespace
	}
	return kind, id
}

// store merges fields into an object, which it makes if need be.
func (s *script) store(author history.Actor, label, fields string) {
	kind, id := s.find(label)
	s.version++
	object := s.objects[id]
	if object == nil {
		object = &unstructured.Unstructured{}
		object.SetGroupVersionKind(kind.GroupKind().WithVersion(kind.Version))
		object.SetName(id.Name)
		object.SetNamespace(id.Namespace)
		object.SetUID(types.UID(fmt.Sprint("uid-", s.version)))
	}
	was, _ := json.Marshal(object.Object)
	patch, _ := json.Marshal(parse(fields))
	merged, _ := jsonpatch.MergePatch(was, patch)
	object = &unstructured.Unstructured{Object: parse(string(merged)).(map[string]any)}
	object.SetResourceVersion(strconv.FormatUint(s.version, 10))
	s.objects[id] = object
	s.add(history.Entry{Revision: &history.Revision{Object: object, Author: author}})
}

func (s *script) controller(label, fields string) { s.store(history.Controller, label, fields) }

func (s *script) goes(label string) {
	_, id := s.find(label)
	object := s.objects[id].DeepCopy()
	s.version++
	object.SetResourceVersion(strconv.FormatUint(s.version, 10))
	delete(s.objects, id)
	s.add(history.Entry{Revision: &history.Revision{Object: object, Deleted: true}})
}

// send takes a verb such as "patch" or "patch status".
func (s *script) send(verb, label, body string, code int) *history.Request {
	kind, id := s.find(label)
	verb, subresource, _ := strings.Cut(verb, " ")
	r := &history.Request{
		Actor: history.User, Verb: verb, Subresource: subresource, Group: kind.Group, Resource: kind.Resource,
		Namespace: id.Namespace, Name: id.Name, Object: parse(body), Answer: &history.Answer{Code: code},
	}
	s.add(history.Entry{Request: r})
	return r
}

// write is a request whose effect is to store some fields.
func (s *script) write(verb, label, body, stored string) *history.Request {
	r := s.send(verb, label, body, http.StatusOK)
	s.store(history.User, label, stored)
	r.Answer.Changed, r.Answer.Version = true, s.version
	return r
}

func (s *script) create(label, fields string) *history.Request {
	return s.write("create", label, fields, fields)
}

func (s *script) patch(label, fields string) { s.write("patch", label, fields, fields) }

func (s *script) delete(label string) {
	s.send("delete", label, "{propagationPolicy: Background}", http.StatusOK).Answer.Changed = true
	s.goes(label)
}

func (s *script) begin(namespace string) { s.in(namespace).create("Namespace/"+namespace, "{}") }

func (s *script) call(verb, label string) *Call {
	kind, id := s.find(label)
	verb, subresource, _ := strings.Cut(verb, " ")
	s.now += time.Millisecond
	s.Calls = append(s.Calls, Call{From: s.now, Until: s.now, Verb: verb, Subresource: subresource, Resource: kind.GroupResource(), Namespace: id.Namespace, Name: id.Name})
	return &s.Calls[len(s.Calls)-1]
}

// drafts has a line for each name, comment and step.
func (s *script) drafts() string {
	s.History.End = s.now + time.Second
	var lines []string
	for _, draft := range Scenarios(s.Session) {
		lines = append(lines, "== "+draft.Name)
		for _, comment := range draft.Scenario.Comment {
			lines = append(lines, "# "+comment)
		}
		if deadline := draft.Scenario.Deadline; deadline > 0 {
			lines = append(lines, fmt.Sprint("deadline ", time.Duration(deadline)))
		}
		for name, value := range draft.Scenario.Vars {
			lines = append(lines, "var "+name+"="+*value)
		}
		for _, step := range draft.Scenario.Steps {
			if step.Comment != "" {
				lines = append(lines, "# "+step.Comment)
			}
			lines = append(lines, strings.Join(strings.Fields(show(step)), " "))
		}
	}
	return strings.Join(lines, "\n")
}

func show(step scenario.Step) (text string) {
	object := func(objects *scenario.Objects) string {
		o := (*objects)[0].DeepCopy()
		label := history.Label(o) + " " + o.GetNamespace()
		for _, path := range [][]string{{"apiVersion"}, {"kind"}, {"metadata", "name"}, {"metadata", "namespace"}} {
			remove(o.Object, path...)
		}
		return label + " " + strings.TrimPrefix(compact(o.Object), "{}")
	}
	switch {
	case step.Apply != nil:
		text = "apply " + object(step.Apply)
	case step.Patch != nil:
		text = fmt.Sprintln("patch", step.Patch.Ref, step.Patch.Namespace, step.Patch.Subresource, compact(step.Patch.Merge))
	case step.Assert != nil && step.Assert.Resource != nil:
		text = "assert " + object(step.Assert.Resource)
	default:
		text = step.String()
	}
	if step.Refused != nil {
		text += fmt.Sprint(" refused ", step.Refused.Code)
	}
	return text
}

type cases map[string]struct {
	session func(*script)
	want    string
}

func (all cases) run(t *testing.T) {
	for name, test := range all {
		t.Run(name, func(t *testing.T) {
			s := newScript()
			test.session(s)
			before, _ := json.Marshal(s.History.Entries)
			if got, want := s.drafts(), strings.TrimSpace(strings.ReplaceAll(test.want, "\t", "")); got != want {
				t.Errorf("got:\n%s\nwant:\n%s", got, want)
			}
			if after, _ := json.Marshal(s.History.Entries); string(after) != string(before) {
				t.Error("the history was changed")
			}
		})
	}
}
