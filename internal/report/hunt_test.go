package report

import (
	"strings"
	"testing"

	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
)

func TestAHeadlineSaysHowMuchWasCovered(t *testing.T) {
	two := []coverage.Story{{Outcome: coverage.Passed}, {Outcome: coverage.Suspect}, {Outcome: coverage.Refused}}
	for want, h := range map[string]*Hunt{
		"0 findings, after 2 stories":                      {Hunt: coverage.Hunt{Stories: two}},
		"0 findings, after only 0 of 1 story":              {Hunt: coverage.Hunt{Stories: []coverage.Story{{Outcome: coverage.Unfired}}}},
		"1 finding, 1 note, after only 2 of 201 stories":   {Findings: []Finding{{}}, Notes: []Finding{{}}, Hunt: coverage.Hunt{Stories: two, Left: map[coverage.Family]int{coverage.Time: 199}}},
		"0 findings, after 2 stories in shard 1/2":         {Shards: []string{"1/2"}, Hunt: coverage.Hunt{Stories: two}},
		"0 findings, after 2 stories, from 1 of 2 samples": {Hunt: coverage.Hunt{Stories: two, Samples: []coverage.Sample{{Hunted: true}, {}}}},
	} {
		if !strings.HasPrefix(h.String(), "HUNTED "+want+"\n") || !strings.Contains(Report{Hunt: h}.Markdown(), "## unsettle: "+want+"\n") {
			t.Errorf("got %q, want the console and the summary to begin with %q", h.Headline(), want)
		}
	}
}
