package report

import (
	"strings"
	"testing"

	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
)

func TestAHuntIsLabelledPassedOnlyIfItIsWhole(t *testing.T) {
	own := func(verdict oracle.Verdict) Result { return Result{Scenario: "hunt", Verdict: verdict} }
	known := Finding{Account: coverage.Account{Known: "https://bugs.example/1"}}
	for _, test := range []struct {
		report Report
		want   string
	}{
		{Report{Hunt: &Hunt{}, Results: []Result{own(oracle.Pass)}}, "PASS"},
		{Report{Hunt: &Hunt{Findings: []Finding{known}}}, "PASS"},
		{Report{Hunt: &Hunt{Findings: []Finding{known, {}}}, Interrupted: true}, "FAIL"},
		{Report{Hunt: &Hunt{}, Interrupted: true}, "INCONCLUSIVE"},
		{Report{Hunt: &Hunt{Shards: []string{"1/2"}}, Results: []Result{own(oracle.Pass)}}, "INCONCLUSIVE"},
		{Report{Hunt: &Hunt{}, Results: []Result{own(oracle.Pass), own(oracle.Inconclusive), own(oracle.Error)}}, "ERROR"},
		// `unsettle report --invariants` can fail a known finding's run.
		{Report{Hunt: &Hunt{Findings: []Finding{known}}, Results: []Result{{Scenario: "s", Verdict: oracle.Violated}}}, "FAIL"},
	} {
		if got := test.report.pageHunt(nil).Label; got != test.want {
			t.Errorf("got %s, want %s, for %+v", got, test.want, test.report)
		}
	}
}

func TestADismissedStoryIsNotShownAsAFailure(t *testing.T) {
	s, output := source(t), newOutput(t)
	quick, err := output.SaveRun(NewRun(failure(s, output.RunDir(1, s), "too slow", 1), ""))
	must(t, err)
	must(t, output.SaveReport(Report{Hunt: &Hunt{
		Runs: []Result{quick}, Hunt: coverage.Hunt{Stories: []coverage.Story{{Name: "a twin", Family: coverage.World, Outcome: coverage.Passed, Run: quick.Dir}}},
	}}))
	for _, want := range []string{`<a href="#run-0">a twin</a>`, `PASS</span> a twin`, "The hunt dismissed this"} {
		if !strings.Contains(contents(t, output.dir)[pageFile], want) {
			t.Errorf("the page lacks %s", want)
		}
	}
}
