package oracle

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/podinfo"
	"github.com/unsettle-k8s/unsettle/internal/state"
	"github.com/unsettle-k8s/unsettle/internal/untyped"
)

// thePodsAreCurrent finds a pod that goes on running with data which it read at its start, and which the controller has since changed.
func thePodsAreCurrent(t *trace) ruling {
	change := t.changeAtRest()
	if change == nil {
		return notJudged("no step changes an object of the user's after a `settle`")
	}
	before := t.before(change.step)
	if !slices.ContainsFunc(before.Pods, podinfo.Ready) {
		return notJudged("no pod was ready before the change")
	}
	var departures []Departure
	for _, pod := range t.end.Pods {
		if !slices.ContainsFunc(before.Pods, func(old *corev1.Pod) bool { return sameProcesses(old, pod) }) {
			continue
		}
		for _, read := range podinfo.ReadAtStart(pod) {
			old := cmp.Or(before.Children.OfKind(read.Kind).Where(func(o state.Object) bool { return o.GetName() == read.Name && o.GetNamespace() == pod.Namespace })...)
			if old == nil || t.end.Now(old) == nil || reflect.DeepEqual(dataOf(old, read.Key), dataOf(t.end.Now(old), read.Key)) {
				continue
			}
			d := state.Difference{Key: t.end.Label(old) + " data", Have: Words("changed after the pod started"), Want: Words("the same as the running pod has read")}
			departures = append(departures, Departure{Excuse: when(t.reached(pod, change.step), "the controller called the pod, and may have told it"), Violation: Violation{
				Message: fmt.Sprintf("%s has changed, but Pod/%s reads it only at its start, through %s, and keeps running", t.end.Label(old), t.end.Name(pod.Name), read.Through),
				Cause:   causeOf(d, t.end), Differences: []state.Difference{d}, Outcome: outcomef("Pods run on with the old %s", read.Kind),
			}})
		}
	}
	r := t.broken(departures...)
	return r.unless(
		func() string { return heldBack(change.after) },
		func() string { return t.saidWhyNot(change.step, before, r.departure.Differences[0]) })
}

func sameProcesses(old, pod *corev1.Pod) bool {
	return old.UID == pod.UID && podinfo.Ready(pod) && slices.EqualFunc(old.Status.ContainerStatuses, pod.Status.ContainerStatuses, func(a, b corev1.ContainerStatus) bool {
		return a.RestartCount == b.RestartCount
	})
}

// dataOf returns one value of a ConfigMap or a Secret or, for no key, all.
func dataOf(o state.Object, key string) any {
	if key == "" {
		return o.Object["data"]
	}
	return untyped.At(o.Object["data"], key)
}

// reached reports whether the controller called a pod, or anything else that may stand for it, after a step.
func (t *trace) reached(pod *corev1.Pod, step int) bool {
	return slices.ContainsFunc(t.h.Entries[t.h.Start(step):], func(e history.Entry) bool {
		r := e.Request
		return r != nil && r.Actor == history.Controller && (r.Pod == pod.Namespace+"/"+pod.Name || r.Fake != "" && r.IsWrite())
	})
}
