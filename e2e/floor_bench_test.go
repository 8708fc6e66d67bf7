package e2e

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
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
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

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

// startBare starts a control plane and a node, and nothing else of the harness.
func startBare(b *testing.B, planes int) (c *cluster.Cluster, kubeconfig string) {
	ctx, s := b.Context(), loadCreate(b).Sample
	binaries, err := assets.Ensure(ctx, "", os.Stderr)
	must(b, err)
	c, err = cluster.Start(ctx, binaries, s.Config.Install.Objects, planes)
	must(b, err)
	b.Cleanup(c.Stop)
	node, err := kubelet.Start(ctx, c.Config, kubelet.Options{})
	must(b, err)
	b.Cleanup(node.Stop)
	kubeconfig = filepath.Join(b.TempDir(), "kubeconfig")
	must(b, cluster.WriteKubeconfig(kubeconfig, c.Config, corev1.NamespaceDefault))
	return c, kubeconfig
}

func startController(s *scenario.Scenario, kubeconfig string) (*process.Process, error) {
	return process.Start(process.Spec{Command: s.Config.Controllers[0].Command, Env: []string{"KUBECONFIG=" + kubeconfig}, Output: io.Discard})
}

// startFloor returns the work with no harness: no proxy, no history and no waiting for quiet.
func startFloor(b *testing.B, planes int) (once func() error) {
	ctx, s := b.Context(), loadCreate(b).Sample
	c, kubeconfig := startBare(b, planes)
	served, err := cluster.Discover(c.Config)
	must(b, err)
	notebook := (*s.Steps[0].Apply)[0].Unstructured
	kind, _ := served.ForObject(notebook)
	notebooks := kind.Client(dynamic.NewForConfigOrDie(c.Config), corev1.NamespaceDefault)
	_, err = kubernetes.NewForConfigOrDie(c.Config).CoreV1().ServiceAccounts(corev1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
	must(b, err)

	runs := 0
	return func() error {
		controller, err := startController(s, kubeconfig)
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
