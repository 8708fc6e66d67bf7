package hunt

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// injected is the name of the container that a service mesh would add.
const injected = "mesh"

var everyPod = scenario.PodsNamed("*")

// podStories make the pods fail for good, in each of their containers, and take one away.
func podStories(from story) (stories []story) {
	if len(from.plain.Pods) == 0 {
		return nil
	}
	running := slices.ContainsFunc(from.plain.Pods, func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning })
	failing := func(container string, how scenario.Action) scenario.Step {
		return scenario.Step{Inject: &scenario.Fault{Name: "failing", Match: scenario.Match{Pod: everyPod, Container: container}, Do: how, Times: scenario.All, Permanent: true}}
	}
	fails := func(sort, did string, later int, fault scenario.Step, admission ...scenario.Injection) {
		stories = append(stories, from.as(coverage.World, sort, later, func(s story) draft {
			steps := then([]scenario.Step{fault}, s.create(s.subject)...)
			if !running {
				steps = append(steps, s.rest()) // a Job takes minutes to give up
			}
			return draft{did: "after " + did, steps: steps, admission: admission, checks: []scenario.Check{scenario.TellsTheUser}, endsElsewhere: true}
		}))
	}
	for i, name := range containersOf(from.plain.Pods) {
		fails("a container crashes", "its container "+name+" crashes at every start", i, failing(name, "crash"))
	}
	fails("an image is missing", "no image can be pulled", 2, failing("", "pull-error"))
	fails("no node fits", "its pods cannot be scheduled", 2, failing("", "unschedulable"))
	if !running {
		return stories
	}

	helper := corev1.Container{Name: injected, Image: "busybox:1.36"}
	sidecar := helper
	sidecar.ReadinessProbe = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(15021)}}}
	fails("a sidecar crashes", "an injected sidecar crashes at every start", 1, failing(injected, "crash"), scenario.Injection{Containers: []corev1.Container{sidecar}})
	fails("an init container crashes", "an injected init container crashes at every start", 1, failing(injected, "crash"), scenario.Injection{InitContainers: []corev1.Container{helper}})

	stories = append(stories, from.as(coverage.World, "pods begin to crash", 0, func(s story) draft {
		return draft{
			did: "after its pods, once ready, begin to crash", checks: []scenario.Check{scenario.TellsTheUser}, endsElsewhere: true,
			steps: then(s.create(s.subject), s.pause(), failing("", "crash")),
		}
	}))
	for _, loss := range []struct {
		how scenario.Action
		did string
	}{{"kill", "killed"}, {"evict", "evicted"}} {
		stories = append(stories, from.as(coverage.World, "a pod is "+loss.did, 1, func(s story) draft {
			fault := &scenario.Fault{Name: loss.did, Match: scenario.Match{Pod: everyPod}, Do: loss.how}
			return draft{
				did: "after a pod is " + loss.did, checks: []scenario.Check{scenario.RestoresChildren, scenario.OrderFree},
				steps: then(s.create(s.subject), s.pause(), scenario.Step{Inject: fault}),
			}
		}))
	}
	return stories
}

// containersOf names the first few containers, the main one first.
func containersOf(pods []*corev1.Pod) (names []string) {
	for _, pod := range pods {
		for _, c := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
			if !slices.Contains(names, c.Name) && len(names) < mostOfAnything {
				names = append(names, c.Name)
			}
		}
	}
	return names
}
