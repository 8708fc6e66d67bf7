package outside

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/net/websocket"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/backend/egress"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

const node = "192.0.2.1:10250"

func withRules(t *testing.T) *rig {
	return inCluster(t, scenario.Fake{
		Name: "shell", Pods: scenario.PodsNamed("db-*"),
		Exec: []scenario.Rule{
			{Name: "replica", Command: "role", Pod: "db-1", Output: scenario.Output{Stdout: "replica"}},
			{Name: "promoted", Command: "role", After: "promote", Output: scenario.Output{Stdout: "primary"}},
			{Name: "role", Command: "role", Output: scenario.Output{Stderr: "none", Exit: 2}},
			{Name: "promote", Command: "promote [*]"},
		},
		Logs: []scenario.Rule{{Name: "boot", Container: "main", Output: scenario.Output{Stdout: "a\nb\n"}}},
	})
}

// exec speaks the WebSocket protocol that Python's client does, which the API server does not translate.
func (r *rig) exec(pod, command string) (all string) {
	config := must(websocket.NewConfig("ws://node/exec/ns/"+pod+"/main?output=1&error=1&command="+strings.ReplaceAll(command, " ", "&command="), "http://node"))
	config.Protocol = []string{"v4.channel.k8s.io"}
	conn := must(websocket.NewClient(config, must(r.Dial(r.Context(), node))))
	for frame := []byte{}; websocket.Message.Receive(conn, &frame) == nil; {
		all += string(frame[1:])
	}
	return all
}

func TestTheFirstRuleThatFitsAnswersAnExec(t *testing.T) {
	r := withRules(t)
	for _, test := range []struct {
		pod, command, want string
		changes            bool
	}{
		{"db-0", "role", `none{"status":"Failure"`, false},
		{"db-1", "role", `replica{"status":"Success"`, false},
		{"db-0", "promote x", "no fake answers", false},
		{"db-0", "promote [x]", `{"status":"Success"`, true},
		{"db-0", "promote [x]", `{"status":"Success"`, false},
		{"db-0", "role", "primary", false},
		{"other", "role", "no fake answers", false},
	} {
		if got := r.exec(test.pod, test.command); !strings.Contains(got, test.want) || r.last().Answer.Changed != test.changes {
			t.Errorf("%+v: got %s and %+v", test, got, r.last().Answer)
		}
	}
}

func TestFaultsOnAnExec(t *testing.T) {
	for name, test := range map[string]struct {
		fault   scenario.Fault
		want    string
		applied bool
	}{
		"reject":       {scenario.Fault{Do: scenario.Reject}, "struck this call", false},
		"reset":        {scenario.Fault{Do: scenario.Reject, Reset: true}, "was lost", false},
		"lose-reply":   {scenario.Fault{Do: scenario.LoseReply}, "struck this call", true},
		"respond text": {scenario.Fault{Do: scenario.Respond, Body: "{oops"}, `{oops{"status":"Success"`, false},
		"respond exit": {scenario.Fault{Do: scenario.Respond, Body: map[string]any{"exit": 7}}, `"message":"7"`, false},
	} {
		r := withRules(t)
		test.fault.Match = scenario.Match{Fake: "shell", Op: "promote", Name: "db-0"}
		r.Engine.Inject(&test.fault)
		if got := r.exec("db-0", "promote [x]"); !strings.Contains(got, test.want) || r.last().Answer.Changed != test.applied {
			t.Errorf("%s: got %s and %+v", name, got, r.last().Answer)
		}
	}
}

func (r *rig) nodeClient() *http.Client {
	return &http.Client{Transport: &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return r.Dial(ctx, node) }}}
}

func TestWhatTheNodeAnswers(t *testing.T) {
	r := withRules(t)
	for path, want := range map[string]string{
		"containerLogs/ns/db-0/main":             "a\nb\n",
		"containerLogs/ns/db-0/main?tailLines=1": "b\n",
		"containerLogs/ns/db-0/late":             `container "late" in pod "db-0" is waiting to start`,
		"containerLogs/ns/other/main":            noFake.Error(),
		"exec/ns/db-0/late":                      "container not found",
		"exec/ns/gone/main":                      `pod "gone" does not exist`,
		"attach/ns/db-0/main":                    egress.ErrBlocked.Error(),
	} {
		if got := get(r.nodeClient(), "http://node/"+path); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
}

func TestAFollowedLogEndsWithItsContainer(t *testing.T) {
	r := withRules(t)
	response, err := r.nodeClient().Get("http://node/containerLogs/ns/db-0/main?follow=true")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.ContentLength != -1 {
		t.Errorf("the log ended at once, after %d bytes", response.ContentLength)
	}
	r.cluster.Lock()
	r.cluster.pods = nil
	r.cluster.Unlock()
	pod := &unstructured.Unstructured{}
	pod.SetName("db-0")
	r.Options.Log.Add(history.Entry{Revision: &history.Revision{Object: pod, Deleted: true}})
	if got := string(must(io.ReadAll(response.Body))); got != "a\nb\n" {
		t.Errorf("got %q", got)
	}
}
