package report

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"

	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
)

// savedSARIF saves a report twice, as the second must know the first for its own, and checks the file by the standard's schema.
func savedSARIF(t *testing.T, r Report) *sarif.Run {
	t.Helper()
	output := newOutput(t)
	must(t, output.SaveReport(r))
	must(t, output.SaveReport(r))
	log, err := sarif.Open(filepath.Join(output.Dir(), sarifFile))
	must(t, err)
	must(t, log.Validate())
	return log.Runs[0]
}

func failed(name, file string) Result {
	return Result{Scenario: name, File: file, Line: 7, Verdict: oracle.Violated, Violations: []Violation{{Invariant: "ready", Message: "not ready"}}}
}

func crashAt(line int) Finding {
	place := coverage.Place{File: "internal/my controller.go", Line: line, EndLine: line}
	return Finding{Name: "crash", Account: coverage.Account{
		Title: "Controller panics", Check: "no-crash", Cause: fmt.Sprint("no-crash: ", place), Expected: "No panic.", Actual: "{0} [a](b)",
		Sample: "config/samples/a.yaml", Likely: &coverage.Blame{Places: []coverage.Place{place}},
	}}
}

func TestSARIFHasAPlaceInTheRepositoryForEachFailure(t *testing.T) {
	root := t.TempDir()
	must(t, os.MkdirAll(filepath.Join(root, ".git"), 0o700))
	must(t, os.MkdirAll(filepath.Join(root, "op"), 0o700))
	t.Chdir(filepath.Join(root, "op"))
	known, unplaced := failed("known", "k.yaml"), crashAt(1)
	known.KnownFailure = &KnownFailure{}
	unplaced.Name, unplaced.Likely = "unplaced", nil
	run := savedSARIF(t, Report{
		Hunt: &Hunt{Findings: []Finding{crashAt(12), unplaced}},
		Results: []Result{
			failed("crash", ".unsettle/found/a.yaml"), failed("unplaced", ".unsettle/found/b.yaml"), known,
			failed("own", "scenarios/s.yaml"), failed("own", "scenarios/s.yaml"), failed("outside", "/elsewhere/o.yaml"), {Scenario: "fine", Verdict: oracle.Pass},
		},
	})
	var got []string
	fingerprints := map[string]bool{}
	for _, result := range run.Results {
		place := result.Locations[0].PhysicalLocation
		got = append(got, fmt.Sprint(*result.RuleID, " ", *place.ArtifactLocation.URI, ":", *place.Region.StartLine))
		fingerprints[result.PartialFingerprints["primaryLocationLineHash"]] = true
	}
	want := []string{"no-crash internal/my%20controller.go:12", "no-crash config/samples/a.yaml:1", "ready op/scenarios/s.yaml:7", "ready o.yaml:7"}
	if !slices.Equal(got, want) || len(fingerprints) != len(want) {
		t.Errorf("got %q, with the fingerprints %v", got, fingerprints)
	}
	if text := *run.Results[0].Message.Text; !strings.HasPrefix(text, "Controller panics.\n") || !strings.Contains(text, "{{0}} [a] (b)") {
		t.Errorf("the message is %q", text)
	}
	for _, rule := range run.Tool.Driver.Rules {
		if *rule.ShortDescription.Text == "" || *rule.FullDescription.Text == "" || *rule.Help.Text == "" {
			t.Errorf("%s lacks a text that GitHub requires", *rule.ID)
		}
	}
}

func TestAFingerprintOutlivesAnEdit(t *testing.T) {
	fingerprint := func(f Finding) string {
		run := savedSARIF(t, Report{Hunt: &Hunt{Findings: []Finding{f}}, Results: []Result{failed(f.Name, "a.yaml")}})
		return run.Results[0].PartialFingerprints["primaryLocationLineHash"]
	}
	other := crashAt(12)
	other.Cause = "no-crash: another"
	if fingerprint(crashAt(12)) != fingerprint(crashAt(40)) || fingerprint(crashAt(12)) == fingerprint(other) {
		t.Error("a fingerprint goes by the line, or not by the cause")
	}
}

func TestSARIFSaysWhetherTheCommandWasWhole(t *testing.T) {
	for _, r := range []Report{{}, {Interrupted: true}} {
		if run := savedSARIF(t, r); len(run.Results) > 0 || *run.Invocations[0].ExecutionSuccessful == r.Interrupted {
			t.Errorf("interrupted is %v, and the run has %+v", r.Interrupted, run.Invocations[0])
		}
	}
}
