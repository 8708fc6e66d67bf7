package e2e

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/unsettle-k8s/unsettle/controllers/notebook"
	"github.com/unsettle-k8s/unsettle/controllers/serviceinstance"
	"github.com/unsettle-k8s/unsettle/controllers/workspace"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/report"
)

func reportOf(b *testing.B, args ...string) report.Report {
	b.Helper()
	return measured(b, present, b.TempDir(), args...).Report
}

// BenchmarkHunt gives the time to the first finding for each defect and habit, from samples alone.
func BenchmarkHunt(b *testing.B) {
	for _, subject := range []struct {
		variable      string
		bugs, samples []string
	}{
		{"DEFECT", notebook.Defects, []string{"scenarios/notebook/notebook.yaml"}},
		{"DEFECT", workspace.Defects, []string{"scenarios/workspace/kind.yaml", "scenarios/workspace/workspace.yaml"}},
		{"DEFECT", serviceinstance.Defects, []string{"scenarios/serviceinstance/broker.yaml", "scenarios/serviceinstance/instance.yaml"}},
		{"HABITS", append(habits, "trusts-its-cache"), []string{site + "sample.yaml"}},
		{"HABITS", dayTwoHabits, []string{depot + "sample.yaml"}},
	} {
		for _, bug := range subject.bugs {
			samples := subject.samples
			if bug == "cull-on-probe-failure" {
				samples = []string{"e2e/testdata/hunt/culling.yaml"}
			}
			b.Run(bug, func(b *testing.B) { timeFinding(b, samples, "--set="+subject.variable+"="+bug) })
		}
	}
}

// timeFinding also checks that the found file fails every time with the bug, and passes without it.
func timeFinding(b *testing.B, samples []string, bug string) {
	hunt := slices.Concat([]string{"hunt", bug, "--budget", "5m", "--fail-fast"}, samples)
	r := reportOf(b, hunt...)
	if before != "" {
		b.ReportMetric(measured(b, before, b.TempDir(), hunt...).Seconds, "s-before")
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(len(r.Hunt.Findings)), "findings")
	b.ReportMetric(r.Seconds, "s")
	b.ReportMetric(float64(r.Runs), "runs")
	for _, f := range r.Hunt.Findings {
		b.Log(f.Check+":", f.Title)
		file, _ := filepath.Abs(f.File)
		expectAll(b, oracle.Violated, reportOf(b, "run", file, bug, "--repeat", "5"))
		expectAll(b, oracle.Pass, reportOf(b, "run", file))
	}
}

func expectAll(b *testing.B, want oracle.Verdict, r report.Report) {
	for _, result := range r.Results {
		if result.Verdict != want {
			b.Errorf("want %s:\n%s", want, result.Story)
		}
	}
}

// BenchmarkExplorersFinding is the time to a confirmed, shrunk finding of the demo's defect.
func BenchmarkExplorersFinding(b *testing.B) {
	cmd := exec.Command("bin/unsettle", "explore", "scenarios/notebook/lifecycle.yaml", "--set", "DEFECT=null-conditions", "--out", b.TempDir())
	cmd.Dir = root
	console, err := cmd.StdoutPipe()
	must(b, err)
	began, found := time.Now(), false
	must(b, cmd.Start())
	for lines := bufio.NewScanner(console); lines.Scan(); {
		if !found && strings.HasPrefix(lines.Text(), "FOUND") {
			found = true
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(time.Since(began).Seconds(), "s")
			must(b, cmd.Process.Signal(os.Interrupt))
		}
	}
	if err := cmd.Wait(); !found {
		b.Fatal("nothing was found:", err)
	}
}
