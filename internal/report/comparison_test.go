package report

import (
	"strings"
	"testing"

	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
)

func TestTheSummaryOfAComparison(t *testing.T) {
	line := func(number int, reached bool) coverage.Line {
		return coverage.Line{File: "a.go", Number: number, Reached: reached}
	}
	old := Finding{Faults: "Web/a: after it is deleted"}
	old.Actual, old.Perhaps, old.Origin = "Role/a stays", "the base has it too", coverage.Old
	h := &Hunt{Notes: []Finding{old}, Hunt: coverage.Hunt{Comparison: &coverage.Comparison{
		Base: "v1", Stories: 40, Lines: []coverage.Line{line(3, true), line(10, false), line(11, false), line(40, false)},
		Changes: []coverage.Change{
			{Object: "Deployment/a", Field: "metadata.labels.tier", To: `"@all"`, Every: true},
			{Object: "Service/a", Field: "metadata.labels.tier", To: `"@all"`, Every: true},
			{Object: "Service/a", Field: "spec.ports[web].port", From: "8080", To: "8443", When: "with spec.metrics: true"},
			{Object: "Role/a", From: "exists"},
		},
	}}}
	text := Report{Hunt: h}.Markdown()
	for _, want := range []string{
		"## unsettle: nothing new breaks, against `v1`",
		"- every Deployment and Service gains the label tier: `\"@all\"`\n",
		"- with `spec.metrics`: true, `Service/a` changes `spec.ports[web].port` from 8080 to 8443\n",
		"- `Role/a` is no longer there\n",
		"**Already there:**\n- `Role/a` stays, after it is deleted\n",
		"1 of 4 were reached. No story reached `a.go:10-11`, `a.go:40`.",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("want %q in:\n%s", want, text)
		}
	}
	if h.Comparison.Changes = nil; !strings.Contains(h.String(), "Nothing differs in 40 stories.") {
		t.Errorf("got:\n%s", h)
	}
	if text := (Report{Hunt: h, Interrupted: true}).Markdown(); !strings.Contains(text, "no verdict") {
		t.Errorf("after an interrupt, got:\n%s", text)
	}
}

func TestTheSentenceOnTheUpgrade(t *testing.T) {
	for want, outcomes := range map[string][]coverage.Outcome{
		"None was tried.": {coverage.Undecided},
		"It was tried in 1 story, and none passed.":              {coverage.Suspect},
		"It does no harm and replaces no pod in 1 of 2 stories.": {coverage.Suspect, coverage.Passed},
		"It does no harm and replaces no pod in 1 story.":        {coverage.Passed},
	} {
		var h Hunt
		for _, outcome := range outcomes {
			h.Stories = append(h.Stories, coverage.Story{Family: coverage.Upgrades, Outcome: outcome})
		}
		if got := h.upgradeSentence(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
