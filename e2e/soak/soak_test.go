// Package soak measures how often the harness is wrong about a sound controller.
package soak

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"

	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/report"
)

const (
	root = "../.."
	// repeats makes over 500 runs in each half.
	repeats = 8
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
	b.Run("idle", func(b *testing.B) { soak(b, "idle") })
	b.Run("loaded", func(b *testing.B) {
		for range runtime.NumCPU() {
			go spin(b.Context())
		}
		soak(b, "loaded")
	})
}

func spin(ctx context.Context) {
	for ctx.Err() == nil {
		continue
	}
}

func soak(b *testing.B, half string) {
	count(b, half, "catalogue", "run", "scenarios", "e2e/testdata/awkward", "--repeat", strconv.Itoa(repeats))
	for name, samples := range hunts {
		count(b, half, name, append([]string{"hunt", "--budget", "3m", "--seed", map[string]string{"idle": "1", "loaded": "2"}[half]}, samples...)...)
	}
}

// count runs a command, in which any violation or error is a wrong verdict.
func count(b *testing.B, half, name string, args ...string) {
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
}
