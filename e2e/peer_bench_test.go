package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/oracle"
)

// BenchmarkPeer gives the same test to unsettle and to chainsaw, which must be on PATH. Both have a running
// control plane with the fake node. Chainsaw also has a running controller, where unsettle starts one for each run.
func BenchmarkPeer(b *testing.B) {
	b.Run("unsettle", func(b *testing.B) { timeWarm(b, loadCreate(b), oracle.Pass) })
	b.Run("chainsaw", func(b *testing.B) { timeChainsaw(b) })
	// Most of its time goes on waiting for the test's namespace to be deleted.
	b.Run("chainsaw-skip-delete", func(b *testing.B) { timeChainsaw(b, "--skip-delete") })
}

func timeChainsaw(b *testing.B, flags ...string) {
	chainsaw, err := exec.LookPath("chainsaw")
	must(b, err)
	_, kubeconfig := startBare(b, 1)
	controller, err := startController(loadCreate(b).Sample, kubeconfig)
	must(b, err)
	defer controller.Kill()
	reportMedian(b, 11, func() time.Duration {
		cmd := exec.Command(chainsaw, append([]string{"test", filepath.Join(root, "e2e/testdata/peer")}, flags...)...)
		cmd.Env = append(os.Environ(), "KUBECONFIG="+kubeconfig)
		began := time.Now()
		if out, err := cmd.CombinedOutput(); err != nil {
			b.Fatalf("%v\n%s", err, out)
		}
		return time.Since(began)
	})
}
