package report

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
)

func TestAMarkOnKindReplacesTheLast(t *testing.T) {
	dir := t.TempDir()
	finding := Finding{Name: "lost", File: filepath.Join(dir, "found", "lost.yaml"), Reproduced: 3, Replays: 3}
	output, err := NewOutput(dir)
	if err == nil {
		err = output.SaveReport(Report{Results: []Result{{Scenario: "lost", Verdict: oracle.Violated, Issue: "# Lost\n"}}, Hunt: &Hunt{Findings: []Finding{finding}}})
	}
	for _, result := range []coverage.Sighting{coverage.NotSeen, coverage.Seen} {
		if err == nil {
			err = MarkOnKind(dir, finding.File, coverage.OnKind{Result: result})
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	for file, want := range map[string]string{"found/lost.md": "Seen on kind.", markdownFile: "Seen on kind.", pageFile: "3 of 3; seen on kind"} {
		if text, _ := os.ReadFile(filepath.Join(dir, file)); !strings.Contains(string(text), want) || strings.Contains(string(text), "ot seen on kind") {
			t.Errorf("%s lacks %q, or keeps the earlier mark", file, want)
		}
	}
}
