package search

import (
	"testing"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

func TestTheTimeThatASuspectIsOwed(t *testing.T) {
	for name, c := range map[string]struct{ lastRequest, end, want time.Duration }{
		"it went silent":         {time.Second, 16 * time.Minute, time.Hour},
		"it polled to the end":   {15 * time.Minute, 16 * time.Minute, 0},
		"its wait was cut short": {5 * time.Minute, 5 * time.Minute, 15 * time.Minute},
	} {
		request := history.Entry{At: c.lastRequest, Request: &history.Request{Actor: history.Controller, Verb: "get", Resource: "pods"}}
		if got := timeOwed(&history.History{End: c.end, Entries: []history.Entry{request}}); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestAUsersOwnLimitGetsNoMoreTime(t *testing.T) {
	for step, want := range map[string]bool{"assert: 1 < 2": false, "assert: {expr: 1 < 2, within: 5s}": true, "assert: 1 < 2\npatience: 1m": true} {
		if got := setsItsOwnLimit(sourceOf(t, []string{step}).Sample); got != want {
			t.Errorf("%q: got %v", step, got)
		}
	}
}
