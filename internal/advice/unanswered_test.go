package advice

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

func TestTheNoteOnUnansweredCalls(t *testing.T) {
	pod := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Pod", "metadata": map[string]any{
		"namespace": "run-1", "name": "web-5d4-x", "generateName": "web-5d4-", "labels": map[string]any{"pod-template-hash": "5d4"},
	}}}
	object := func(kind, name, generateName string, fields map[string]any) *unstructured.Unstructured {
		u := &unstructured.Unstructured{Object: fields}
		u.SetAPIVersion("v1")
		u.SetKind(kind)
		u.SetNamespace("run-1")
		u.SetName(name)
		u.SetGenerateName(generateName)
		return u
	}
	objects := []*unstructured.Unstructured{
		pod, object("Service", "lab-pn9w5", "lab-", map[string]any{"spec": map[string]any{"clusterIP": "10.0.0.9"}}),
		object("Pod", "lab-pn9w5-0", "lab-pn9w5-", map[string]any{"status": map[string]any{"podIP": "198.51.100.2"}}),
	}
	dial := func(host, pod string) []history.Request {
		return []history.Request{{Unanswered: true, Protocol: history.TCP, Host: host, Port: 80, Pod: pod}}
	}
	exec := func(fake string, command ...string) history.Request {
		return history.Request{Unanswered: true, Fake: fake, Protocol: history.Exec, Pod: "run-1/web-5d4-x", Command: command}
	}
	speak := func(spoke history.Spoke) []history.Request {
		silent := dial("198.51.100.2", "run-1/lab-pn9w5-0")[0]
		spoken := silent
		spoken.Spoke = spoke
		return []history.Request{silent, spoken}
	}
	lookup := history.Request{Unanswered: true, Protocol: history.DNS, Host: "db.run-1.svc"}
	for name, test := range map[string]struct {
		calls []history.Request
		want  string
	}{
		"a Deployment's pod":           {[]history.Request{exec("", "/bin/ls")}, "- name: web\n      pods: \"web-*\"\n      exec:\n        - {name: ls, command: \"/bin/ls\""},
		"text that YAML would misread": {[]history.Request{exec("", "echo", "${A}: \"run-1\"\n")}, `command: "echo $*A}: \"*\"\n"`},
		"a long command":               {[]history.Request{exec("", "login", strings.Repeat("x", 200))}, `command: "login*"`},
		"a name that is taken":         {[]history.Request{{Fake: "db", Op: "ls"}, exec("db", "ls", "-l")}, "add to the fake that you have\n      exec:\n        - {name: ls-2,"},
		"a name":                       {[]history.Request{lookup}, `hosts: ["db.*.svc"]`},
		"a pod of a generated owner":   {dial("198.51.100.2", "run-1/lab-pn9w5-0"), "- name: lab\n      pods: \"lab-*\"\n"},
		"a generated Service":          {dial("lab-pn9w5.run-1.svc", ""), `hosts: ["lab-*.*.svc"]`},
		"a Service that is gone":       {dial("10.0.0.9", ""), ""},
		"a pod that is gone":           {dial("198.51.100.2", ""), ""},
		"an outside address":           {dial("192.0.2.1", ""), `hosts: ["192.0.2.1"]`},
		"a method":                     {[]history.Request{{Unanswered: true, Fake: "db", Protocol: history.GRPC, Path: "/a.B/C"}}, `- {name: "a.B/C", reply: {}}`},
		"Redis":                        {speak(history.SpokeRedis), "\"lab-*\"\n      program: {command: [redis-server, --port, \"80\", --dir, $(HOME)], perPod: true}"},
		"PostgreSQL":                   {speak(history.SpokePostgres), "perPod: true}  # it spoke a PostgreSQL protocol"},
		"silence":                      {speak(""), "it connected and said nothing"},
		"a distrusted certificate":     {[]history.Request{{Unanswered: true, Fake: "db", Protocol: history.TLS}}, "did not trust the certificate of the fake db; "},
		"a name that came later":       {[]history.Request{lookup, {Fake: "db", Op: "get", Protocol: history.HTTP, Host: lookup.Host, Port: 80}}, ""},
	} {
		h := &history.History{Namespace: "run-1"}
		for _, object := range objects {
			h.Entries = append(h.Entries, history.Entry{Revision: &history.Revision{Object: object}})
		}
		for _, r := range test.calls {
			h.Entries = append(h.Entries, history.Entry{Request: &r})
		}
		if got := strings.Join(Unanswered(h), "\n"); !strings.Contains(got, test.want) || test.want == "" && got != "" {
			t.Errorf("%s: got\n%s", name, got)
		}
	}
}

func TestTheSameCallToTwoAddressesOfAFakeGetsOneRule(t *testing.T) {
	h := &history.History{}
	for _, host := range []string{"db-0", "db-1"} {
		call := &history.Request{Unanswered: true, Fake: "db", Protocol: history.HTTP, Host: host, Method: "GET", Path: "/status"}
		h.Entries = append(h.Entries, history.Entry{Request: call})
	}
	note := strings.Join(Unanswered(h), "\n")
	if rules := strings.Count(note, `path: "/status"`); rules != 1 {
		t.Errorf("%d rules in:\n%s", rules, note)
	}
}

func TestAFakeForPodsFitsThoseOfAnObjectWithAnotherName(t *testing.T) {
	pod := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Pod"}}
	pod.SetName("orders-0")
	pod.SetLabels(map[string]string{"app.kubernetes.io/name": "orders", "app.kubernetes.io/component": "queue"})
	input := &unstructured.Unstructured{Object: map[string]any{"kind": "Queue", "metadata": map[string]any{"name": "orders"}}}
	h := &history.History{Entries: []history.Entry{
		{Revision: &history.Revision{Object: input, Author: history.User}},
		{Revision: &history.Revision{Object: pod}},
		{Request: &history.Request{Unanswered: true, Protocol: history.Exec, Pod: "/orders-0", Command: []string{"ls"}}},
	}}
	if note := strings.Join(Unanswered(h), "\n"); !strings.Contains(note, `pods: "app.kubernetes.io/component=queue"`) {
		t.Error(note)
	}
}
