package oracle

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/state"
)

// An obstacle is something that went wrong for the controller though the scenario did not ask for it.
type obstacle struct {
	since time.Duration
	what  string
	// onlyTheUsers is set if the controller did not meet it, as with a `kubectl attach` during a recording.
	onlyTheUsers bool
}

// weighObstacles does not hold against the controller what may follow from an obstacle. A crash stands, and so does keeping silent about it.
func (j review) weighObstacles() {
	obstacles := slices.Concat(blocked(j.h), unpulled(j.h))
	hindered := func(v Violation) bool {
		if v.IsCrash() || v.Invariant == string(scenario.TellsTheUser) {
			return false
		}
		return slices.ContainsFunc(obstacles, func(o obstacle) bool { return !o.onlyTheUsers && (v.At == 0 || v.At >= o.since) })
	}
	excused := j.excuse(hindered)
	for _, o := range obstacles {
		if excused {
			j.doubtf("%s", o.what)
		} else {
			j.Notes = append(j.Notes, o.what)
		}
	}
}

// AllowFor does not hold a failure against a controller that others' objects in a cluster have hindered. It may even exit for that, but not panic.
func (j *Judgement) AllowFor(obstacles []string, h *history.History) {
	panicked := slices.ContainsFunc(h.Entries, func(e history.Entry) bool { return e.Process != nil && e.Process.State == history.Panicked })
	hindered := func(v Violation) bool { return !v.IsCrash() || v.Invariant == string(scenario.NoCrash) && !panicked }
	if len(obstacles) == 0 || !j.excuse(hindered) {
		j.Notes = append(j.Notes, obstacles...)
		return
	}
	j.Doubts = lists.Map(obstacles, func(what string) Doubt { return Doubt{Message: what} })
}

// excuse makes notes of the violations that may follow from something else, and reports whether there were any. The caller says from what, in a doubt.
func (j *Judgement) excuse(mayFollow func(Violation) bool) (excused bool) {
	var standing []Violation
	for _, v := range j.Violations {
		if !mayFollow(v) {
			standing = append(standing, v)
			continue
		}
		excused = true
		j.Notes = append(j.Notes, fmt.Sprintf("%s did not hold, which may follow from that: %s", v.Invariant, v.Message))
	}
	j.Violations = standing
	return excused
}

// blocked lists the requests that failed because the API server would have had to call beyond loopback.
func blocked(h *history.History) (obstacles []obstacle) {
	for _, e := range h.Entries {
		r := e.Request
		if r == nil || r.Answer == nil || !r.Answer.Blocked {
			continue
		}
		what := fmt.Sprintf("the %s's %s of %s was refused, as no fake can answer it and the API server reaches only loopback; what depends on it was not tested",
			r.Actor, r.Verb, strings.TrimSuffix(r.Resource+"/"+r.Subresource, "/"))
		obstacles = withObstacle(obstacles, obstacle{since: e.At, what: what, onlyTheUsers: r.Actor == history.User})
	}
	return obstacles
}

// unpulled lists the images that a node tried to pull and never ran, other than those that were meant to fail.
func unpulled(h *history.History) (obstacles []obstacle) {
	struck := map[types.UID]bool{}
	for _, e := range h.Entries {
		if e.Fault != nil && e.Fault.Pod != "" {
			struck[types.UID(e.Fault.Pod)] = true
		}
	}
	for _, e := range h.Entries {
		r := e.Revision
		if r == nil || r.Author == history.Setup || !history.Is(r.Object, "Pod") || struck[r.Object.GetUID()] {
			continue
		}
		pod := state.AsPod(r.Object)
		for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			image := imageOf(pod, status.Name)
			what := fmt.Sprintf("the node could not pull %s; if that is the right image, the cluster is at fault and not the controller", image)
			switch {
			case status.State.Running != nil || status.ContainerID != "":
				obstacles = slices.DeleteFunc(obstacles, func(o obstacle) bool { return o.what == what })
			case failsToPull(status) && !strings.Contains(image, ".invalid/"):
				obstacles = withObstacle(obstacles, obstacle{since: e.At, what: what})
			}
		}
	}
	return obstacles
}

func imageOf(pod *corev1.Pod, container string) string {
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if c.Name == container {
			return c.Image
		}
	}
	return ""
}

func failsToPull(status corev1.ContainerStatus) bool {
	waiting := status.State.Waiting
	return waiting != nil && slices.Contains([]string{"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull"}, waiting.Reason)
}

// withObstacle keeps the first of each.
func withObstacle(obstacles []obstacle, o obstacle) []obstacle {
	if slices.ContainsFunc(obstacles, func(have obstacle) bool { return have.what == o.what }) {
		return obstacles
	}
	return append(obstacles, o)
}
