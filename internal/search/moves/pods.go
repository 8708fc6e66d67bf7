package moves

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/search/story"
)

// mostContainers bounds those that are made to crash, one at a time.
const mostContainers = 8

var everyPod = scenario.PodsNamed("*")

func (w World) podsRun() bool {
	return slices.ContainsFunc(w.Pods, func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning })
}

// failing makes the pods fail for good, from their start.
func (w World) failing(name, container string, how scenario.Action) story.Move {
	m := story.Move{
		Name: name, Early: true, Judging: breaking(scenario.TellsTheUser),
		Steps: steps(lasting("failing", scenario.Match{Pod: everyPod, Container: container}, how)),
	}
	if !w.podsRun() {
		m.Meanwhile = w.Rest() // a Job takes minutes to give up
	}
	return m
}

func failingPods(w World) (moves []story.Move) {
	if len(w.Pods) == 0 {
		return nil
	}
	if w.podsRun() {
		later := w.failing("its pods, once ready, begin to crash", "", "crash")
		later.Early = false
		moves = append(moves, later)
	}
	var containers []string
	for _, pod := range w.Pods {
		for _, c := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
			if !slices.Contains(containers, c.Name) && len(containers) < mostContainers {
				containers = append(containers, c.Name)
				moves = append(moves, w.failing("its container "+c.Name+" crashes at every start", c.Name, "crash"))
			}
		}
	}
	return append(moves, w.failing("no image can be pulled", "", "pull-error"), w.failing("its pods cannot be scheduled", "", "unschedulable"))
}

// failingSidecars crash a container that a service mesh would add.
func failingSidecars(w World) []story.Move {
	if !w.podsRun() {
		return nil
	}
	mesh := corev1.Container{Name: "mesh", Image: "busybox:1.36"}
	first := w.failing("an injected init container crashes at every start", mesh.Name, "crash")
	first.Admission = []scenario.Injection{{InitContainers: []corev1.Container{mesh}}}
	mesh.ReadinessProbe = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(15021)}}}
	sidecar := w.failing("an injected sidecar crashes at every start", mesh.Name, "crash")
	sidecar.Admission = []scenario.Injection{{Containers: []corev1.Container{mesh}}}
	return []story.Move{sidecar, first}
}

func podLosses(w World) []story.Move {
	if !w.podsRun() {
		return nil
	}
	loss := func(name string, how scenario.Action) story.Move {
		return story.Move{Name: "a pod is " + name, Steps: steps(inject(scenario.Fault{Name: name, Match: scenario.Match{Pod: everyPod}, Do: how})), Judging: by(scenario.OrderFree, scenario.SparesTheHealthy)}
	}
	return []story.Move{loss("killed", "kill"), loss("evicted", "evict")}
}

func slowPods(w World) []story.Move {
	if len(w.Pods) == 0 || w.Patience == 0 {
		return nil
	}
	slow := inject(scenario.Fault{Name: "slow-start", Match: scenario.Match{Pod: everyPod}, Do: "pending", Times: scenario.All})
	return []story.Move{{
		Name: "its pods take ten minutes to start", Early: true, Steps: steps(slow), Judging: by(scenario.OrderFree),
		Meanwhile: steps(scenario.Step{Advance: scenario.Duration(10*time.Minute + 30*time.Second)}, scenario.Step{Heal: slow.Inject.Name}),
	}}
}
