package e2e

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/unsettle-k8s/unsettle/fakes/kubelet"
	"github.com/unsettle-k8s/unsettle/internal/backend/assets"
	"github.com/unsettle-k8s/unsettle/internal/backend/cluster"
	"github.com/unsettle-k8s/unsettle/internal/backend/process"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/report"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

// Every benchmark does the same work: create a Notebook, and see it ready.
var create = filepath.Join(root, "scenarios/notebook/create.yaml")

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
			b.Fatal(report.Full(result, ""))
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

func BenchmarkFloor(b *testing.B) {
	once := startFloor(b, 1)
	reportMedian(b, 11, func() time.Duration {
		began := time.Now()
		must(b, once())
		return time.Since(began)
	})
}

// BenchmarkFloorThroughput keeps the cores busy with the floor's work, start-up left out.
func BenchmarkFloorThroughput(b *testing.B) {
	floors := make([]func() error, runner.DefaultParallel())
	for i := range floors {
		floors[i] = startFloor(b, len(floors))
		must(b, floors[i]())
	}
	var runs atomic.Int64
	var group sync.WaitGroup
	began := time.Now()
	for _, once := range floors {
		group.Go(func() {
			for ; time.Since(began) < 20*time.Second; runs.Add(1) {
				if err := once(); err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	group.Wait()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(runs.Load())/time.Since(began).Minutes(), "runs/min")
}

// startFloor returns the work with no harness: no proxy, no history and no waiting for quiet.
func startFloor(b *testing.B, planes int) (once func() error) {
	ctx, s := b.Context(), loadCreate(b).Sample
	binaries, err := assets.Ensure(ctx, "", os.Stderr)
	must(b, err)
	c, err := cluster.Start(ctx, binaries, s.Config.Install.Objects, planes)
	must(b, err)
	b.Cleanup(c.Stop)
	node, err := kubelet.Start(ctx, c.Config, kubelet.Options{})
	must(b, err)
	b.Cleanup(node.Stop)
	kubeconfig := filepath.Join(b.TempDir(), "kubeconfig")
	must(b, cluster.WriteKubeconfig(kubeconfig, c.Config, corev1.NamespaceDefault))
	served, err := cluster.Discover(c.Config)
	must(b, err)
	notebook := (*s.Steps[0].Apply)[0].Unstructured
	kind, _ := served.ForObject(notebook)
	notebooks := kind.Client(dynamic.NewForConfigOrDie(c.Config), corev1.NamespaceDefault)
	_, err = kubernetes.NewForConfigOrDie(c.Config).CoreV1().ServiceAccounts(corev1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
	must(b, err)

	runs := 0
	return func() error {
		controller, err := process.Start(process.Spec{Command: s.Config.Controllers[0].Command, Env: []string{"KUBECONFIG=" + kubeconfig}, Output: io.Discard})
		if err != nil {
			return err
		}
		runs++
		notebook.SetName(fmt.Sprint("floor-", runs))
		err = createAndAwaitReady(ctx, notebooks, notebook)
		if controller.Kill(); err != nil {
			return err
		}
		return notebooks.Delete(ctx, notebook.GetName(), metav1.DeleteOptions{})
	}
}

func createAndAwaitReady(ctx context.Context, notebooks dynamic.ResourceInterface, notebook *unstructured.Unstructured) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	created, err := notebooks.Create(ctx, notebook, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	only := metav1.SingleObject(metav1.ObjectMeta{Name: created.GetName(), ResourceVersion: created.GetResourceVersion()})
	changes, err := notebooks.Watch(ctx, only)
	if err != nil {
		return err
	}
	_, err = watchtools.UntilWithoutRetry(ctx, changes, func(e watch.Event) (bool, error) {
		object, ok := e.Object.(*unstructured.Unstructured)
		if !ok {
			return false, fmt.Errorf("watching: %v", e.Object)
		}
		ready, _, err := unstructured.NestedInt64(object.Object, "status", "readyReplicas")
		return ready == 1, err
	})
	return err
}

// BenchmarkExplore includes start-up. Its memory is resident size, in which each
// process counts the pages that it shares with others.
func BenchmarkExplore(b *testing.B) {
	out := b.TempDir()
	var console strings.Builder
	cmd := exec.Command(filepath.Join(root, "bin/unsettle"), "explore", create, "--budget", "2m", "--out", out)
	cmd.Stdout, cmd.Stderr = &console, &console
	must(b, cmd.Start())
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()

	var own, all float64
	for running := true; running; {
		select {
		case err := <-ended:
			if running = false; err != nil {
				b.Fatalf("%v\n%s", err, &console)
			}
		case <-time.After(2 * time.Second):
			members, err := family(cmd.Process.Pid)
			must(b, err)
			own, all = max(own, residentMiB(members[:min(1, len(members))])), max(all, residentMiB(members))
		}
	}
	result, err := report.Read(out)
	must(b, err)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(result.Runs)/result.Seconds*60, "runs/min")
	b.ReportMetric(own, "harness-peak-MiB")
	b.ReportMetric(all, "total-peak-MiB")
}
