package moves

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/podinfo"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/search/story"
	"github.com/unsettle-k8s/unsettle/internal/untyped"
)

const (
	// awayFor is longer than operators wait before they fail over, and shorter than Kubernetes does before it evicts.
	awayFor = scenario.Duration(2 * time.Minute)
	// mostMembers bounds the pods that are taken away, one at a time. Any may be the primary.
	mostMembers = 3
)

// failovers take one pod of several away for a while, if the pods have parts to play.
func failovers(w World) (moves []story.Move) {
	ready := lists.Keep(w.Pods, podinfo.Ready)
	if len(ready) < 2 || !w.podsHaveRoles() {
		return nil
	}
	meanwhile := w.Pause()
	if w.Patience > 0 {
		meanwhile = waitFor(awayFor)
	}
	taken := map[string]bool{}
	for _, pod := range ready {
		one := w.like(pod)
		if taken[one.Text] || len(taken) == mostMembers {
			continue
		}
		taken[one.Text] = true
		label := "Pod/" + one.Text
		if one == everyPod {
			label = "a pod"
		}
		slow := inject(scenario.Fault{Name: "slow-return", Match: scenario.Match{Pod: everyPod}, Do: "pending", Times: scenario.All})
		kill := inject(scenario.Fault{Name: "gone", Match: scenario.Match{Pod: one}, Do: "kill"})
		moves = append(moves, story.Move{
			Name:  label + " is killed, and is slow to come back",
			Steps: slices.Concat(steps(slow, kill), meanwhile, steps(scenario.Step{Heal: slow.Inject.Name})), Judging: by(scenario.OrderFree),
		})
		if slices.ContainsFunc(ready, func(other *corev1.Pod) bool { return other.Spec.NodeName != pod.Spec.NodeName }) {
			loss := inject(scenario.Fault{Name: "cut-off", Match: scenario.Match{Pod: one}, Do: "node-loss"})
			moves = append(moves, story.Move{
				Name:  "the node of " + label + " is lost for a while",
				Steps: slices.Concat(steps(loss), meanwhile, steps(scenario.Step{Heal: loss.Inject.Name})), Judging: by(scenario.OrderFree),
			})
		}
	}
	return moves
}

// podsHaveRoles reports whether a fake has answered for a pod, or keeps state for some.
func (w World) podsHaveRoles() bool {
	return slices.ContainsFunc(w.History.Entries, func(e history.Entry) bool {
		return e.Request != nil && e.Request.Pod != "" && e.Request.Op != "" || e.Fake != nil && len(untyped.List(e.Fake.State, "pods")) > 0
	})
}
