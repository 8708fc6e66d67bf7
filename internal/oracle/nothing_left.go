package oracle

import (
	"cmp"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsettle-k8s/unsettle/internal/hint"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/state"
)

// nothingIsLeft finds what outlives a deleted object, and is not there in a run that never had that object.
func nothingIsLeft(t *trace) ruling {
	deleted := t.lastWrite(func(w userWrite) bool { return w.input && w.deletes })
	switch {
	case deleted == nil:
		return notJudged("no step deletes an object of the user's")
	case t.steps[deleted.step].Delete != nil && string(t.steps[deleted.step].Delete.Propagation) == string(metav1.DeletePropagationOrphan):
		return notJudged("the deletion asks for the children to stay")
	case t.end.Now(deleted.after) != nil:
		return notJudged("the object has not gone")
	}
	before := t.before(deleted.step)
	if !before.HasWork() {
		return notJudged("the controller had made nothing that could be left")
	}
	made := t.lastWrite(func(w userWrite) bool { return w.creates() && w.after.GetUID() == deleted.after.GetUID() })
	r := t.leftOf(deleted.after, t.h.Until(t.h.Start(made.step)), before)
	if r.isCertain() && len(t.end.Inputs) > 0 {
		r = t.leftBesideTheRest(r, deleted.after, before)
	}
	return r.unless(func() string {
		return t.sharedByChance(t.end.Find(r.departure.Differences[0].Object()), deleted.after, made.step)
	})
}

// leftBesideTheRest judges again, by a run of only the objects that remain. What is left may be theirs.
func (t *trace) leftBesideTheRest(r ruling, subject state.Object, before *state.State) ruling {
	fresh := t.freshRuns(t.s, 1)
	if len(fresh) == 0 {
		return r
	}
	if trouble := t.take(fresh[0]).Trouble(); trouble != "" {
		return notJudged("what is left may belong to an object that remains, and that needs the deleted one: " + trouble)
	}
	return t.leftOf(subject, fresh[0], before)
}

// leftOf judges the end by a history that is without the subject.
func (t *trace) leftOf(subject state.Object, without *history.History, before *state.State) ruling {
	left := t.beyond(without)
	var departures []Departure
	for _, d := range left[:min(len(left), maxDifferences)] {
		departures = append(departures, Departure{Excuse: t.whyKept(t.end.Find(d.Object()), subject), Violation: Violation{
			Message: fmt.Sprintf("%s is still there, though %s has gone", d.Key, t.end.Label(subject)), Cause: leftoverCause(d, before), Differences: []state.Difference{d},
			Outcome: leftoverOutcome(d),
		}})
	}
	return t.broken(departures...)
}

// beyond lists what the controller has made, in the cluster or in a fake, that is there at the end and not at that of another history.
func (t *trace) beyond(other *history.History) []state.Difference {
	return lists.Keep(state.Expect([]*history.History{other}, t.Noise, masksOf(t.s)).Compare(t.end), func(d state.Difference) bool {
		child := t.end.Find(d.Object())
		return d.Want == nil && (d.InFake() || d.Path() == "" && child != nil && t.end.Maker(child) == history.Controller && !holdsData(child))
	})
}

func holdsData(child state.Object) bool {
	return state.IsKept(child.GetKind()) && child.GetKind() != "Job"
}

func leftoverOutcome(d state.Difference) Outcome {
	if d.InFake() {
		return stateOutcome(d)
	}
	return outcomef("%s is left behind", d.Kind())
}

// leftoverCause is the kind alone, as one missing cleanup leaves all of that kind.
func leftoverCause(d state.Difference, s *state.State) string {
	if d.InFake() {
		collection, _, _ := strings.Cut(causeOf(d, s), ".<")
		return collection
	}
	return d.Kind()
}

// whyKept says why a child may outlive its subject. For something in a fake, the child is nil.
func (t *trace) whyKept(child, subject state.Object) string {
	for _, leaf := range history.Diff(nil, subject.Object["spec"]) {
		if hint.Keeping.MatchString(fmt.Sprint(leaf.Path, "=", leaf.To)) {
			return "spec." + leaf.Path + " may ask for that"
		}
	}
	if child == nil {
		return ""
	}
	text := state.TextOf(child)
	isItsOwn := state.Mentions(text, subject.GetName()) || strings.Contains(text, string(subject.GetUID()))
	return cmp.Or(
		when(child.GetKind() == "Secret", "a Secret may be kept for the sake of data that it unlocks"),
		when(child.GetKind() == "Namespace", "a namespace may be kept for the sake of what is in it"),
		when(!isItsOwn, "it does not name "+t.end.Label(subject)+", and may be there for all of that kind"))
}
