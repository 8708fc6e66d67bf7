package moves

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/podinfo"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/search/story"
	"github.com/unsettle-k8s/unsettle/internal/values"
)

const (
	// missingImage is in a domain that is reserved never to exist.
	missingImage = "registry.invalid/missing:1"
	// mostOfASort bounds the images, and the sizes, that the pods are broken with.
	mostOfASort = 2
)

var noSuchImage = lasting("no-such-image", scenario.Match{Image: missingImage + "*"}, "pull-error")

// lasting injects a fault that the end of the run does not heal.
func lasting(name string, match scenario.Match, do scenario.Action) scenario.Step {
	return inject(scenario.Fault{Name: name, Match: match, Do: do, Times: scenario.All, Permanent: true})
}

// breaking is the judging of a move that leaves the subject broken.
func breaking(checks ...scenario.Check) story.Judging {
	return story.Judging{Checks: checks, Broken: true, HindersDeletion: true}
}

// everyday lists edits of one sort, if the story is the sample as it is written and has running pods.
func (w World) everyday(fits func(values.Edit) bool) []values.Edit {
	if len(w.Story.Names(story.Disturbance)) > 0 || !w.podsRun() {
		return nil
	}
	edits := lists.Keep(w.Everyday, func(e values.Edit) bool { return fits(e) && len(e.Frame) == 0 })
	return edits[:min(len(edits), mostOfASort)]
}

// mending gives a field a value after which all should be well. then comes once the controller has had its turn.
func (w World) mending(name string, e values.Edit, then ...scenario.Step) story.Move {
	m := story.Move{Name: name, Edit: &e, Waits: w.Pause(), Judging: story.Judging{Checks: []scenario.Check{scenario.FollowsSpec}, Final: true}}
	if len(then) > 0 {
		m.Waits = slices.Concat(w.Pause(), then, w.Pause())
	}
	return m
}

// undoing takes an edit back to the sample's value.
func (w World) undoing(e values.Edit) values.Edit {
	e.Value, e.Words = e.Path.In(values.Framed(w.Story.Subject, e).Object), ""
	return e
}

// badImages roll out an image that cannot be pulled. The user then goes back or on, perhaps after scaling.
func badImages(w World) (moves []story.Move) {
	for _, good := range w.everyday(values.Edit.IsOfAnImage) {
		bad := values.Edit{Path: good.Path, Value: missingImage}
		back := w.mending("that is taken back", w.undoing(bad))
		next := []story.Move{back, w.mending("it changes on to "+values.Brief(good.Value), good)}
		for _, size := range w.everyday(values.Edit.IsOfASize) {
			scaling := change(size, w.undoing(size).Value)
			scaling.Judging, scaling.Next = breaking(scenario.SparesTheHealthy), []story.Move{w.mending("the image is put right", w.undoing(bad))}
			next = append(next, scaling)
		}
		moves = append(moves, story.Move{
			Name: good.Path.String() + " changes to one that cannot be pulled", Steps: steps(noSuchImage), Edit: &bad, Judging: breaking(scenario.StatusIsTrue), Next: next,
		})
	}
	return moves
}

// mendedImages begin with an image that cannot be pulled, and then have the sample's.
func mendedImages(w World) (moves []story.Move) {
	for _, good := range w.everyday(values.Edit.IsOfAnImage) {
		bad := values.Edit{Path: good.Path, Value: missingImage}
		moves = append(moves, story.Move{
			Name: good.Path.String() + " cannot be pulled", Early: true, Steps: steps(noSuchImage), Edit: &bad,
			Judging: breaking(), Next: []story.Move{w.mending("that is put right", w.undoing(bad))},
		})
	}
	return moves
}

// slowRollouts change the image while no new pod starts, and change it back in the middle of that rollout.
func slowRollouts(w World) (moves []story.Move) {
	slow := lasting("slow-start", scenario.Match{Pod: everyPod}, "pending")
	for _, e := range w.everyday(values.Edit.IsOfAnImage) {
		moves = append(moves, story.Move{
			Name: e.Path.String() + " changes while new pods stay pending", Steps: steps(slow), Edit: &e, Judging: breaking(scenario.StatusIsTrue),
			Next: []story.Move{w.mending("that is taken back before they start", w.undoing(e), scenario.Step{Heal: slow.Inject.Name})},
		})
	}
	return moves
}

// fullClusters scale up where there is no room. The user then scales back, or there is room again.
func fullClusters(w World) (moves []story.Move) {
	full := lasting("no-room", scenario.Match{Pod: everyPod}, "unschedulable")
	running := lists.Count(w.Pods, func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning })
	quota := values.NewObject("ResourceQuota", "full", object{"spec": object{"hard": object{"pods": fmt.Sprint(running)}}})
	lifted, _ := Removal(scenario.RefTo(quota.Unstructured, w.History.Kinds))
	for _, e := range w.everyday(values.Edit.IsOfASize) {
		for _, way := range []struct {
			while       string
			begin       []scenario.Step
			end         scenario.Step
			whenItsOver string
		}{
			{"no node has room", steps(full), scenario.Step{Heal: full.Inject.Name}, "a node has room again"},
			{"a quota allows no more pods", steps(story.Apply(quota), story.Settle), lifted, "the quota is lifted"},
		} {
			room := story.Move{Name: way.whenItsOver, Steps: steps(way.end), Waits: w.Rest(), Judging: story.Judging{Checks: []scenario.Check{scenario.FollowsSpec}, Final: true}}
			moves = append(moves, story.Move{
				Name: e.Path.String() + " goes up while " + way.while, Steps: way.begin, Edit: &e, Judging: breaking(scenario.SparesTheHealthy),
				Next: []story.Move{w.mending("it goes back down", w.undoing(e)), room},
			})
		}
	}
	return moves
}

// sickPods make one pod of several unready. It then recovers.
func sickPods(w World) []story.Move {
	ready := lists.Keep(w.Pods, podinfo.Ready)
	if len(ready) < 2 {
		return nil
	}
	sick := lasting("sick", scenario.Match{Pod: w.like(ready[len(ready)-1])}, "unready")
	sick.Inject.Times = 1
	recovers := story.Move{Name: "it recovers", Steps: steps(scenario.Step{Heal: sick.Inject.Name}), Judging: story.Judging{Checks: []scenario.Check{scenario.OrderFree}, Final: true}}
	return []story.Move{{Name: "one pod is no longer ready", Steps: steps(sick), Judging: breaking(scenario.SparesTheHealthy), Next: []story.Move{recovers}}}
}

// like selects a pod by its name, or any pod if that name is made up.
func (w World) like(pod *corev1.Pod) *scenario.PodSelector {
	if ref, named := w.Ref(values.NewObject("Pod", pod.Name, nil).Unstructured); named && !strings.Contains(ref.Name, "*") {
		return scenario.PodsNamed(ref.Name)
	}
	return everyPod
}

// remedies are what a user, or the world, does about the last move that broke the subject.
func remedies(w World) []story.Move {
	for _, m := range slices.Backward(w.Story.Moves) {
		if m.Broken {
			return m.Next
		}
	}
	return nil
}
