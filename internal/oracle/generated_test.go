package oracle

import (
	"net/http"
	"testing"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/state"
	"github.com/unsettle-k8s/unsettle/internal/values"
)

func TestAControllerThatComesTooLateForAJobsPod(t *testing.T) {
	s := load(t, "")
	ran := func(name, phase string) history.Entry {
		return by(history.Kubelet, stored("apiVersion: v1, kind: Pod, metadata: {namespace: run, name: "+name+", uid: uid-"+name+"}, status: {phase: "+phase+"}"))
	}
	call := func(name string, protocol history.Protocol) history.Entry {
		return history.Entry{Request: &history.Request{Actor: history.Controller, Fake: "app", Pod: "run/" + name, Protocol: protocol, Answer: &accepted}}
	}
	run := func(entries ...history.Entry) *history.History {
		return timeline{action}.then(entries...).history(s, history.Quiet)
	}
	one, two := ran("one", "Succeeded"), ran("two", "Succeeded")
	evidence := &Evidence{Runs: map[string]*history.History{Healthy: run(call("one", history.HTTP), call("two", history.Exec), one, two)}}
	for name, c := range map[string]struct {
		run  *history.History
		want bool
	}{
		"it reached both":        {run(call("one", history.HTTP), call("two", history.HTTP), one, two), false},
		"it reached one":         {run(call("one", history.HTTP), one, two), true},
		"it read only a log":     {run(call("one", history.HTTP), call("two", history.Logs), one, two), true},
		"it never made the rest": {run(one), false},
		"one is still waiting":   {run(one, ran("two", "Running")), false},
	} {
		if got := (review{newJudge(c.run, s, evidence)}).cameTooLate() != ""; got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestAControllerThatSaysWhyItHoldsOn(t *testing.T) {
	s := load(t, "")
	saying := func(message string) *history.History {
		held := stored("apiVersion: example.com/v1, kind: App, metadata: {name: a, uid: uid-a}, status: {message: " + message + "}")
		return timeline{action}.then(by(history.User, held)).history(s, history.Quiet)
	}
	evidence := &Evidence{Generated: &Generated{HindersDeletion: true}, Runs: map[string]*history.History{Healthy: saying("No problems")}}
	for message, want := range map[string]bool{"No broker offers the class": true, "Cannot reach it": true, "Deleting": false, "No problems": false} {
		excuse := review{newJudge(saying(message), s, evidence)}.restsOnGuess(Violation{Invariant: "deletion-completes"})
		if (excuse != "") != want {
			t.Errorf("%s: the excuse is %q", message, excuse)
		}
	}
}

func TestAChangedInputExcusesOnlyAWriteThatIsInvalid(t *testing.T) {
	s := load(t, "")
	evidence := &Evidence{Generated: &Generated{Edits: []values.Edit{{Path: values.Path{"spec", "ratio"}, Value: int64(2)}}}}
	for code, want := range map[int]bool{http.StatusUnprocessableEntity: true, http.StatusConflict: false} {
		h := timeline{action, sent("update services a", history.Answer{Code: code})}.history(s, history.Quiet)
		excuse := review{newJudge(h, s, evidence)}.restsOnGuess(Violation{Invariant: "no-stuck-write"})
		if (excuse != "") != want {
			t.Errorf("%d: the excuse is %q", code, excuse)
		}
	}
}

func TestNoTimerTakesBackACreate(t *testing.T) {
	for have, want := range map[int64]bool{0: true, 2: false} {
		v := Violation{Invariant: State, Differences: []state.Difference{{Key: "Job/a " + state.TimesCreated, Have: have, Want: int64(1)}}}
		if got := v.NeverCame(); got != want {
			t.Errorf("created %d times of 1: got %v", have, got)
		}
	}
}

func TestOnlyANewUnansweredCallExcusesWhatNeverCame(t *testing.T) {
	s := load(t, "")
	calling := func(paths ...string) *history.History {
		calls := timeline{action}
		for _, path := range paths {
			call := &history.Request{Actor: history.Controller, Unanswered: true, Protocol: history.HTTP, Host: "db", Method: "GET", Path: path, Answer: &history.Answer{}}
			calls = calls.then(history.Entry{Request: call})
		}
		return calls.history(s, history.Quiet)
	}
	evidence := &Evidence{Runs: map[string]*history.History{Healthy: calling("/run-1/health")}}
	for name, c := range map[string]struct {
		run  *history.History
		at   time.Duration
		want bool
	}{
		"the usual call":      {calling("/run-2/health"), 0, false},
		"a new one":           {calling("/run-2/health", "/drain"), 0, true},
		"harm that it did do": {calling("/drain"), time.Second, false},
	} {
		excuse := review{newJudge(c.run, s, evidence)}.lackedAnAnswer(Violation{Invariant: "follows-spec", At: c.at})
		if (excuse != "") != c.want {
			t.Errorf("%s: the excuse is %q", name, excuse)
		}
	}
}
