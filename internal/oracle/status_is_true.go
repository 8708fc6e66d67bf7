package oracle

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/unsettle-k8s/unsettle/internal/hint"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/podinfo"
	"github.com/unsettle-k8s/unsettle/internal/state"
)

// theStatusIsTrue finds a status that says of a stuck rollout just what it said when all was well.
func theStatusIsTrue(t *trace) ruling {
	change := t.changeAtRest()
	if change == nil {
		return notJudged("no step changes an object of the user's after a `settle`")
	}
	before, subject := t.before(change.step), t.end.Now(change.after)
	// In a chain, the object may have started in an earlier trial.
	healthy := cmp.Or(t.stateOf(t.Runs[Healthy]), before)
	ready := healthy.Find(before.Label(change.before))
	starting := whileStarting(healthy, ready)
	switch {
	case subject == nil || before.Trouble() != "":
		return notJudged("the object was not healthy before the change, or has gone")
	case starting == nil || len(history.Diff(starting.Object["status"], ready.Object["status"])) == 0:
		return notJudged("its status does not follow its pods in a healthy run either")
	}
	stuck := t.stuckNewPod(before)
	if stuck == nil || t.statusDiffers(subject, before) || len(t.end.Says(t.h.Start(change.step)).Without(before.EverSaid()).Such(state.Statement.Complains)) > 0 {
		return holds
	}
	label, whenReady := t.end.Label(subject), healthy.StatusOf(ready).Without(healthy.StatusOf(starting))
	return t.broken(Departure{Violation: Violation{
		Cause:       subject.GetKind() + " status",
		Message:     fmt.Sprintf("the status of %s is the same as when it was healthy, though only old pods serve and the new Pod/%s is not ready", label, t.end.Name(stuck.Name)),
		Differences: []state.Difference{{Key: label + " status", Have: subject.Object["status"], Want: Words("a status which says that the new pods are not ready")}},
		Outcome:     Outcome{subject.GetKind() + " looks healthy in a stuck rollout", subject.GetKind() + " looks healthy"},
	}}).unless(
		func() string {
			return when(!t.speaksOfItsGeneration(subject), "its status does not say which generation it is about")
		},
		func() string {
			return when(len(whenReady.Fitting(hint.Availability)) > 0 && len(whenReady.Fitting(hint.Completion)) == 0, "it says only that it is available, which the old pods make true")
		})
}

// stuckNewPod returns a pod of a new form that is not ready, if none of those is and an old one is. Otherwise it is nil.
func (t *trace) stuckNewPod(before *state.State) *corev1.Pod {
	oldForms := lists.Map(before.Pods, state.Form)
	isNew := func(pod *corev1.Pod) bool { return !slices.Contains(oldForms, state.Form(pod)) }
	pods := lists.Drop(t.end.Pods, func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodSucceeded })
	ready := lists.Keep(pods, podinfo.Ready)
	if len(ready) == 0 || slices.ContainsFunc(ready, isNew) {
		return nil
	}
	return cmp.Or(lists.Keep(pods, isNew)...)
}

// statusDiffers leaves out the fields that only repeat the spec.
func (t *trace) statusDiffers(subject state.Object, before *state.State) bool {
	expected := state.Expected{States: []*state.State{before}, Noise: t.Noise}
	return slices.ContainsFunc(expected.Compare(t.end), func(d state.Difference) bool {
		text, isText := d.Have.(string)
		return d.Object() == t.end.Label(subject) && d.InStatus() && (!isText || !state.Mentions(state.TextOf(subject), text))
	})
}

func (t *trace) speaksOfItsGeneration(subject state.Object) bool {
	return slices.ContainsFunc(history.Diff(nil, subject.Object["status"]), func(leaf history.Change) bool {
		return strings.HasSuffix(leaf.Path, "Generation") && leaf.To == subject.GetGeneration()
	})
}
