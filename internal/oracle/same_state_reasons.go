package oracle

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsettle-k8s/unsettle/internal/hint"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/podinfo"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/state"
	"github.com/unsettle-k8s/unsettle/internal/untyped"
)

// keptOnPurpose says why one difference from a fresh run may be meant.
func (d *deviation) keptOnPurpose(difference state.Difference, expected *state.Expected) string {
	label, whole := difference.Object(), difference.Path() == ""
	object, old := d.end.Find(label), d.from.Find(label)
	isLeftOver, container := whole && difference.Want == nil && old != nil, d.oldContainer()
	switch {
	case difference.InStatus() && hint.OfThePast.MatchString(difference.Path()):
		return "going by its name, it is a record of the past"
	case d.passedThrough(difference):
		return "a new one stops at a stage that this one only passed through, so it may be the new one that lacks something"
	case d.leavesAMark(difference):
		return "the controller did react, and that may be a mark of the change"
	case difference.Kind() == "Secret" && (whole && difference.Want == nil || !whole && holdsMadeUpValue(label, expected)):
		return "a Secret may be kept for the sake of a value that was made up"
	case difference.Kind() == "Namespace":
		return "a namespace may be kept for the sake of what is in it"
	case isLeftOver && d.isReplaced(old):
		return "it may be kept as an old revision"
	case isLeftOver && container != "":
		return "the container " + container + " still runs from before the change, and may need it"
	case d.check == scenario.RestoresChildren:
		return d.leftAlone(difference, old)
	case d.check == scenario.StartsAfresh:
		return d.inherited(difference)
	case d.write == nil:
		return when(failsPods(d.steps[d.step]) && d.end.Trouble() == "", "it is healthy, and may rightly have moved on")
	case d.write.creates():
		worked := d.from.Trouble() == "" && len(d.from.Children) >= len(d.fresh.Children)
		return when(worked, mayBeOptional)
	}
	// A controller that did follow such a change must also follow it back.
	first := d.writes[max(0, slices.IndexFunc(d.writes, userWrite.changesInput))]
	followed := first.step < d.step && first.changesInput() && d.before(first.step).Facts()[difference.Key] != difference.Have
	return when(d.isOnlyReferredTo(object) && !followed, onlyReferredTo)
}

// oldContainer names one that runs on in a pod from before the deviation, and that no pod of a fresh run has. Otherwise it is "".
func (d *deviation) oldContainer() string {
	names := func(pods []*corev1.Pod) (names []string) {
		for _, pod := range pods {
			names = append(names, lists.Map(pod.Spec.Containers, func(c corev1.Container) string { return c.Name })...)
		}
		return names
	}
	kept := lists.Keep(d.end.Pods, func(pod *corev1.Pod) bool {
		return slices.ContainsFunc(d.from.Pods, func(old *corev1.Pod) bool { return sameProcesses(old, pod) })
	})
	if len(d.fresh.Pods) < len(kept) {
		return "" // it is those pods that are left
	}
	fresh := names(d.fresh.Pods)
	return cmp.Or(lists.Drop(names(kept), func(name string) bool { return slices.Contains(fresh, name) })...)
}

// passedThrough reports whether a fresh run's status ends with a word that this one had only on its way to rest.
func (d *deviation) passedThrough(difference state.Difference) bool {
	object := d.end.Find(difference.Object())
	_, isWord := difference.Want.(string)
	if !isWord || !difference.InStatus() || object == nil || d.from.Facts()[difference.Key] != difference.Have {
		return false
	}
	return slices.ContainsFunc(d.from.History.Entries, func(e history.Entry) bool {
		r := e.Revision
		return r != nil && r.Object.GetUID() == object.GetUID() && untyped.At(r.Object.Object, strings.Split(difference.Path(), ".")...) == difference.Want
	})
}

// These reasons hold only for a controller that does not mean to follow what it refers to.
const (
	onlyReferredTo = "many controllers do not follow a change to an object that is only referred to"
	mayBeOptional  = "it worked without what came late, which may be optional"
)

// needsAProd reports whether a difference goes once the controller is made to look again. On a real clock, a timer might do that too.
func (d *deviation) needsAProd(difference state.Difference) bool {
	if d.h.RealClock != "" {
		return false
	}
	prodded := d.extended("prodded", func(scenario.Scenario) []scenario.Step { return append(prods(d.end), Rest(d.s)) })
	if prodded == nil {
		_, tried := d.Runs["prodded"]
		return !tried // it counts as broken until the experiment is made
	}
	return prodded.Facts()[difference.Key] == difference.Want
}

// didWhatItCould excuses a change that Kubernetes forbids in one child, if the controller has carried it out on another, such as a claim.
func (d *deviation) didWhatItCould(departure *Departure) string {
	first := departure.Differences[0]
	if !d.forbidden(first, d.fresh) {
		return ""
	}
	departure.Message += "; Kubernetes does not let that be changed, and neither the status nor an Event says so"
	changesAnother := slices.ContainsFunc(d.h.Entries[d.h.Start(d.step):], func(e history.Entry) bool {
		r := e.Revision
		return r != nil && r.Author == history.Controller && !r.Chatter() && d.end.Maker(r.Object) != history.User && d.end.Label(r.Object) != first.Object()
	})
	return when(changesAnother || d.check != scenario.FollowsSpec, "the controller may have done what can be done")
}

// faultInTheWay names a lasting fault that leaves fewer pods ready than a fresh run has, whatever their image, or is "".
func (d *deviation) faultInTheWay() string {
	if lists.Count(d.end.Pods, podinfo.Ready) >= lists.Count(d.fresh.Pods, podinfo.Ready) {
		return ""
	}
	for _, strike := range permanentStrikes(d.h) {
		ofAnImage := slices.ContainsFunc(d.steps, func(s scenario.Step) bool {
			return s.Inject != nil && s.Inject.Name == strike.Fault.Name && s.Inject.Match.Image != ""
		})
		if !ofAnImage && slices.ContainsFunc(d.end.Pods, func(pod *corev1.Pod) bool { return string(pod.UID) == strike.Fault.Pod }) {
			return strike.Fault.Name
		}
	}
	return ""
}

func holdsMadeUpValue(label string, expected *state.Expected) bool {
	return slices.ContainsFunc(expected.Unsteady(), func(key string) bool { return strings.HasPrefix(key, label+" ") }) ||
		slices.ContainsFunc(expected.Noise.Fields, func(field string) bool {
			return strings.HasPrefix(field, "Secret ") && expected.States[0].Facts()[label+strings.TrimPrefix(field, "Secret")] != nil
		})
}

// isReplaced reports whether a child with the same name but for its last part has come since the deviation, and is not a workload.
func (d *deviation) isReplaced(old state.Object) bool {
	return old.Object["spec"] == nil && siblings(d.end, old).Any(func(o state.Object) bool { return d.from.Now(o) == nil })
}

// isRenumbered reports whether a child that only one side has is there under another last part of its name, such as a revision.
func (d *deviation) isRenumbered(label string) bool {
	child := cmp.Or(d.end.Find(label), d.fresh.Find(label))
	if child == nil {
		return false
	}
	have := siblings(d.end, child)
	return len(have) == len(siblings(d.fresh, child)) && have.Any(func(o state.Object) bool { return d.from.Now(o) == nil })
}

// siblings lists the children of an object's kind whose names differ from its own only in their last part.
func siblings(s *state.State, of state.Object) state.Objects {
	stem := func(o state.Object) string { return o.GetName()[:strings.LastIndex(o.GetName(), "-")+1] }
	return s.Children.OfKind(of.GetKind()).Where(func(o state.Object) bool { return stem(o) != "" && stem(o) == stem(of) })
}

// isOnlyReferredTo reports whether the changed input is not the one that an object was made for.
func (d *deviation) isOnlyReferredTo(object state.Object) bool {
	changed := d.end.Now(d.write.after)
	if owner := d.end.Owner(object); owner != nil {
		return owner != changed
	}
	return !slices.Contains(d.end.Subjects, changed) || d.end.Subjects.Any(func(s state.Object) bool { return scenario.Names(s, d.write.after) })
}

// leftAlone says why a child that somebody deleted or edited may stay so. old is the child from before.
func (d *deviation) leftAlone(difference state.Difference, old state.Object) string {
	switch {
	case difference.Path() != "" && !difference.InStatus():
		return "many controllers leave an edit alone, or do not make a child again just as it was"
	case old == nil || difference.Have != nil:
		return when(d.write == nil && d.end.Trouble() == "", "it is healthy, and may rightly have moved on")
	case old.GetNamespace() != "" && len(old.GetOwnerReferences()) == 0:
		return "it has no owner, so the controller may have handed it over"
	}
	owner := cmp.Or(d.from.Owner(old), old)
	if hint.NeededOnce.MatchString(strings.TrimPrefix(old.GetName(), owner.GetName())) {
		return "going by its name, it is needed only once"
	}
	for r := range d.h.Requests(history.Controller) {
		listed := r.Fake != "" && r.Answer != nil && !r.IsWrite() && state.Mentions(fmt.Sprint(r.Answer.Reply), old.GetName())
		if listed && !state.Mentions(old.GetName(), owner.GetName()) {
			return "it stands for something that an outside service lists, and the controller may ask for that list only now and then"
		}
	}
	return ""
}

// inherited says why an object that was created again may differ from the first.
func (d *deviation) inherited(difference state.Difference) string {
	kept := slices.Concat(d.from.All("Secret."), d.from.All("PersistentVolumeClaim.")).Any(func(o state.Object) bool {
		return d.from.Maker(o) != history.User && d.from.Maker(o) != history.Setup && len(o.GetOwnerReferences()) == 0
	})
	healthy := d.end.Trouble() == ""
	if difference.InFake() {
		return when(healthy && difference.Want == nil, "what is outside the cluster may be kept on purpose")
	}
	return when(kept && (healthy && difference.Have != nil || len(d.news()) > 0), "that may follow from a claim or a Secret that was kept")
}

// news is what the controller has said since the deviation, and says in no ordinary run.
func (d *deviation) news() state.Statements {
	return d.end.Says(d.h.Start(d.step)).Without(d.fresh.EverSaid(), d.from.EverSaid())
}

// saidSo quotes the controller's own word that it leaves things as they are.
func (d *deviation) saidSo(difference state.Difference) string {
	switch d.check {
	case scenario.FollowsSpec:
		return d.saidWhyNot(d.step, d.fresh, difference)
	case scenario.StartsAfresh:
		return ""
	case scenario.RestoresChildren:
		// To report a loss is to deal with it. To report a duplicate of its own making is not.
		isDuplicate := difference.Path() == "" && difference.Want == nil && d.write != nil && d.write.after.GetKind() == difference.Kind()
		return when(!isDuplicate, d.news().Quote())
	}
	gaveUp := d.end.Says(len(d.h.Entries)).Without(d.fresh.EverSaid()).Fitting(hint.Final)
	if d.write == nil && d.end.Trouble() == "" {
		gaveUp = d.news()
	}
	return gaveUp.Quote()
}

// askedFor says why a change need not be followed, going by the object and its CRD.
func (d *deviation) askedFor() string {
	if d.check != scenario.FollowsSpec {
		return ""
	}
	if why := heldBack(d.write.after); why != "" {
		return why
	}
	for _, change := range d.write.changes() {
		path := history.WithoutItems(change.Path)
		if hint.CreateOnlyField.MatchString(path) {
			return "going by its name, " + path + " counts only at creation"
		}
		schema := d.s.Kinds.SchemaIn(d.write.after.GroupVersionKind())
		for i, name := range strings.Split(path, ".") {
			schema, _ = cmp.Or(schema.Item(), schema).Field(name)
			if i == 0 || schema == nil || schema.Props == nil {
				continue
			}
			description := strings.ReplaceAll(schema.Props.Description, "Cannot be updated.", "") // Kubernetes says that of a pod's fields
			if hint.CreateOnlyText.MatchString(strings.Join(strings.Fields(description), " ")) {
				return "the CRD says that " + path + " counts only at creation"
			}
		}
	}
	return ""
}

// heldBack names a field by which an object may be paused, or is "".
func heldBack(o state.Object) string {
	for _, leaf := range history.Diff(nil, o.Object["spec"]) {
		if hint.Paused.MatchString(fmt.Sprint(leaf.Path, "=", leaf.To)) {
			return "spec." + leaf.Path + " may hold changes back"
		}
	}
	return ""
}

// stuckRollout recognises a StatefulSet that is up to date, and waits for a pod that will never be ready. Kubernetes
// does that, and the controller may rightly wait for it with all else.
func (d *deviation) stuckRollout() string {
	expected := state.Expected{States: []*state.State{d.fresh}, Noise: d.Noise}
	for _, set := range d.end.Children.OfKind("StatefulSet") {
		behind := slices.ContainsFunc(expected.Compare(d.end), func(x state.Difference) bool {
			return x.Object() == d.end.Label(set) && strings.HasPrefix(x.Path(), "spec")
		})
		if !behind && slices.ContainsFunc(d.end.Pods, func(pod *corev1.Pod) bool { return !podinfo.Ready(pod) && metav1.IsControlledBy(pod, set) }) {
			return "it is Kubernetes that does not replace a StatefulSet's pod while that is not ready"
		}
	}
	return ""
}

// notTheFaults recognises a difference that the same waiting leaves with no fault.
func (d *deviation) notTheFaults(difference state.Difference) string {
	if d.write != nil {
		return ""
	}
	calm := d.undisturbed(func(i int) bool {
		return d.s.Steps[i].Inject != nil || d.s.Steps[i].Heal != "" || d.s.Steps[i].Await != nil
	})
	return when(calm != nil && calm.Facts()[difference.Key] == difference.Have, byItself)
}
