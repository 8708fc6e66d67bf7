package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/report"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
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
		sources, err := load.Load([]string{file}, load.Options{Texts: map[string][]byte{file: []byte(text)}, Deadline: scenario.Duration(time.Minute)})
		must(b, err)
		if result := pool.Run(b.Context(), runner.Job{Source: sources[0]}); result.Verdict() != oracle.Pass {
			b.Fatal(report.NewRun(result, "").Text(report.Style{}))
		}
	}
}

// BenchmarkThousandRuns compares control planes that have made 1,000 runs with new
// ones. They take turns, as a shared machine's speed drifts over minutes.
func BenchmarkThousandRuns(b *testing.B) {
	options := runner.Options{Parallel: runner.SearchParallel(nil, false), Progress: os.Stderr}
	job := runner.Job{Source: loadCreate(b), Hasty: true}
	start := func() *runner.Pool {
		pool, err := runner.NewPool(options)
		must(b, err)
		b.Cleanup(pool.Close)
		runBatch(b, pool, job, 100)
		return pool
	}
	worn := start()
	reportMemory(b, "after-100")
	runBatch(b, worn, job, 900)
	reportMemory(b, "after-1000")

	const turns, runs = 5, 32
	fresh := start()
	var wornTook, freshTook time.Duration
	for range turns {
		wornTook += runBatch(b, worn, job, runs)
		freshTook += runBatch(b, fresh, job, runs)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(freshTook.Seconds()/(turns*runs), "after-100-s/run")
	b.ReportMetric(wornTook.Seconds()/(turns*runs), "after-1000-s/run")
}

func runBatch(b *testing.B, pool *runner.Pool, job runner.Job, runs int) time.Duration {
	began, verdicts := time.Now(), make(chan oracle.Verdict)
	for range runs {
		go func() { verdicts <- pool.Run(b.Context(), job).Verdict() }()
	}
	for range runs {
		if verdict := <-verdicts; verdict != oracle.Pass {
			b.Error("a run's verdict is", verdict)
		}
	}
	return time.Since(began)
}

func reportMemory(b *testing.B, when string) {
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.HeapAlloc)/(1<<20), when+"-heap-MiB")
	members, err := family(os.Getpid())
	must(b, err)
	b.ReportMetric(memoryMiB(members), when+"-total-MiB")
}
