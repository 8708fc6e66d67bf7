// Package soak measures how often the harness is wrong about a sound controller.
package soak

import (
	"context"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"testing"

	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/report"
)

const (
	root = "../.."
	// Each half has the catalogue so many times, and then rounds of hunts until it has made enough runs.
	repeats, enoughRuns = 8, 2500
)

// hunts has what each one starts from.
var hunts = map[string][]string{
	"notebook":        {"scenarios/notebook/notebook.yaml"},
	"workspace":       {"scenarios/workspace/kind.yaml", "scenarios/workspace/workspace.yaml"},
	"serviceinstance": {"scenarios/serviceinstance/broker.yaml", "scenarios/serviceinstance/instance.yaml"},
	"site":            {"e2e/testdata/site/sample.yaml", "--set", "HABITS=polls"},
	"awkward":         {"e2e/testdata/awkward"},
}

func BenchmarkSoak(b *testing.B) {
	b.Run("idle", func(b *testing.B) { soak(b, "idle", 1) })
	b.Run("loaded", func(b *testing.B) {
		for range runtime.NumCPU() {
			go spin(b.Context())
		}
		soak(b, "loaded", 101)
	})
}

func spin(ctx context.Context) {
	for ctx.Err() == nil {
		continue
	}
}

func soak(b *testing.B, half string, firstSeed int) {
	runs := count(b, half, "catalogue", "run", "scenarios", "e2e/testdata/awkward", "--repeat", strconv.Itoa(repeats))
	names := slices.Sorted(maps.Keys(hunts))
	for i := 0; i < len(names) || runs < enoughRuns; i++ {
		name, seed := names[i%len(names)], strconv.Itoa(firstSeed+i)
		runs += count(b, half, name+"-"+seed, append([]string{"hunt", "--budget", "90s", "--seed", seed}, hunts[name]...)...)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(runs), "runs")
}

// count runs a command, in which any violation or error is a wrong verdict.
func count(b *testing.B, half, name string, args ...string) (runs int) {
	out := filepath.Join(".unsettle", "soak", half, name)
	cmd := exec.Command("bin/unsettle", append(args, "--out", out)...)
	cmd.Dir = root
	console, _ := cmd.CombinedOutput() // the report tells how it went
	r, err := report.Read(filepath.Join(root, out))
	if err != nil || r.Interrupted || r.Runs == 0 {
		b.Fatalf("%v\n%s", err, console)
	}
	verdicts := map[oracle.Verdict]int{}
	for _, result := range r.Results {
		if verdicts[result.Verdict]++; result.Verdict != oracle.Pass {
			fmt.Print(result.Story)
		}
	}
	fmt.Printf("%s, %s: %d runs in %.0f s, %d wrong, %d inconclusive, %d errors\n",
		half, name, r.Runs, r.Seconds, verdicts[oracle.Violated], verdicts[oracle.Inconclusive], verdicts[oracle.Error])
	if verdicts[oracle.Violated]+verdicts[oracle.Error] > 0 {
		b.Fail()
	}
	return r.Runs
}
