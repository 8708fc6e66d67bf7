package hunt

import (
	"fmt"
	"strings"
	"testing"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

func TestUnansweredCallsAreRemarkedOnOnce(t *testing.T) {
	sources, err := load.Load([]string{"../../../e2e/testdata/depot/checks.yaml"}, load.Options{InProcess: []string{"depot"}})
	if err != nil {
		t.Fatal(err)
	}
	outside := history.Request{Unanswered: true, Protocol: history.DNS, Host: "api.example.com"}
	promotion := history.Request{Unanswered: true, Fake: "db", Protocol: history.HTTP, Method: "POST", Path: "/promote"}
	b := &books{}
	for i, test := range []struct {
		call    history.Request
		isPlain bool
		want    string
	}{
		{history.Request{Fake: "db", Op: "status"}, true, ""},
		{outside, false, ""},
		{outside, true, `hosts: ["api.example.com"]`},
		{promotion, false, `path: "/promote"`},
		{promotion, false, ""},
	} {
		b.remarks = nil
		b.noteUnanswered(&finished.Run{Source: sources[0], History: &history.History{Entries: []history.Entry{{Request: &test.call}}}}, test.isPlain)
		if got := strings.Join(b.remarks, "\n"); !strings.Contains(got, test.want) || strings.Contains(got, "half alive") != (test.want != "") {
			t.Errorf("run %d: got %q", i, got)
		}
	}
}

func TestSavedRunsDoNotGrowWithTheSamples(t *testing.T) {
	sources, err := load.Load([]string{"../../../e2e/testdata/depot/checks.yaml"}, load.Options{InProcess: []string{"depot"}})
	if err != nil {
		t.Fatal(err)
	}
	saved := 0
	b := newHunt(Options{Keep: func(*finished.Run) { saved++ }, Tried: func(coverage.Story) {}}, 1).books
	for i := range 3 * keptStories {
		restart := &task{kind: "a restart"}
		restart.Label, restart.Story.Ref.Kind = fmt.Sprint("Depot/d", i), "Depot"
		b.record(restart, &finished.Run{Source: sources[0], History: &history.History{}}, coverage.Passed)
	}
	if saved != keptStories {
		t.Errorf("saved %d runs, want %d", saved, keptStories)
	}
}
