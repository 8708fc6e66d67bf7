package fault

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

func TestALateReplyIsOfARequestThatWasApplied(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(scenario.Fault{Do: scenario.Delay, By: 2 * second, Times: scenario.All, OnReply: true})
		impatient, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if code := r.call(impatient, "a"); code != 0 || r.sent != 1 {
			t.Errorf("a caller that left got %d, and %d requests were sent", code, r.sent)
		}
		began := time.Now()
		if code := r.call(t.Context(), "a"); code != 200 || time.Since(began) != 2*time.Second {
			t.Errorf("got %d after %s", code, time.Since(began))
		}
	})
}

func TestARefusalIsReplacedAndKeepsItsBody(t *testing.T) {
	reply := newRig(scenario.Fault{Do: scenario.LoseReply, Code: 503, OnReply: true}).Handle(t.Context(), Call{
		Request: history.Request{Actor: history.Controller, Verb: "update", Resource: "pods"},
		Send: func() (*Reply, history.Answer) {
			return &Reply{Code: 409, Body: []byte("taken")}, history.Answer{Code: 409}
		},
		MakeUp: func(code int, _ *scenario.Fault) *Reply { return &Reply{Code: code} },
	})
	if reply.Code != 503 || string(reply.Body) != "taken" {
		t.Errorf("got %d %s", reply.Code, reply.Body)
	}
}
