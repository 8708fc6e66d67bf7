package workspace

import (
	"errors"
	"reflect"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsettle-k8s/unsettle/controllers/workspace/api"
)

var now = time.Date(2025, 1, 1, 12, 0, 0, 0, time.UTC)

func waiting(reason string) corev1.ContainerState {
	return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}
}

func running(age time.Duration) corev1.ContainerState {
	return corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(now.Add(-age))}}
}

func exited(reason string, code int32) corev1.ContainerState {
	return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: reason, ExitCode: code}}
}

// podWith returns a pod with a container of every role and a status for one.
// Any restarts followed an OOM kill. The pod is Ready if that container runs.
func podWith(name string, state corev1.ContainerState, restarts int32) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "ws-test-0"}, Spec: corev1.PodSpec{
		NodeName:       "node",
		InitContainers: []corev1.Container{{Name: "setup"}, {Name: "native", RestartPolicy: new(corev1.ContainerRestartPolicyAlways)}},
		Containers:     []corev1.Container{{Name: "main"}, {Name: "proxy"}},
	}}
	status := corev1.ContainerStatus{Name: name, State: state, RestartCount: restarts}
	if restarts > 0 {
		status.LastTerminationState = exited("OOMKilled", 137)
	}
	if name == "setup" || name == "native" {
		pod.Status.InitContainerStatuses = []corev1.ContainerStatus{status}
	} else {
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{status}
	}
	if state.Running != nil {
		pod.Status.Phase = corev1.PodRunning
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	}
	return pod
}

func TestState(t *testing.T) {
	healthy := podWith("main", running(0), 0)
	deleted := healthy.DeepCopy()
	deleted.DeletionTimestamp = &metav1.Time{Time: now}
	unschedulable := &corev1.Pod{Status: corev1.PodStatus{Conditions: []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable},
	}}}
	looping := func(name string) *corev1.Pod { return podWith(name, waiting("CrashLoopBackOff"), 3) }

	tests := []struct {
		name    string
		pod     *corev1.Pod
		paused  bool
		problem error
		defect  string
		want    api.State
	}{
		{name: "no pod", want: api.StatePending},
		{name: "paused", paused: true, want: api.StatePaused},
		{name: "pausing", paused: true, pod: healthy, want: api.StateTerminating},
		{name: "ready but deleted", pod: deleted, want: api.StateTerminating},
		{name: "ready", pod: healthy, want: api.StateRunning},
		{name: "bad option", pod: healthy, problem: errors.New("unknown"), want: api.StateError},
		{name: "unschedulable", pod: unschedulable, want: api.StateError},
		{name: "initializing", pod: podWith("main", waiting("PodInitializing"), 0), want: api.StatePending},
		{name: "one exit", pod: podWith("main", exited("Error", 1), 0), want: api.StatePending},
		{name: "one restart", pod: podWith("main", running(0), 1), want: api.StateRunning},
		{name: "recovered", pod: podWith("main", running(probation), 5), want: api.StateRunning},
		{name: "init container done at last", pod: podWith("setup", exited("Completed", 0), 2), want: api.StatePending},
		{name: "sidecar keeps completing", pod: podWith("native", exited("Completed", 0), 2), want: api.StateError},
		{name: "bad config", pod: podWith("main", waiting("CreateContainerConfigError"), 0), want: api.StateError},
		{name: "init container ignored", pod: looping("setup"), defect: ignoreInitContainers, want: api.StatePending},
		{name: "sidecar not ignored", pod: looping("native"), defect: ignoreInitContainers, want: api.StateError},
		{name: "sidecar ignored", pod: looping("proxy"), defect: ignoreSidecars, want: api.StatePending},
		{name: "native sidecar ignored", pod: looping("native"), defect: ignoreSidecars, want: api.StatePending},
		{name: "init container not ignored", pod: looping("setup"), defect: ignoreSidecars, want: api.StateError},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			got := summarize(test.paused, observation{pod: test.pod, problem: test.problem, now: now}, test.defect)
			if got.state != test.want {
				t.Errorf("got %+v, want %s", got, test.want)
			}
		})
	}
}

func TestErrorHoldsStillThroughALoop(t *testing.T) {
	for name, subject := range map[string]string{
		"main": `Container "main"`, "setup": `Init container "setup"`, "native": `Sidecar "native"`, "proxy": `Sidecar "proxy"`,
	} {
		crash := subject + " keeps failing: CrashLoopBackOff (OOMKilled, exit code 137)"
		pull := subject + " keeps failing: ImagePullBackOff"
		for i, stage := range []struct {
			pod     *corev1.Pod
			message string
			recheck time.Duration
		}{
			{podWith(name, exited("OOMKilled", 137), 1), crash, 0},
			{podWith(name, waiting("CrashLoopBackOff"), 1), crash, 0},
			{podWith(name, running(time.Second), 2), crash, probation - time.Second},
			{podWith(name, waiting("ErrImagePull"), 0), pull, 0},
			{podWith(name, waiting("ImagePullBackOff"), 0), pull, 0},
		} {
			want := summary{state: api.StateError, message: stage.message, recheck: stage.recheck}
			if got := summarize(false, observation{pod: stage.pod, now: now}, ""); got != want {
				t.Errorf("%s, stage %d: got %+v, want %+v", name, i, got, want)
			}
		}
	}
}

func TestPendingRestart(t *testing.T) {
	redirected := api.OptionStatus{Desired: "b", RedirectChain: []api.RedirectStep{{Source: "a", Target: "b"}}}
	tests := []struct {
		name, defect string
		options      api.OptionStatuses
		before, want bool
	}{
		{name: "image redirected", options: api.OptionStatuses{ImageConfig: redirected}, want: true},
		{name: "pod redirected", options: api.OptionStatuses{PodConfig: redirected}, want: true},
		{name: "redirect removed", before: true},
		{name: "redirect removed, with the defect", before: true, defect: stickyPendingRestart, want: true},
	}
	for _, test := range tests {
		workspace := &api.Workspace{Status: api.WorkspaceStatus{PendingRestart: test.before}}
		if got, _ := desiredStatus(workspace, observation{options: test.options}, test.defect); got.PendingRestart != test.want {
			t.Errorf("%s: got %t, want %t", test.name, got.PendingRestart, test.want)
		}
	}
}

func TestPauseTime(t *testing.T) {
	for _, test := range []struct {
		paused       bool
		before, want int64
	}{{true, 0, now.UnixMilli()}, {true, 42, 42}, {false, 42, 0}} {
		workspace := &api.Workspace{Spec: api.WorkspaceSpec{Paused: test.paused}, Status: api.WorkspaceStatus{PauseTime: test.before}}
		if got, _ := desiredStatus(workspace, observation{now: now}, ""); got.PauseTime != test.want {
			t.Errorf("%+v: got %d", test, got.PauseTime)
		}
	}
}

func TestDescribePod(t *testing.T) {
	want := api.PodStatus{
		Name:           "ws-test-0",
		NodeName:       "node",
		Containers:     []api.Container{{Name: "main"}, {Name: "proxy"}},
		InitContainers: []api.Container{{Name: "setup"}, {Name: "native"}},
	}
	if got := describePod(podWith("main", running(0), 0)); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
