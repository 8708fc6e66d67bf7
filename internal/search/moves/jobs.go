package moves

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/search/story"
	"github.com/unsettle-k8s/unsettle/internal/state"
	"github.com/unsettle-k8s/unsettle/internal/untyped"
	"github.com/unsettle-k8s/unsettle/internal/values"
)

var keepRunning = lasting("long-jobs", scenario.Match{Pod: everyPod}, "keep-running")

// longJobs keep running the pods that would finish: those of the subject's creation, or of its last change. Their remedies end them.
func longJobs(w World) []story.Move {
	job := w.lastJobPod()
	if job == nil {
		return nil
	}
	m := story.Move{Name: "its jobs keep running", Early: true}
	for _, earlier := range w.Story.Moves {
		switch {
		case earlier.Role != story.Disturbance || earlier.Early:
		case !m.Early || earlier.Edit == nil || earlier.Steps != nil || earlier.Creates:
			return nil
		default:
			m = story.Move{Name: earlier.Name + ", and the jobs for that keep running", Replaces: earlier.Name, Edit: earlier.Edit}
		}
	}
	m.Steps, m.Judging, m.Next = steps(keepRunning), breaking(), w.whileRunning(job)
	return []story.Move{m}
}

// whileRunning lists how a job may end, and what may happen before it does.
func (w World) whileRunning(job *scenario.PodSelector) []story.Move {
	long := w.Pause()
	if w.Patience > 0 && !w.jobsHaveDeadlines() {
		long = waitFor(lateBy)
	}
	succeed := story.Move{
		Name: "they succeed", Steps: append(slices.Clip(long), scenario.Step{Heal: keepRunning.Inject.Name}),
		Judging: story.Judging{Checks: []scenario.Check{scenario.OrderFree}, Final: true},
	}
	fail := story.Move{
		Name: "they fail, at every try", Steps: steps(lasting("failing", scenario.Match{Pod: job}, "crash")),
		Waits: w.Rest(), Judging: breaking(scenario.TellsTheUser),
	}
	restart := story.Move{
		Name: "the controller restarts meanwhile", Steps: append(slices.Clip(long), story.Control(scenario.Restart)),
		Judging: breaking(scenario.RestartChangesNothing), Next: []story.Move{succeed},
	}
	// The job may rightly fail for this, so only the invariants judge it.
	kill := story.Move{
		Name: "a job's pod is killed", Steps: steps(inject(scenario.Fault{Name: "killed", Match: scenario.Match{Pod: job}, Do: "kill"})),
		Judging: breaking(),
	}
	moves := []story.Move{succeed, fail, restart, kill}
	for _, e := range w.Everyday[:min(len(w.Everyday), mostOfASort)] {
		if len(w.Story.Edits()) == 0 && len(e.Frame) == 0 {
			m := change(e, w.undoing(e).Value)
			m.Name, m.Judging, m.Next = m.Name+" meanwhile", breaking(), []story.Move{succeed}
			moves = append(moves, m)
		}
	}
	return moves
}

// jobsHaveDeadlines reports whether Kubernetes would rightly end one that takes long.
func (w World) jobsHaveDeadlines() bool {
	return slices.ContainsFunc(w.History.Entries, func(e history.Entry) bool {
		return e.Revision != nil && untyped.At(e.Revision.Object, "spec", "activeDeadlineSeconds") != nil
	})
}

// lastJobPod selects, in any run, the last pod that has finished its work since the user's last write. It is nil if none has.
func (w World) lastJobPod() (job *scenario.PodSelector) {
	for _, e := range slices.Backward(w.History.Entries) {
		r := e.Revision
		if r != nil && r.Author == history.User {
			return nil
		}
		if r == nil || !state.IsFinished(r.Object) {
			continue
		}
		if pod := state.AsPod(r.Object); pod.Status.Phase == corev1.PodSucceeded && pod.Spec.RestartPolicy != corev1.RestartPolicyAlways && pod.DeletionTimestamp == nil {
			if ref, named := w.Ref(values.NewObject("Pod", pod.Name, nil).Unstructured); named {
				return scenario.PodsNamed(ref.Name)
			}
			return everyPod
		}
	}
	return nil
}
