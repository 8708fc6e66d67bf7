package campaign

import (
	"slices"
	"strings"
	"testing"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/report"
)

func TestARunCitesOnlyTheFileThatIsSaved(t *testing.T) {
	for saved, want := range map[string][]string{
		"":             {"step 1", "step 2", "step 2", "it broke (step 2)"},
		"notes/a.yaml": {"step 1", "step 2", "step 2", "it broke (step 2)"},
		"found/a.yaml": {"step 1", "found/a.yaml:12", "found/a.yaml:12", "it broke (found/a.yaml:12)"},
	} {
		run := &report.Run{
			Result: report.Result{File: saved, Verdict: oracle.Violated, Violations: []report.Violation{{Message: "it broke (found/a.yaml:12)"}}},
			History: &history.History{Entries: []history.Entry{
				{Step: &history.Step{Where: "found/earlier.yaml:1", Text: "apply"}},
				{Step: &history.Step{Where: "found/a.yaml:12", Text: "assert"}},
				{Step: &history.Step{Where: "found/a.yaml:12", Text: "assert", Broken: "it broke"}},
			}},
		}
		citeSteps(run)
		got := append(lists.Map(run.History.Entries, func(e history.Entry) string { return e.Step.Where }), run.Violations[0].Message)
		if !slices.Equal(got, want) || !strings.Contains(run.Story, want[3]) {
			t.Errorf("with %q saved, got %q and the story %q, want %q", saved, got, run.Story, want)
		}
	}
}
