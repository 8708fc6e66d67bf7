package oracle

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
	exec := func(fake string, command ...string) history.Request {
		return history.Request{Unanswered: true, Fake: fake, Protocol: history.Exec, Pod: "run-1/web-5d4-x", Command: command}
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
		"a method":                     {[]history.Request{{Unanswered: true, Fake: "db", Protocol: history.GRPC, Path: "/a.B/C"}}, `- {name: "a.B/C", reply: {}}`},
		"a distrusted certificate":     {[]history.Request{{Unanswered: true, Fake: "db", Protocol: history.TLS}}, "did not trust the certificate of the fake db; "},
		"a name that came later":       {[]history.Request{lookup, {Fake: "db", Op: "get", Protocol: history.HTTP, Host: lookup.Host, Port: 80}}, ""},
	} {
		h := &history.History{Namespace: "run-1", Entries: []history.Entry{{Revision: &history.Revision{Object: pod}}}}
		for _, r := range test.calls {
			h.Entries = append(h.Entries, history.Entry{Request: &r})
		}
		if got := strings.Join(unanswered(h), "\n"); !strings.Contains(got, test.want) || test.want == "" && got != "" {
			t.Errorf("%s: got\n%s", name, got)
		}
	}
}
