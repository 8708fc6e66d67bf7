package report

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func claimed(t *testing.T, dir string, notices io.Writer) *Output {
	t.Helper()
	output, err := NewOutput(dir)
	must(t, err)
	must(t, output.Claim(notices))
	t.Cleanup(output.Release)
	return output
}

func TestCommandsAtOnceDoNotShareAFolder(t *testing.T) {
	var notices strings.Builder
	dir := t.TempDir()
	first, second, third := claimed(t, dir, &notices), claimed(t, dir, &notices), claimed(t, dir, &notices)
	for i, output := range []*Output{first, second, third} {
		must(t, output.SaveReport(Report{Runs: i}))
	}
	for i, name := range []string{"", "alongside-1", "alongside-2"} {
		if r, err := Read(filepath.Join(dir, name)); err != nil || r.Runs != i || !strings.Contains(notices.String(), name) {
			t.Errorf("%q has %+v and %v, after %q", name, r, err, &notices)
		}
	}
	first.Release()
	if next := claimed(t, dir, io.Discard); next.Dir() != dir {
		t.Errorf("a free folder was passed over for %s", next.Dir())
	}
}

func TestASearchsReportOutlivesLaterRuns(t *testing.T) {
	s, dir := source(t), t.TempDir()
	command := func(text string, hunt *Hunt) {
		output := claimed(t, dir, io.Discard)
		defer output.Release()
		result, err := output.SaveRun(NewRun(failure(s, output.RunDir(1, s), text, 1), ""))
		must(t, err)
		must(t, output.SaveReport(Report{Results: []Result{result}, Hunt: hunt}))
	}
	command("hunted", &Hunt{})
	page, err := os.ReadFile(filepath.Join(dir, pageFile))
	must(t, err)
	command("run", nil)
	command("run again", nil)

	kept, err := Read(filepath.Join(dir, lastSearchDir))
	must(t, err)
	run, err := kept.Results[0].Open()
	must(t, err)
	if got := run.Logs[0].Text; got != "ERROR hunted" {
		t.Errorf("the hunt's run has logged %q", got)
	}
	if contents(t, filepath.Join(dir, lastSearchDir))[pageFile] != string(page) {
		t.Error("the hunt's page has changed")
	}
	if runs, err := os.ReadDir(filepath.Join(dir, "runs")); err != nil || len(runs) != 2 {
		t.Errorf("the runs are %v, with %v", runs, err)
	}
}
