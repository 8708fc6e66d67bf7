package kubelet_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/unsettle-k8s/unsettle/fakes/kubelet"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (r roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return r(req) }

// beforeStatusWrites calls hook before each write of a status, which fails if hook does.
func beforeStatusWrites(hook func(*http.Request) error) *rest.Config {
	config := rest.CopyConfig(controlPlane())
	config.ContentType = ""
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(req *http.Request) (*http.Response, error) {
			if strings.HasSuffix(req.URL.Path, "/status") {
				if err := hook(req); err != nil {
					return nil, err
				}
			}
			return next.RoundTrip(req)
		})
	})
	return config
}

// striking answers true for failure, times times.
func striking(failure kubelet.Failure, times *atomic.Int32) func(*corev1.Pod, *corev1.Container, kubelet.Failure) bool {
	return func(_ *corev1.Pod, _ *corev1.Container, asked kubelet.Failure) bool {
		return asked == failure && times.Add(-1) >= 0
	}
}

func TestHealthyPodLivesAndGoes(t *testing.T) {
	f := newFixture(t)
	var paced, writes atomic.Int32
	f.start(beforeStatusWrites(func(req *http.Request) error {
		writes.Add(1)
		if got := req.Header.Get("Content-Type"); got != runtime.ContentTypeProtobuf {
			t.Errorf("sent %s", got)
		}
		return nil
	}), kubelet.Options{Pace: func(context.Context) { paced.Add(1) }})

	pod := newPod(strings.Repeat("long", 63))
	pod.Spec.Containers[0].ReadinessProbe = &corev1.Probe{
		ProbeHandler: corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"true"}}},
	}
	f.create(pod)
	pod = f.await(ready)
	f.kubelet.Recheck()
	f.awaitIdle()
	if paced.Load() != 2 || writes.Load() != 3 {
		t.Errorf("ready after %d paced stages and %d status writes, want 2 and 3", paced.Load(), writes.Load())
	}
	node, err := f.client.Nodes().Get(f.ctx, pod.Spec.NodeName, metav1.GetOptions{})
	f.check(err)
	last := node.Status.Conditions[len(node.Status.Conditions)-1]
	if len(node.Spec.Taints) > 0 || last.Status != corev1.ConditionTrue {
		t.Errorf("the node is not ready: %v", node)
	}

	f.check(f.pods.Delete(f.ctx, pod.Name, metav1.DeleteOptions{}))
	if phase := f.awaitDeleted().Status.Phase; phase != corev1.PodSucceeded || paced.Load() != 4 {
		t.Errorf("went as %s after %d paced stages, want Succeeded and 4", phase, paced.Load())
	}
	got, _ := f.eventCounts(pod)
	want := map[string]int32{"Scheduled": 1, "Pulling": 1, "Pulled": 1, "Created": 1, "Started": 1, "Killing": 1}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("Events, -want +got:\n%s", diff)
	}
}

func TestABriskPodComesUpInOneStage(t *testing.T) {
	f := newFixture(t)
	var writes atomic.Int32
	f.start(beforeStatusWrites(func(*http.Request) error {
		writes.Add(1)
		return nil
	}), kubelet.Options{Brisk: func() bool { return true }})
	f.create(newPod("p"))
	f.await(ready)
	if writes.Load() != 1 {
		t.Errorf("ready after %d status writes", writes.Load())
	}
	f.check(f.pods.Delete(f.ctx, "p", metav1.DeleteOptions{}))
	f.awaitDeleted()
}

func TestStageIsChosenAfterPace(t *testing.T) {
	f := newFixture(t)
	waiting, proceed := make(chan struct{}, 10), make(chan struct{})
	var broken atomic.Bool
	f.start(controlPlane(), kubelet.Options{
		Pace: func(ctx context.Context) {
			waiting <- struct{}{}
			select {
			case <-proceed:
			case <-ctx.Done():
			}
		},
		Faults: func(_ *corev1.Pod, _ *corev1.Container, failure kubelet.Failure) bool {
			return failure == kubelet.Pending && broken.Load()
		},
	})
	f.create(newPod("p"))
	f.receive(waiting)
	if !f.kubelet.Busy() {
		t.Error("not busy while waiting for Pace")
	}
	broken.Store(true)
	close(proceed)
	f.awaitIdle()
	if state := mainStatus(f.current()).State; state.Waiting == nil {
		t.Errorf("a pending pod is %v", state)
	}
}

func TestCrashesSurviveConflicts(t *testing.T) {
	f := newFixture(t)
	var crashes, writes atomic.Int32
	crashes.Store(3)
	f.start(beforeStatusWrites(func(*http.Request) error {
		n := writes.Add(1)
		if n%2 == 0 {
			return nil
		}
		touch := fmt.Appendf(nil, `{"metadata":{"labels":{"n":"%d"}}}`, n)
		_, err := f.pods.Patch(f.ctx, "p", types.MergePatchType, touch, metav1.PatchOptions{})
		return err
	}), kubelet.Options{BackOff: time.Millisecond, Faults: striking(kubelet.Crash, &crashes)})

	f.create(newPod("p"))
	exits := map[string]bool{}
	pod := f.await(func(pod *corev1.Pod) bool {
		if exit := mainStatus(pod).State.Terminated; exit != nil {
			exits[exit.ContainerID] = true
		}
		return mainStatus(pod).RestartCount == 3
	})
	f.awaitIdle()
	if now := f.current(); len(exits) != 3 || !ready(now) || mainStatus(now).RestartCount != 3 {
		t.Errorf("%d exits were shown, want 3; now %v", len(exits), mainStatus(now))
	}
	if counts, objects := f.eventCounts(pod); counts["BackOff"] != 2 || counts["Started"] != 4 || objects != 7 {
		t.Errorf("got %v in %d Events, want 2 BackOff and 4 Started in 7", counts, objects)
	}
}

// The server validates every status, so this also shows that each is one it accepts.
func TestEveryFailureShowsAndHeals(t *testing.T) {
	waiting := func(reason string) func(*corev1.Pod) bool {
		return func(pod *corev1.Pod) bool {
			state := mainStatus(pod).State.Waiting
			return state != nil && state.Reason == reason
		}
	}
	looping := func(reason string) func(*corev1.Pod) bool {
		return func(pod *corev1.Pod) bool {
			status := mainStatus(pod)
			return waiting("CrashLoopBackOff")(pod) && status.RestartCount >= 2 && status.LastTerminationState.Terminated.Reason == reason
		}
	}
	for failure, shows := range map[kubelet.Failure]func(*corev1.Pod) bool{
		kubelet.Crash:         looping("Error"),
		kubelet.OOM:           looping("OOMKilled"),
		kubelet.StartError:    looping("StartError"),
		kubelet.Liveness:      looping("Completed"),
		kubelet.PullError:     waiting("ImagePullBackOff"),
		kubelet.Pending:       waiting("ContainerCreating"),
		kubelet.Unready:       func(pod *corev1.Pod) bool { return mainStatus(pod).State.Running != nil && !ready(pod) },
		kubelet.Unschedulable: unschedulable,
	} {
		t.Run(string(failure), func(t *testing.T) {
			f := newFixture(t)
			var times atomic.Int32
			times.Store(1 << 30)
			f.start(controlPlane(), kubelet.Options{BackOff: 20 * time.Millisecond, Faults: striking(failure, &times)})
			pod := newPod("p")
			pod.Spec.Containers[0].LivenessProbe = &corev1.Probe{
				ProbeHandler: corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"true"}}},
			}
			f.create(pod)
			f.await(shows)
			f.awaitIdle()

			times.Store(0)
			f.kubelet.Recheck()
			f.awaitIdle()
			if pod := f.current(); !ready(pod) {
				t.Errorf("idle before the pod recovered: %v", pod.Status)
			}
		})
	}
}

func unschedulable(pod *corev1.Pod) bool {
	return condition(pod, corev1.PodScheduled).Reason == corev1.PodReasonUnschedulable
}

func TestStuckTerminationEndsOnRecheck(t *testing.T) {
	f := newFixture(t)
	var times atomic.Int32
	times.Store(1 << 30)
	f.start(controlPlane(), kubelet.Options{Faults: striking(kubelet.StuckTerminating, &times)})
	f.create(newPod("p"))
	f.await(ready)
	f.check(f.pods.Delete(f.ctx, "p", metav1.DeleteOptions{}))
	f.await(func(pod *corev1.Pod) bool { return pod.Status.ObservedGeneration == 2 })
	f.awaitIdle()
	if pod := f.current(); !ready(pod) {
		t.Errorf("a stuck pod has moved on: %v", pod.Status)
	}

	times.Store(0)
	f.kubelet.Recheck()
	f.awaitIdle()
	if _, err := f.pods.Get(f.ctx, "p", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("idle, but the pod is still there: %v", err)
	}
}

func TestKillSparesThePodsSuccessor(t *testing.T) {
	f := newFixture(t)
	var kills atomic.Int32
	kills.Store(1)
	f.start(controlPlane(), kubelet.Options{Faults: striking(kubelet.Kill, &kills)})
	f.create(newPod("p"))
	first := f.awaitDeleted()
	if !ready(first) {
		t.Errorf("the pod went as %v, want still ready", first.Status)
	}

	pod := newPod("p")
	pod.Spec.NodeName = "elsewhere"
	f.create(pod)
	if second := f.await(ready); second.UID == first.UID || second.Status.PodIP == first.Status.PodIP {
		t.Errorf("the successor has UID %s and address %s, as the first had", second.UID, second.Status.PodIP)
	}
}

func TestLaterKubeletCarriesOn(t *testing.T) {
	f := newFixture(t)
	f.start(controlPlane(), kubelet.Options{})
	f.create(newPod("p"))
	before := f.await(ready)
	f.kubelet.Stop()

	f.start(controlPlane(), kubelet.Options{})
	f.awaitIdle()
	if after := f.current(); after.ResourceVersion != before.ResourceVersion {
		t.Errorf("-before +after:\n%s", cmp.Diff(before, after))
	}
	_, err := f.pods.Patch(f.ctx, "p", types.JSONPatchType,
		[]byte(`[{"op":"replace","path":"/spec/containers/0/image","value":"app:2"}]`), metav1.PatchOptions{})
	f.check(err)
	pod := f.await(func(pod *corev1.Pod) bool { return mainStatus(pod).Image == "app:2" })
	if mainStatus(pod).RestartCount != 1 || pod.Status.PodIP != before.Status.PodIP {
		t.Errorf("want one restart at the same address, got %v", pod.Status)
	}
}

func TestFailingWriteIsReportedAndRepeated(t *testing.T) {
	f := newFixture(t)
	errDown := errors.New("down")
	var up atomic.Bool
	reported := make(chan struct{}, 10)
	f.start(beforeStatusWrites(func(*http.Request) error {
		if up.Load() {
			return nil
		}
		return errDown
	}), kubelet.Options{OnError: func(err error) {
		if !errors.Is(err, errDown) {
			t.Error(err)
		}
		reported <- struct{}{}
	}})
	f.create(newPod("p"))
	f.receive(reported)
	f.awaitIdle()
	up.Store(true)
	f.await(ready)
	if len(reported) > 0 {
		t.Error("the error was reported more than once")
	}
}

func TestStartReportsAFailedList(t *testing.T) {
	errDown := errors.New("down")
	config := rest.CopyConfig(controlPlane())
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(req *http.Request) (*http.Response, error) {
			if req.Method == http.MethodGet {
				return nil, errDown
			}
			return next.RoundTrip(req)
		})
	})
	if _, err := kubelet.Start(t.Context(), config, kubelet.Options{}); !errors.Is(err, errDown) {
		t.Errorf("got %v, want %v", err, errDown)
	}
}
