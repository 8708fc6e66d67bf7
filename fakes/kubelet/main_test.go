package kubelet_test

import (
	"context"
	"log"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/unsettle-k8s/unsettle/fakes/kubelet"
	"github.com/unsettle-k8s/unsettle/internal/backend/cluster/clustertest"
)

var stopControlPlane = func() {}

// controlPlane is started on first use, so the machine's tests run without it.
var controlPlane = sync.OnceValue(func() *rest.Config {
	c, err := clustertest.New()
	if err != nil {
		log.Fatal(err)
	}
	stopControlPlane = c.Stop
	config := rest.CopyConfig(c.Config)
	config.QPS, config.ContentType = -1, runtime.ContentTypeProtobuf
	if err := admitPods(context.Background(), corev1client.NewForConfigOrDie(config), "default"); err != nil {
		c.Stop()
		log.Fatal(err)
	}
	return config
})

// admitPods creates the ServiceAccount without which a namespace's pods are refused.
func admitPods(ctx context.Context, client corev1client.CoreV1Interface, namespace string) error {
	_, err := client.ServiceAccounts(namespace).Create(ctx,
		&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

func TestMain(m *testing.M) {
	m.Run()
	stopControlPlane()
}

// fixture is a namespace with a watch on its pods. A kubelet serves every
// namespace, so tests that use one do not run in parallel.
type fixture struct {
	testing.TB
	ctx       context.Context
	client    corev1client.CoreV1Interface
	namespace string
	pods      corev1client.PodInterface
	changes   watch.Interface

	kubelet *kubelet.Kubelet
	idle    chan struct{}
}

func newFixture(tb testing.TB) *fixture {
	f := &fixture{TB: tb, client: corev1client.NewForConfigOrDie(controlPlane()), idle: make(chan struct{}, 1)}
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	tb.Cleanup(cancel)
	f.ctx = logr.NewContext(ctx, logr.Discard()) // a watch that is stopped as it opens is logged as an error

	namespace, err := f.client.Namespaces().Create(ctx,
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}, metav1.CreateOptions{})
	f.check(err)
	f.namespace, f.pods = namespace.Name, f.client.Pods(namespace.Name)
	f.check(admitPods(ctx, f.client, f.namespace))
	f.changes, err = f.pods.Watch(ctx, metav1.ListOptions{ResourceVersion: "0"})
	f.check(err)
	tb.Cleanup(f.deletePods)
	return f
}

func (f *fixture) deletePods() {
	f.changes.Stop()
	f.check(f.pods.DeleteCollection(f.ctx, *metav1.NewDeleteOptions(0), metav1.ListOptions{}))
	// A consistent list brings the server's cache, where the next kubelet starts, up to date.
	_, err := f.pods.List(f.ctx, metav1.ListOptions{})
	f.check(err)
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) start(config *rest.Config, opts kubelet.Options) {
	f.Helper()
	opts.OnIdle = func() {
		select {
		case f.idle <- struct{}{}:
		default:
		}
	}
	if opts.OnError == nil {
		opts.OnError = func(err error) { f.Error(err) }
	}
	var err error
	f.kubelet, err = kubelet.Start(f.ctx, config, opts)
	f.check(err)
	f.Cleanup(f.kubelet.Stop)
}

func (f *fixture) receive(c <-chan struct{}) {
	f.Helper()
	select {
	case <-c:
	case <-f.ctx.Done():
		f.Fatal(f.ctx.Err())
	}
}

func (f *fixture) awaitIdle() {
	f.Helper()
	for f.kubelet.Busy() {
		f.receive(f.idle)
	}
}

func (f *fixture) next(changes watch.Interface, match func(watch.Event) bool) runtime.Object {
	f.Helper()
	for change := range changes.ResultChan() {
		if change.Type == watch.Error {
			f.Fatal(apierrors.FromObject(change.Object))
		}
		if match(change) {
			return change.Object
		}
	}
	f.Fatal("the watch ended first")
	return nil
}

// await returns the next revision of a pod that matches.
func (f *fixture) await(match func(*corev1.Pod) bool) *corev1.Pod {
	f.Helper()
	return f.next(f.changes, func(e watch.Event) bool { return match(e.Object.(*corev1.Pod)) }).(*corev1.Pod)
}

func (f *fixture) awaitDeleted() *corev1.Pod {
	f.Helper()
	return f.next(f.changes, deleted).(*corev1.Pod)
}

func (f *fixture) create(pod *corev1.Pod) *corev1.Pod {
	f.Helper()
	pod, err := f.pods.Create(f.ctx, pod, metav1.CreateOptions{})
	f.check(err)
	return pod
}

// current returns the pod that most tests make.
func (f *fixture) current() *corev1.Pod {
	f.Helper()
	pod, err := f.pods.Get(f.ctx, "p", metav1.GetOptions{})
	f.check(err)
	return pod
}

// eventCounts adds up pod's Events by reason.
func (f *fixture) eventCounts(pod *corev1.Pod) (counts map[string]int32, objects int) {
	f.Helper()
	events, err := f.client.Events(f.namespace).List(f.ctx,
		metav1.ListOptions{FieldSelector: "involvedObject.uid=" + string(pod.UID)})
	f.check(err)
	counts = map[string]int32{}
	for _, e := range events.Items {
		counts[e.Reason] += e.Count
	}
	return counts, len(events.Items)
}

func newPod(name string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "app:1"}}},
	}
}

func deleted(e watch.Event) bool { return e.Type == watch.Deleted }

func condition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.PodCondition{}
}

func ready(pod *corev1.Pod) bool {
	return condition(pod, corev1.PodReady).Status == corev1.ConditionTrue
}

func mainStatus(pod *corev1.Pod) corev1.ContainerStatus {
	if len(pod.Status.ContainerStatuses) == 0 {
		return corev1.ContainerStatus{}
	}
	return pod.Status.ContainerStatuses[0]
}
