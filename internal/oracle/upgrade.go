package oracle

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/podinfo"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/state"
	"github.com/unsettle-k8s/unsettle/internal/values"
)

// These say why something that an upgrade does is no finding.
const (
	PodsOnlyRoll   = "the pods only roll; `upgradeKeepsPods: true` makes that a finding"
	OnlyAtRollback = "it comes only with a rollback"
)

const dropped Words = "dropped"

const podsRoll = "pods roll"

// itBecomesHealthy asks of a run what a hunt asks of a sample.
func itBecomesHealthy(t *trace) ruling {
	why := NotHuntable(t.h)
	if why == "" {
		return holds
	}
	return t.broken(Departure{Violation: Violation{Message: why, Cause: gist(why), Outcome: neverHealthy(t.end)}})
}

func neverHealthy(end *state.State) Outcome {
	subject := cmp.Or(slices.Concat(end.Inputs.Where(scenario.IsCustom), end.Subjects)...)
	if subject == nil {
		return Outcome{"The object never becomes healthy"}
	}
	return outcomef("%s never becomes healthy", subject.GetKind())
}

// A handover is the last step that puts in another release, with the states before it and before anything is then deleted.
type handover struct {
	*trace
	step     int
	from, to *state.State
}

// itSurvivesTheUpgrade finds what a new release does to the objects that an old one made.
func itSurvivesTheUpgrade(t *trace) ruling {
	u := handover{trace: t, step: -1, to: t.end}
	for i, step := range t.steps {
		if step.Switches() {
			u.step, u.to = i, t.end
		} else if step.Delete != nil && u.to == t.end {
			u.to = t.before(i)
		}
	}
	if u.step < 0 {
		return notJudged("there is no `upgrade` step")
	}
	u.from = t.before(u.step)
	isMidway := slices.ContainsFunc(t.steps[:u.step], func(s scenario.Step) bool { return s.Inject != nil }) || !t.restsBefore(u.step)
	switch {
	case len(u.from.Subjects) == 0:
		return notJudged("there was no object before the upgrade")
	case u.from.Subjects.Any(func(o state.Object) bool { return o.GetDeletionTimestamp() != nil }):
		return holds // deletion-completes judges the rest
	case !isMidway && u.from.Trouble() != "":
		return notJudged("it was not healthy before the upgrade: " + u.from.Trouble())
	}
	departures := slices.Concat(u.deleted(), u.unfit(), u.stuck())
	if !isMidway && t.steps[u.step].Rollback == nil || !slices.ContainsFunc(t.steps, func(s scenario.Step) bool { return s.Upgrade != nil }) {
		departures = append(departures, u.rolled()...)
	}
	return t.broken(departures...)
}

func isWorkload(o state.Object) bool {
	return o.GetKind() != "Job" && (values.Path{"spec", "template", "spec", "containers"}).In(o.Object) != nil
}

// deleted lists the claims and the workloads that have gone. A workload whose pods were handed to its successor is no loss.
func (u handover) deleted() (departures []Departure) {
	claims := u.from.All(claimKind + ".").Where(func(claim state.Object) bool { return !goesWithItsPod(u.from, claim) })
	for _, old := range slices.Concat(claims, u.from.Children.Where(isWorkload)) {
		if now := u.to.Now(old); old.GetDeletionTimestamp() != nil || now != nil && now.GetDeletionTimestamp() == nil {
			continue
		}
		pods := u.from.All("Pod.").Where(func(pod state.Object) bool { return u.from.Owns(old, pod) })
		if len(pods) > 0 && !pods.Any(func(pod state.Object) bool { return u.to.Now(pod) == nil }) {
			continue
		}
		d := state.Difference{Key: u.from.Label(old), Have: Words("deleted"), Want: Words("kept")}
		departures = append(departures, Departure{Violation: Violation{
			Message: d.Key + " is deleted", Cause: old.GetKind() + " is deleted", Differences: []state.Difference{d}, At: u.to.History.End,
			Outcome: outcomef("%s is deleted", old.GetKind()),
		}})
	}
	return departures
}

// unfit lists what the new CRDs refuse in the stored objects, or drop from them. A server may go on storing such an object, but it cannot be restored.
func (u handover) unfit() (departures []Departure) {
	was, is := u.s.ConfigAfter(u.steps[:u.step]).Install, u.s.ConfigAfter(u.steps[:u.step+1]).Install
	if was.Digest == is.Digest {
		return nil
	}
	for _, stored := range slices.Concat(u.from.Inputs, u.from.Children).Where(scenario.IsCustom) {
		faults := func(install *scenario.Install) field.ErrorList {
			object := stored.DeepCopy().Object
			delete(object, "status") // the controller writes that anew
			return kinds.Admission(install.Objects, stored.GroupVersionKind())(object)
		}
		before, label := lists.Map(faults(was), (*field.Error).Error), u.from.Label(stored)
		for _, fault := range lists.Drop(faults(is), func(e *field.Error) bool { return slices.Contains(before, e.Error()) }) {
			v := Violation{Message: label + " is no longer valid: " + fault.Error(), Cause: stored.GetKind() + " " + history.WithoutItems(fault.Field), At: u.from.History.End}
			d := state.Difference{Key: label + " " + fault.Field, Have: dropped, Want: Words("kept")}
			v.Outcome = fieldOutcome("A stored %s's %s is invalid", d)
			if fault.Detail == kinds.UnknownField {
				v.Message = fmt.Sprintf("%s loses %s, which the CRD no longer has", label, fault.Field)
				v.Differences, v.Outcome = []state.Difference{d}, fieldOutcome("A stored %s loses its %s", d)
			}
			departures = append(departures, Departure{Violation: v})
		}
	}
	return departures
}

// stuck finds a subject that does not become healthy, or that can no longer be written to.
func (u handover) stuck() []Departure {
	if why := Declined(u.h); why != "" {
		return []Departure{{Violation: Violation{Message: why, Cause: "a write is refused", At: u.h.End, Outcome: Outcome{"An existing object can no longer be changed"}}}}
	}
	trouble := u.to.Trouble()
	if trouble == "" {
		return nil
	}
	v := Violation{Message: "it is not healthy: " + trouble, Cause: "stuck", Outcome: outcomef("%s is no longer healthy", u.from.Subjects[0].GetKind())}
	if u.to != u.end {
		v.At = u.to.History.End
	}
	return []Departure{{Violation: v}}
}

// rolled names the field for which ready pods were replaced.
func (u handover) rolled() []Departure {
	gone := lists.Keep(podsOnlyIn(u.from, u.to), podinfo.Ready)
	if len(gone) == 0 {
		return nil
	}
	v := Violation{Message: fmt.Sprintf("Pod/%s is replaced", u.from.Name(gone[0].Name)), Cause: podsRoll, At: u.to.History.End, Outcome: Outcome{"Running pods are replaced"}}
	v.Differences = u.templateChanges()
	if len(v.Differences) == 0 {
		v.Differences = u.podChanges(gone[0])
	}
	if len(v.Differences) > 0 {
		d := v.Differences[0]
		v.Message = fmt.Sprintf("the pods of %s are replaced, as %s %s", d.Object(), d.Path(), state.Went(d.Want, d.Have))
	}
	return []Departure{{Violation: v, Excuse: when(!u.s.UpgradeKeepsPods, PodsOnlyRoll)}}
}

func (u handover) templateChanges() (differences []state.Difference) {
	for _, old := range u.from.Children.Where(isWorkload) {
		for _, change := range history.Changes(old, cmp.Or(u.to.Find(u.from.Label(old)), old), nil) {
			if inPodTemplate(change.Path) {
				differences = append(differences, differenceOf(u.from.Label(old), old, change))
			}
		}
	}
	return differences[:min(len(differences), maxDifferences)]
}

// podChanges is for a controller that makes its pods itself.
func (u handover) podChanges(gone *corev1.Pod) []state.Difference {
	label := "Pod/" + u.from.Name(gone.Name)
	was, is := state.Expected{States: []*state.State{u.from}, Noise: u.Noise}, state.Expected{States: []*state.State{u.to}, Noise: u.Noise}
	differences := lists.Keep(is.Contrast(&was), func(d state.Difference) bool { return strings.HasPrefix(d.Key, label+" ") })
	return differences[:min(len(differences), maxDifferences)]
}

// rollsBack reports whether a scenario goes back to its base after an upgrade.
func rollsBack(s *scenario.Scenario) bool {
	upgrade := slices.IndexFunc(s.Steps, func(step scenario.Step) bool { return step.Upgrade != nil })
	return upgrade >= 0 && slices.ContainsFunc(s.Steps[upgrade:], func(step scenario.Step) bool { return step.Rollback != nil })
}
