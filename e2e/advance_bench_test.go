package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/report"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

// BenchmarkAdvance skips days beside a controller that has nothing to do, and beside one that only renews its lease.
func BenchmarkAdvance(b *testing.B) {
	pool, err := runner.NewPool(runner.Options{Parallel: 1, Progress: os.Stderr})
	must(b, err)
	defer pool.Close()
	for _, by := range []string{"72h", "720h"} {
		sources, err := load.Load([]string{filepath.Join(root, "e2e/testdata/clock/idle.yaml")}, load.Options{Set: map[string]string{"BY": by}})
		must(b, err)
		for _, source := range sources {
			b.Run(source.Sample.Name+"/"+by, func(b *testing.B) {
				result := pool.Run(b.Context(), runner.Job{Source: source})
				if result.Verdict() != oracle.Pass {
					b.Fatal(report.NewRun(result, "").Text(report.Style{}))
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(result.Took.Seconds(), "s")
			})
		}
	}
}
