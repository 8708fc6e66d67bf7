package oracle

import (
	"testing"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

func TestTheTimeThatASuspectIsOwed(t *testing.T) {
	const minute = time.Minute
	for name, c := range map[string]struct {
		scenario                         string
		lastEdit, lastRequest, end, want time.Duration
	}{
		"it went silent":                {end: 16 * minute, want: time.Hour},
		"it polled to the end":          {lastRequest: 15 * minute, end: 16 * minute},
		"its wait was cut short":        {lastRequest: 5 * minute, end: 5 * minute, want: 15 * minute},
		"its second wait was cut short": {lastEdit: 16 * minute, lastRequest: 20 * minute, end: 20 * minute, want: 15 * minute},
		"an assert has no limit":        {scenario: "steps: [{assert: 1 < 2}]", end: 16 * minute, want: time.Hour},
		"an assert has a limit":         {scenario: "steps: [{assert: {expr: 1 < 2, within: 5s}}]", end: 16 * minute},
		"an await has a limit":          {scenario: "steps: [{await: {verb: get, within: 5s}}]", end: 16 * minute},
		"the user set the patience":     {scenario: "patience: 1m", end: 16 * minute},
	} {
		h := &history.History{End: c.end, Entries: []history.Entry{
			{At: c.lastEdit, Request: &history.Request{Actor: history.User, Verb: "patch", Resource: "apps"}},
			{At: c.lastRequest, Request: &history.Request{Actor: history.Controller, Verb: "get", Resource: "pods"}},
		}}
		if got := TimeOwed(load(t, c.scenario), h); got != scenario.Duration(c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
