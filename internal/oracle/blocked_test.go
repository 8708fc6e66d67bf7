package oracle

import (
	"strings"
	"testing"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

func TestEachSortOfBlockedCallIsNotedOnce(t *testing.T) {
	call := func(subresource string, answer *history.Answer) history.Entry {
		return history.Entry{Request: &history.Request{Actor: history.Controller, Verb: "get", Resource: "pods", Subresource: subresource, Answer: answer}}
	}
	refused := &history.Answer{Code: 500, Blocked: true}
	notes := blocked(&history.History{Entries: []history.Entry{
		call("log", refused), call("log", refused), call("proxy", &history.Answer{Code: 500}), call("attach", nil), {}, call("exec", refused),
	}})
	if len(notes) != 2 || !strings.Contains(notes[0], "controller's get of pods/log") || !strings.Contains(notes[1], "pods/exec") {
		t.Errorf("got %q", notes)
	}
}
