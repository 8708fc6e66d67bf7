package kubelet

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const forever = 1 << 30

// faults maps "failure" or "failure container" to how many more times it strikes.
type faults map[string]int

func (f faults) strike(_ *corev1.Pod, c *corev1.Container, failure Failure) bool {
	ofPod := failure == Kill || failure == Pending || failure == Unschedulable || failure == StuckTerminating
	if (c == nil) != ofPod {
		panic(fmt.Sprintf("%s asked with container %v", failure, c))
	}
	key := string(failure)
	if c != nil {
		key += " " + c.Name
	}
	if f[key] == 0 {
		return false
	}
	if !failure.Lasting() {
		f[key]--
	}
	return true
}

// sim plays the API server and the clock for one machine.
type sim struct {
	world    world
	machine  *machine
	faults   faults
	describe func(*corev1.Pod) string
	gone     bool

	states []string // each differs from the one before
	events []event
	waits  []time.Duration
	paced  int
}

func newSim(spec corev1.PodSpec, f faults, describe func(*corev1.Pod) string) *sim {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "p", UID: "uid", Generation: 1},
		Spec:       *spec.DeepCopy(),
		Status:     corev1.PodStatus{Phase: corev1.PodPending},
	}
	s := &sim{machine: newMachine(pod, "198.51.100.2", realBackOff), faults: faults{}, describe: describe}
	maps.Copy(s.faults, f)
	s.world = world{pod: pod, placement: placement{node: nodeName}, now: time.Unix(1e9, 0), faults: s.faults.strike}
	s.show(describe(pod))
	return s
}

func (s *sim) show(state string) {
	if len(s.states) == 0 || s.state() != state {
		s.states = append(s.states, state)
	}
}

func (s *sim) state() string { return s.states[len(s.states)-1] }

// step takes a stage or a wait, and reports whether there was one. It sits out
// the back-off of an established loop only if patient.
func (s *sim) step(patient bool) bool {
	if s.gone {
		return false
	}
	next := s.machine.plan(s.world)
	if next.action == idle {
		if next.wakeAt.IsZero() || !next.busy && !patient {
			return false
		}
		s.waits = append(s.waits, next.wakeAt.Sub(s.world.now))
		s.world.now = next.wakeAt
		return true
	}
	if next.paced() {
		s.paced++
		next = s.machine.plan(s.world)
	}
	s.events = append(s.events, s.machine.take(s.world, next)...)

	pod := s.world.pod
	switch next.action {
	case bind:
		pod.Spec.NodeName = nodeName
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionTrue}}
	case remove:
		s.delete(0)
		return true
	case signal:
	default:
		pod.Status = s.machine.status(pod)
	}
	s.show(s.describe(pod))
	return true
}

// settle runs for as long as a Kubelet would be busy.
func (s *sim) settle() {
	for range 200 {
		if !s.step(false) {
			return
		}
	}
	panic("the pod never comes to rest:\n" + strings.Join(s.states, "\n"))
}

func (s *sim) delete(grace int64) {
	pod := s.world.pod
	pod.Generation++
	pod.DeletionTimestamp, pod.DeletionGracePeriodSeconds = new(s.world.stamp()), &grace
	s.show(s.describe(pod))
	if grace == 0 && len(pod.Finalizers) == 0 {
		s.gone = true
		s.events = append(s.events, s.machine.vanish(pod)...)
		s.show("gone")
	}
}

func (s *sim) setImage(image string) {
	s.world.pod.Generation++
	for _, c := range s.machine.containers {
		c.spec(s.world.pod).Image = image
	}
}

func (s *sim) setFaults(f faults) {
	clear(s.faults)
	maps.Copy(s.faults, f)
	s.machine.recheck()
}

// brief describes a pod in about as much detail as kubectl get does.
func brief(pod *corev1.Pod) string {
	words := []string{string(pod.Status.Phase)}
	if pod.DeletionTimestamp != nil {
		words = append(words, "Terminating")
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue {
			words = append(words, "Ready")
		} else if c.Reason == corev1.PodReasonUnschedulable {
			words = append(words, c.Reason)
		}
	}
	for _, c := range allStatuses(pod) {
		word := c.Name + "=" + describeState(c.State)
		if c.RestartCount > 0 {
			word += fmt.Sprintf("#%d", c.RestartCount)
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func allStatuses(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

func describeState(state corev1.ContainerState) string {
	switch {
	case state.Running != nil:
		return "running"
	case state.Waiting != nil:
		return state.Waiting.Reason
	case state.Terminated != nil:
		return fmt.Sprintf("%s/%d", state.Terminated.Reason, state.Terminated.ExitCode)
	}
	return "none"
}
