package browser

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/clock"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/report"
)

// A saver makes up reports, for the states that real runs would take long to reach.
type saver struct {
	t      *testing.T
	output *report.Output
	out    string
	runs   int
}

// saved returns the --out of a report.
func saved(t *testing.T, build func(*saver) report.Report) string {
	t.Helper()
	s := &saver{t: t, out: t.TempDir()}
	var err error
	s.output, err = report.NewOutput(s.out)
	must(t, err)
	r := build(s)
	r.Runs, r.Seconds = s.runs, 4.2*float64(s.runs)
	must(t, s.output.SaveReport(r))
	return s.out
}

// run saves a result with a run in which an hour is skipped, and later 90 seconds.
func (s *saver) run(result report.Result) report.Result {
	s.runs++
	result.Dir, result.Seconds = filepath.Join(s.out, "runs", fmt.Sprint(s.runs)), 4.2
	h := &history.History{
		FormatVersion: history.FormatVersion, End: time.Hour + 94200*time.Millisecond,
		Skips: clock.Skips{{At: 2 * time.Second, For: time.Hour}, {At: time.Hour + 4*time.Second, For: 90 * time.Second}},
	}
	write := func(at time.Duration, verb, resource string) history.Entry {
		return history.Entry{At: at, Request: &history.Request{
			Actor: history.Controller, Verb: verb, Resource: resource, Name: "shop", Answer: &history.Answer{Code: 200, Changed: true},
		}}
	}
	h.Entries = []history.Entry{
		{At: time.Second, Step: &history.Step{Text: "apply Site/shop", Acts: true}},
		write(1100*time.Millisecond, "create", "deployments"), write(1200*time.Millisecond, "create", "services"),
		{At: 1900 * time.Millisecond, Step: &history.Step{Text: "advance 1h", Acts: true}},
		write(time.Hour+2500*time.Millisecond, "update", "secrets"),
	}
	result, err := s.output.SaveRun(&report.Run{Result: result, History: h})
	must(s.t, err)
	return result
}

var stale = []report.Violation{{Invariant: "follows-spec", Message: `ConfigMap/shop data.greeting is still "Welcome"`}}

// hunt has a story of each outcome, and a field of each effect. Its objects have the given name.
func (s *saver) hunt(name string, finds bool) report.Report {
	subject := "Site/" + name
	h := &report.Hunt{Subjects: []string{subject}, Hunt: coverage.Hunt{Left: map[coverage.Family]int{coverage.Changes: 12, coverage.Faults: 40}}, Remarks: []string{"left out Site/broken"}}
	keep := func(result report.Result) string {
		h.Runs = append(h.Runs, s.run(result))
		return h.Runs[len(h.Runs)-1].Dir
	}
	story := func(family coverage.Family, did string, outcome coverage.Outcome, why string) string {
		dir := keep(report.Result{Scenario: "site", Verdict: oracle.Pass})
		h.Stories = append(h.Stories, coverage.Story{Name: subject + ": after " + did, Family: family, Outcome: outcome, Why: why, Run: dir})
		return dir
	}
	for path, effect := range map[string]coverage.Effect{"spec.greeting": coverage.HasEffect, "spec.tls.issuer.name": coverage.NoEffect, "spec.tls.enabled": coverage.Batched} {
		h.Fields = append(h.Fields, coverage.Field{Kind: "Site", Path: path, Effect: effect, Run: story(coverage.Inputs, "it is created with "+path, coverage.Passed, "")})
	}
	h.Fields = append(h.Fields,
		coverage.Field{Kind: "Site", Path: "spec.port", Effect: coverage.AllRefused, Why: "must be over 1024, for " + name},
		coverage.Field{Kind: "Site", Path: "spec.zone", Effect: coverage.Untried})
	story(coverage.Changes, "spec.image changes", coverage.Refused, "spec.image is immutable")
	story(coverage.World, "a twin is created", coverage.Undecided, "the twin never came to rest")
	story(coverage.Time, "an hour passes", coverage.Noted, "")
	h.Notes = []report.Finding{{Name: "site-idle", File: "notes/site-idle.yaml", Reproduced: 1, Replays: 1, Account: coverage.Account{
		Title: subject + ": after an hour passes, the controller rewrites its Secret", Check: "idle-changes-nothing", Perhaps: "an event says that it was rotated",
		Run: keep(report.Result{Scenario: "site-idle", Verdict: oracle.Pass}),
	}}}
	if !finds {
		return report.Report{Hunt: h, Results: []report.Result{{Scenario: "hunt", Verdict: oracle.Pass}}}
	}

	story(coverage.Changes, "spec.greeting changes", coverage.Suspect, "")
	f := report.Finding{Name: "site-follows-spec", File: "found/site-follows-spec.yaml", Reproduced: 3, Replays: 3, Account: coverage.Account{
		Title: subject + ": after spec.greeting changes, its ConfigMap keeps the old one", Check: "follows-spec",
		Did: []string{"apply " + subject, "settle", "patch " + subject}, Expected: "A changed object ends as a fresh one does.", Actual: stale[0].Message,
		Differences: []coverage.Difference{{Object: "ConfigMap/" + name, Field: "data.greeting", Expected: `"Hello again"`, Actual: `"Welcome"`}},
		Matters:     "Users do not get what they asked for.", Likely: &coverage.Blame{
			Places: []coverage.Place{{File: "site/children.go", Line: 66, EndLine: 68, Code: "if exists { // " + name}}, Evidence: "Only failing runs reach these lines.",
		},
	}}
	result := report.Result{Scenario: f.Name, Verdict: oracle.Violated, Violations: stale, Replay: "unsettle run " + f.File}
	result.Issue = f.Issue(&report.Run{Result: result}, report.Recipe{Scenario: "kind: Scenario", Replay: result.Replay})
	result = s.run(result)
	f.Run = result.Dir
	h.Findings = []report.Finding{f}
	return report.Report{Hunt: h, Results: []report.Result{result}}
}

// shards merges some of a hunt's three. Only the second has a finding.
func (s *saver) shards(numbers ...int) report.Report {
	var reports []report.Report
	for _, n := range numbers {
		r := s.hunt(fmt.Sprint("shop-", n), n == 2)
		r.Hunt.Shards = []string{fmt.Sprint(n, "/3")}
		reports = append(reports, r)
	}
	merged, err := report.Merge(reports)
	must(s.t, err)
	return merged
}
