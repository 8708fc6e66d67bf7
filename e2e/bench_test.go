package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/report"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

// Every benchmark does the same work: create a Notebook, and see it ready.
var create = filepath.Join(root, "scenarios/notebook/create.yaml")

func init() { log.SetLogger(logr.Discard()) } // or envtest warns that it has none

func loadCreate(b *testing.B) *load.Source {
	sources, err := load.Load([]string{create}, load.Options{})
	must(b, err)
	return sources[0]
}

func must(b *testing.B, err error) {
	if b.Helper(); err != nil {
		b.Fatal(err)
	}
}

// reportMedian times samples calls of once, after one that warms up.
func reportMedian(b *testing.B, samples int, once func() time.Duration) {
	once()
	times := make([]time.Duration, samples)
	for i := range times {
		times[i] = once()
	}
	slices.Sort(times)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(times[samples/2].Seconds(), "median-s")
	b.ReportMetric(times[samples-1].Seconds(), "worst-s")
}

func BenchmarkCreateWarm(b *testing.B) { timeWarm(b, loadCreate(b), oracle.Pass) }

// BenchmarkDemo compares a run that fails with one that passes.
func BenchmarkDemo(b *testing.B) {
	for _, verdict := range []oracle.Verdict{oracle.Pass, oracle.Violated} {
		b.Run(string(verdict), func(b *testing.B) {
			options := load.Options{}
			if verdict == oracle.Violated {
				options.Set = map[string]string{"DEFECT": "null-conditions"}
			}
			sources, err := load.Load([]string{filepath.Join(root, "scenarios/notebook/status-writes-dropped.yaml")}, options)
			must(b, err)
			timeWarm(b, sources[0], verdict)
		})
	}
}

func timeWarm(b *testing.B, source *load.Source, want oracle.Verdict) {
	pool, err := runner.NewPool(runner.Options{Parallel: 1, Progress: os.Stderr})
	must(b, err)
	defer pool.Close()
	reportMedian(b, 11, func() time.Duration {
		result := pool.Run(b.Context(), runner.Job{Source: source})
		if result.Verdict() != want {
			b.Fatal(report.NewRun(result, "").Text(report.Style{}))
		}
		return result.Took
	})
}

func BenchmarkCreateCold(b *testing.B) {
	reportMedian(b, 3, func() time.Duration {
		began := time.Now()
		if out, err := exec.Command(filepath.Join(root, "bin/unsettle"), "run", create, "--out", b.TempDir()).CombinedOutput(); err != nil {
			b.Fatalf("%v\n%s", err, out)
		}
		return time.Since(began)
	})
}

// BenchmarkExplore includes start-up.
func BenchmarkExplore(b *testing.B) {
	m := measured(b, present, b.TempDir(), "explore", "scenarios/notebook/create.yaml", "--budget", "2m")
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(m.Runs)/m.Seconds*60, "runs/min")
	b.ReportMetric(slices.Max(m.memory), "peak-MiB")
}
