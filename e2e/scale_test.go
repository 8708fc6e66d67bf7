package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/report"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

const notebookStep = `  - apply: {apiVersion: kubeflow.org/v1, kind: Notebook, metadata: {name: n%d}, spec: {template: {spec: {containers: [{name: n%[1]d, image: a}]}}}}` + "\n"

// BenchmarkScale loads and runs scenarios of a usual size, and of ten and a hundred times that.
func BenchmarkScale(b *testing.B) {
	pool, err := runner.NewPool(runner.Options{Parallel: 1, Progress: os.Stderr})
	must(b, err)
	defer pool.Close()
	pool.Run(b.Context(), runner.Job{Source: loadCreate(b)})
	for _, n := range []int{1, 10, 100} {
		b.Run(fmt.Sprint("notebooks=", n), func(b *testing.B) {
			var steps strings.Builder
			for i := range n {
				fmt.Fprintf(&steps, notebookStep, i)
			}
			measure(b, pool, steps.String())
		})
	}
	for _, n := range []int{10, 100, 1000} {
		b.Run(fmt.Sprint("steps=", n), func(b *testing.B) {
			steps := fmt.Sprintf(notebookStep, 0)
			for i := range n / 2 {
				steps += fmt.Sprintf("  - patch: {kind: Notebook, name: n0, merge: {metadata: {annotations: {step: '%d'}}}}\n", i)
				steps += fmt.Sprintf("  - assert: get('Notebook', 'n0').metadata.annotations.step == '%d'\n", i)
			}
			measure(b, pool, steps)
		})
	}
}

func measure(b *testing.B, pool *runner.Pool, steps string) {
	file, _ := filepath.Abs(filepath.Join(filepath.Dir(create), "scale.yaml"))
	text := "apiVersion: unsettle.dev/v1\nkind: Scenario\ninclude: [invariants.yaml]\nsteps:\n" + steps
	b.ReportAllocs()
	for b.Loop() {
		sources, err := scenario.Load([]string{file}, scenario.Options{Texts: map[string][]byte{file: []byte(text)}, Deadline: scenario.Duration(time.Minute)})
		must(b, err)
		if result := pool.Run(b.Context(), runner.Job{Source: sources[0]}); result.Verdict() != runner.Pass {
			b.Fatal(report.Full(result, ""))
		}
	}
}

// BenchmarkThousandRuns compares the first and the last tenth of 1,000 runs on the same control planes.
func BenchmarkThousandRuns(b *testing.B) {
	pool, err := runner.NewPool(runner.Options{Parallel: runner.DefaultParallel(), Progress: os.Stderr})
	must(b, err)
	defer pool.Close()
	job := runner.Job{Source: loadCreate(b)}
	batch := func(runs int) time.Duration {
		began, verdicts := time.Now(), make(chan runner.Verdict)
		for range runs {
			go func() { verdicts <- pool.Run(b.Context(), job).Verdict() }()
		}
		for range runs {
			if verdict := <-verdicts; verdict != runner.Pass {
				b.Error("a run's verdict is", verdict)
			}
		}
		return time.Since(began)
	}
	tenth := func(name string) {
		b.ReportMetric(batch(100).Seconds()/100, name+"-s/run")
		var memory runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&memory)
		b.ReportMetric(float64(memory.HeapAlloc)/(1<<20), name+"-heap-MiB")
		members, err := family(os.Getpid())
		must(b, err)
		b.ReportMetric(residentMiB(members), name+"-total-MiB")
	}
	batch(2 * pool.Size())
	tenth("first")
	batch(800)
	tenth("last")
	b.ReportMetric(0, "ns/op")
}

func residentMiB(processes []processRow) (sum float64) {
	for _, p := range processes {
		sum += float64(p.residentKiB) / 1024
	}
	return sum
}
