package report

import (
	"strings"
	"testing"

	"github.com/unsettle-k8s/unsettle/internal/finished"
)

func TestASkipThatTheMachineForces(t *testing.T) {
	const counted = "1 skipped for lack of user namespaces or of a movable clock"
	for name, test := range map[string]struct {
		ci              string
		forced, allowed bool
		tally           string
	}{
		"at a desk":      {forced: true, tally: counted},
		"CI is off":      {ci: "false", forced: true, tally: counted},
		"in CI":          {ci: "true", forced: true, tally: "1 inconclusive"},
		"in a named CI":  {ci: "woodpecker", forced: true, tally: "1 inconclusive"},
		"allowed in CI":  {ci: "true", forced: true, allowed: true, tally: counted},
		"a choice in CI": {ci: "true", tally: "1 skipped"},
	} {
		t.Setenv("CI", test.ci)
		t.Setenv("GITHUB_ACTIONS", "")
		run := NewRun(&finished.Run{Source: source(t), Skip: "why", Forced: test.forced}, "")
		run.DoubtSkip(test.allowed)
		if got := (Report{Results: []Result{run.Result}}).Tally(); got != "0 passed, 0 failed, "+test.tally {
			t.Errorf("%s: got %s", name, got)
		}
		if run.FailsBuild() != strings.Contains(run.Story, "--allow-skips") {
			t.Errorf("%s: got %s", name, run.Story)
		}
	}
}
