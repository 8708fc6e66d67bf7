package oracle

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unsettle-k8s/unsettle/internal/hint"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/podinfo"
	"github.com/unsettle-k8s/unsettle/internal/state"
)

const claimKind = "PersistentVolumeClaim"

// An upset is the last change to the user's objects, or the last fault on pods.
type upset struct {
	*trace
	step int
	// change is nil for a fault.
	change *userWrite
	from   *state.State
}

// theHealthyAreSpared finds a claim, or a ready pod, that is deleted only to be made again as it was.
func theHealthyAreSpared(t *trace) ruling {
	u := upset{trace: t, step: -1, change: t.changeAtRest()}
	if u.change != nil {
		u.step = u.change.step
	}
	for i, step := range t.steps {
		if i > u.step && failsPods(step) {
			u.step, u.change = i, nil
		}
	}
	if u.step < 0 {
		return notJudged("no step changes an object of the user's after a `settle`, or makes a pod fail")
	}
	u.from = t.before(u.step)
	if !slices.ContainsFunc(u.from.Pods, podinfo.Ready) && len(u.from.All(claimKind+".")) == 0 {
		return notJudged("there was no ready pod and no claim to spare")
	}
	return t.broken(slices.Concat(u.lostClaims(), u.lostPods())...).unless(u.saidSo, u.askedFor)
}

func (u upset) lostClaims() (departures []Departure) {
	for _, old := range u.from.All(claimKind + ".") {
		now := cmp.Or(u.end.All(claimKind + ".").Where(func(o state.Object) bool { return history.IDOf(o) == history.IDOf(old) })...)
		if now == nil || old.GetDeletionTimestamp() != nil || now.GetUID() == old.GetUID() && now.GetDeletionTimestamp() == nil || goesWithItsPod(u.from, old) {
			continue
		}
		if now.GetUID() == old.GetUID() && !slices.ContainsFunc(u.end.Pods, func(pod *corev1.Pod) bool { return uses(pod, old) }) {
			continue // it is on its way out, and nothing needs it
		}
		label := u.from.Label(old)
		departures = append(departures, Departure{Excuse: when(!reflect.DeepEqual(askedOf(old), askedOf(now)), "the change may need another volume"), Violation: Violation{
			Message: label + " is deleted with its data, though it is still needed", Cause: claimKind, At: u.h.End,
			Differences: []state.Difference{{Key: label, Have: Words("deleted"), Want: Words("kept")}},
			Outcome:     Outcome{claimKind + " is deleted with its data", "A volume is deleted with its data"},
		}})
	}
	return departures
}

// goesWithItsPod recognises the claim of an ephemeral volume.
func goesWithItsPod(s *state.State, claim state.Object) bool {
	return s.All("Pod.").Any(func(pod state.Object) bool { return s.Owns(pod, claim) })
}

func uses(pod *corev1.Pod, claim state.Object) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == claim.GetName()
	})
}

// askedOf is a claim's spec, without the volume that it was given.
func askedOf(claim state.Object) map[string]any {
	spec, _, _ := unstructured.NestedMap(claim.Object, "spec")
	delete(spec, "volumeName")
	return spec
}

// lostPods pairs each pod that has gone with a new one of the same form. It judges only a fault and a change of size, as any other change may need a restart.
func (u upset) lostPods() (departures []Departure) {
	if u.change != nil && !u.resizes() || u.reconfigured() {
		return nil
	}
	struck := sets.New[types.UID]()
	for _, e := range u.h.Entries {
		if e.Fault != nil {
			struck.Insert(types.UID(e.Fault.Pod))
		}
	}
	gone, newForms := podsOnlyIn(u.from, u.end), lists.Map(podsOnlyIn(u.end, u.from), state.Form)
	isHealthy := func(pod *corev1.Pod) bool { return podinfo.Ready(pod) && !struck.Has(pod.UID) }
	for _, pod := range slices.Concat(lists.Drop(gone, isHealthy), lists.Keep(gone, isHealthy)) {
		i := slices.Index(newForms, state.Form(pod))
		if i < 0 {
			continue
		}
		if newForms = slices.Delete(newForms, i, i+1); isHealthy(pod) {
			label := "Pod/" + u.from.Name(pod.Name)
			departures = append(departures, Departure{Violation: Violation{
				Message: label + " was healthy, and is replaced by one with the same spec and configuration", At: u.h.End,
				Cause: "Pod" + when(u.change != nil, " at a change of size"), Differences: []state.Difference{{Key: label, Have: Words("replaced"), Want: Words("kept")}},
				Outcome: Outcome{"Healthy pods are replaced"},
			}})
		}
	}
	return departures
}

func podsOnlyIn(s, other *state.State) []*corev1.Pod {
	return lists.Drop(s.Pods, func(pod *corev1.Pod) bool {
		return slices.ContainsFunc(other.Pods, func(same *corev1.Pod) bool { return same.UID == pod.UID })
	})
}

// resizes reports whether the change is of numbers alone, and has changed the number of pods.
func (u upset) resizes() bool {
	return len(u.from.Pods) != len(u.end.Pods) && !slices.ContainsFunc(u.change.changes(), func(c history.Change) bool {
		_, isNumber := cmp.Or(c.To, c.From).(int64)
		return !isNumber
	})
}

// reconfigured reports whether a ConfigMap or a Secret has other data, which the pods may have to be restarted for.
func (u upset) reconfigured() bool {
	return slices.Concat(u.from.Children.OfKind("ConfigMap"), u.from.Children.OfKind("Secret")).Any(func(old state.Object) bool {
		now := u.end.Now(old)
		return now == nil || !reflect.DeepEqual(old.Object["data"], now.Object["data"])
	})
}

func (u upset) saidSo() string {
	return u.end.Says(u.h.Start(u.step)).Without(u.from.EverSaid()).Fitting(hint.Replacing).Quote()
}

func (u upset) askedFor() string {
	for _, subject := range u.end.Subjects {
		for _, leaf := range history.Diff(nil, subject.Object["spec"]) {
			if value, isText := leaf.To.(string); isText && hint.Replacing.MatchString(value) {
				return fmt.Sprintf("spec.%s may ask for that", leaf.Path)
			}
		}
	}
	return ""
}
