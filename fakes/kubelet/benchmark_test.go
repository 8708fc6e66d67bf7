package kubelet_test

import (
	"fmt"
	"runtime"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsettle-k8s/unsettle/fakes/kubelet"
)

// BenchmarkPodsReady times a kubelet from Start until pods that already exist
// are all Ready, and measures the memory that it then holds.
func BenchmarkPodsReady(b *testing.B) {
	for _, pods := range []int{50, 500} {
		b.Run(fmt.Sprintf("pods=%d", pods), func(b *testing.B) {
			b.ReportAllocs()
			var held float64
			for b.Loop() {
				b.StopTimer()
				f := newFixture(b)
				for i := range pods {
					f.create(newPod(fmt.Sprintf("p%d", i)))
					f.await(func(*corev1.Pod) bool { return true })
				}
				f.changes.Stop()
				before := liveBytes()
				b.StartTimer()

				f.start(controlPlane(), kubelet.Options{})
				f.awaitIdle()

				b.StopTimer()
				held += liveBytes() - before
				f.kubelet.Stop()
				if got := f.countReady(); got != pods {
					b.Fatalf("%d pods are ready, want %d", got, pods)
				}
				f.deletePods()
				b.StartTimer()
			}
			b.ReportMetric(b.Elapsed().Seconds()*1e3/float64(b.N*pods), "ms/pod")
			b.ReportMetric(held/float64(b.N)/(1<<20), "MiB-held")
		})
	}
}

func (f *fixture) countReady() int {
	list, err := f.pods.List(f.ctx, metav1.ListOptions{})
	f.check(err)
	count := 0
	for i := range list.Items {
		if ready(&list.Items[i]) {
			count++
		}
	}
	return count
}

func liveBytes() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the first only moves pooled buffers aside
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc + stats.StackInuse)
}

func BenchmarkStart(b *testing.B) {
	config := controlPlane()
	for b.Loop() {
		k, err := kubelet.Start(b.Context(), config, kubelet.Options{})
		if err != nil {
			b.Fatal(err)
		}
		k.Stop()
	}
}
