package e2e

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/report"
)

// $SAMPLES lists the files to hunt, as $PATH would, each with a config above it. $BUDGET is the time for each hunt.
// $BEFORE is another build of unsettle, to compare with.
var (
	samples = filepath.SplitList(cmp.Or(os.Getenv("SAMPLES"), site+"sample.yaml"))
	budget  = cmp.Or(os.Getenv("BUDGET"), "3m")
	before  = os.Getenv("BEFORE")
)

const present = "bin/unsettle"

// A measurement is a finished command, with what it and its children used.
type measurement struct {
	report.Report
	processor time.Duration
	// memory has a reading in MiB for every few seconds.
	memory []float64
}

// measured runs a command from the root of the repository, whatever its exit code.
func measured(b *testing.B, program, out string, args ...string) (m measurement) {
	b.Helper()
	var console strings.Builder
	cmd := exec.Command(program, append(args, "--out", out)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = root, &console, &console
	must(b, cmd.Start())
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	for running := true; running; {
		select {
		case <-ended: // the report tells how it went
			running = false
		case <-time.After(5 * time.Second):
			members, err := family(cmd.Process.Pid)
			must(b, err)
			m.memory = append(m.memory, memoryMiB(members))
		}
	}
	var err error
	if m.Report, err = report.Read(out); err != nil {
		b.Fatalf("%v\n%s", err, &console)
	}
	m.processor = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	return m
}

// judged names the stories with a move whose result this very hunt compared. A check that had nothing to compare leaves its story undecided.
func (m measurement) judged() sets.Set[string] {
	stories := lists.Keep(m.Hunt.Stories, func(s coverage.Story) bool {
		return s.Outcome.Decided() && !s.Earlier && !strings.HasSuffix(s.Name, "as it is written")
	})
	return sets.New(lists.Map(stories, func(s coverage.Story) string { return s.Name })...)
}

// rate counts one move for each story, its last.
func (m measurement) rate() float64 { return float64(m.judged().Len()) / m.processor.Seconds() }

func forEachSample(b *testing.B, measure func(b *testing.B, hunt ...string)) {
	for _, sample := range samples {
		b.Run(filepath.Base(sample), func(b *testing.B) {
			b.ReportMetric(0, "ns/op")
			measure(b, "hunt", sample, "--budget", budget)
		})
	}
}

// BenchmarkReach says how much a hunt covers, and at what cost. Start-up and confirming are included.
func BenchmarkReach(b *testing.B) {
	forEachSample(b, func(b *testing.B, hunt ...string) {
		m := measured(b, present, b.TempDir(), hunt...)
		b.Log(m.Hunt)
		b.ReportMetric(m.rate(), "moves/cpu-s")
		b.ReportMetric(float64(lists.Count(m.Hunt.Fields, func(f coverage.Field) bool { return f.Effect == coverage.Untried })), "untried-fields")
		b.ReportMetric(slices.Max(m.memory[:len(m.memory)/6+1]), "first-sixth-peak-MiB")
		b.ReportMetric(slices.Max(m.memory), "peak-MiB")
		if code := m.Hunt.Code; code != nil {
			b.ReportMetric(100*float64(code.Reconciler.Reached)/float64(code.Reconciler.Statements), "%-of-reconciler")
		}
		if before != "" {
			b.ReportMetric(m.rate()/measured(b, before, b.TempDir(), hunt...).rate(), "times-before")
		}
	})
}

// BenchmarkSecondHunt gives the share of a second hunt's stories that the first had judged.
func BenchmarkSecondHunt(b *testing.B) {
	forEachSample(b, func(b *testing.B, hunt ...string) {
		out := b.TempDir()
		first := measured(b, present, out, hunt...).judged()
		second := measured(b, present, out, hunt...).judged()
		b.ReportMetric(100*float64(second.Intersection(first).Len())/float64(second.Len()), "%-repeated")
	})
}
