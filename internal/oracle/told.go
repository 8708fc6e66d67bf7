package oracle

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/podinfo"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/state"
	"github.com/unsettle-k8s/unsettle/internal/untyped"
)

// theUserIsTold finds lasting trouble with the children that neither a status nor an Event shows.
func theUserIsTold(t *trace) ruling {
	subjects := t.end.Inputs.Where(func(o state.Object) bool {
		// If all of its children are refused, the controller may have written only to what it refers to.
		isSubject := t.end.Subjects.Any(func(s state.Object) bool { return s == o || scenario.IsCustom(o) && scenario.Names(o, s) })
		_, hasStatus := t.s.Kinds.SchemaIn(o.GroupVersionKind()).Field("status")
		return isSubject && hasStatus && o.GetDeletionTimestamp() == nil
	})
	if len(subjects) == 0 {
		return notJudged("no object of the user's has a status in which to tell them")
	}
	// What a subject refers to is created before it.
	subject := subjects[0]
	if last := t.lastWrite(func(w userWrite) bool { return slices.Contains(subjects, t.end.Now(w.after)) }); last != nil {
		subject = t.end.Now(last.after)
	}
	if refusal := t.end.Refusal(); refusal != nil {
		return t.toldOfRefusal(cmp.Or(ownerAmong(subjects, refusal.Request), subject), refusal)
	}
	if slices.ContainsFunc(t.steps, failsPods) {
		return t.toldOfPods(subject)
	}
	return holds
}

// ownerAmong returns the subject that owns what a request sent, or nil. The request may be nil.
func ownerAmong(subjects state.Objects, r *history.Request) state.Object {
	if r == nil {
		return nil
	}
	owners := fmt.Sprint(untyped.At(r.Object, "metadata", "ownerReferences"))
	return cmp.Or(subjects.Where(func(subject state.Object) bool { return strings.Contains(owners, string(subject.GetUID())) })...)
}

func (t *trace) toldOfRefusal(subject state.Object, refusal *state.Refusal) ruling {
	told := t.end.Says(0).Such(func(s state.Statement) bool { return s.Complains() || strings.Contains(s.Text, refusal.Why) })
	// Given a healthy run, any words will do that it does not have.
	if healthy := t.stateOf(t.Runs[Healthy]); healthy != nil {
		name := cmp.Or(cmp.Or(healthy.Subjects.OfKind(subject.GetKind())...), subject).GetName()
		told = t.end.Says(0).Replacing(subject.GetName(), name).Without(healthy.EverSaid()).Such(func(s state.Statement) bool {
			return s.Complains() || !state.Mentions(state.TextOf(subject), s.Text) // a status may repeat the input
		})
	}
	if len(told) > 0 {
		return holds
	}
	r := refusal.Request
	if r == nil {
		// Kubernetes tells of this on the workload, so it is enough not to claim that all is well.
		why, _ := state.Unhealthy(subject)
		return t.silence(subject, refusal.What, "pods are refused", "its pods are refused").unless(func() string { return why })
	}
	// Whichever field was refused, one way of telling the user would cover it. So would one check of a name that few fields can hold.
	name := subject.GetName()
	blamesName := (strings.Contains(name, ".") || len(name) >= validation.DNS1123LabelMaxLength) && strings.Contains(refusal.Why, `Invalid value: "`+name)
	hidden := requestOutcome("it cannot %s", r, t.h)[0]
	if r.Verb == "create" && (blamesName || strings.HasPrefix(refusal.Why, "metadata.")) {
		return t.silence(subject, refusal.What, "the name of a child", hidden)
	}
	return t.silence(subject, refusal.What, r.Action(), hidden)
}

// toldOfPods judges a subject whose pods keep failing by what its status does when they work.
func (t *trace) toldOfPods(subject state.Object) ruling {
	expected, unfit := t.fresh(1)
	if unfit != "" {
		return notJudged(unfit)
	}
	fresh := expected.States[0]
	container, trouble := t.end.FailingPod()
	healthy := fresh.Find(t.end.Label(subject))
	starting := whileStarting(fresh, healthy)
	if trouble == "" && t.end.Trouble() != "" {
		return notJudged("its pods are only slow or unready, as in an ordinary start")
	} else if trouble == "" {
		return holds
	}
	if starting == nil || len(history.Diff(starting.Object["status"], healthy.Object["status"])) == 0 {
		return notJudged("its status does not follow its pods in a healthy run either")
	}
	said := t.end.Says(0)
	news := said.Without(fresh.EverSaid())
	if slices.ContainsFunc(news, state.Statement.Complains) {
		return holds
	}
	whenReady := fresh.StatusOf(healthy).Without(fresh.StatusOf(starting))
	saysAllIsWell := len(whenReady) > 0 && len(whenReady.Without(said)) == 0
	if len(news) == 0 && (saysAllIsWell || subject.Object["status"] == nil) {
		return t.silence(subject, trouble, "pods fail", "its pods fail").unless(func() string {
			return when(slices.ContainsFunc(t.end.Pods, podinfo.Ready), "other pods are ready")
		})
	}
	if t.tellsOnlyOfMain(container, fresh) {
		r := t.silence(subject, trouble, "an injected container fails", "an injected container fails")
		r.departure.Message += ", though it reports the same failure of the main container"
		return r
	}
	return holds
}

// silence is the ruling that nothing tells of some trouble. brief is that trouble in a few words.
func (t *trace) silence(subject state.Object, trouble, cause, brief string) ruling {
	label, kind := t.end.Label(subject), subject.GetKind()
	return t.broken(Departure{Violation: Violation{
		Message: fmt.Sprintf("%s has no status or event which says that %s", history.Shorten(label, 80), trouble), Cause: cause,
		Outcome:     Outcome{kind + " does not report that " + brief, kind + " reports no error"},
		Differences: []state.Difference{{Key: label + " status", Have: subject.Object["status"], Want: Words("a condition or a message which says that " + brief)}},
	}})
}

// whileStarting returns a subject as it was just before the first pod became ready, or nil.
func whileStarting(s *state.State, subject state.Object) (then state.Object) {
	for _, e := range s.History.Entries {
		switch r := e.Revision; {
		case r == nil || subject == nil:
		case r.Object.GetUID() == subject.GetUID():
			then = r.Object
		case history.Is(r.Object, "Pod") && podinfo.Ready(state.AsPod(r.Object)):
			return then
		}
	}
	return nil
}

// tellsOnlyOfMain reports whether the controller has something to say of a failing main container, and not of an injected one.
func (t *trace) tellsOnlyOfMain(container string, fresh *state.State) bool {
	said, contrast := t.end.Says(0), t.stateOf(t.Runs[mainFails])
	namesIt := func(s state.Statement) bool { return state.Mentions(s.Text, container) && s.Text != container }
	if contrast == nil || slices.ContainsFunc(said, namesIt) {
		return false
	}
	ofMain := contrast.Says(0).Without(fresh.EverSaid())
	return len(ofMain) > 0 && len(ofMain.Without(said)) == len(ofMain)
}

const mainFails = "the main container fails"

// failMain moves a scenario's faults from injected containers to the pod's main one, if it has any such.
func (e *Evidence) failMain(s *scenario.Scenario, fresh *history.History) {
	injected := sets.New[string]()
	for _, i := range s.Admission {
		for _, c := range slices.Concat(i.InitContainers, i.Containers) {
			injected.Insert(c.Name)
		}
	}
	strikesInjected := func(step scenario.Step) bool { return step.Inject != nil && injected.Has(step.Inject.Match.Container) }
	pods := state.Take(fresh).Pods
	if len(pods) == 0 || !slices.ContainsFunc(s.Steps, strikesInjected) {
		return
	}
	main := slices.IndexFunc(pods[0].Spec.Containers, func(c corev1.Container) bool { return !injected.Has(c.Name) })
	e.experiment(mainFails, 0, func(written scenario.Scenario) []scenario.Step {
		for _, step := range written.Steps {
			if strikesInjected(step) {
				step.Inject.Match.Container = pods[0].Spec.Containers[max(0, main)].Name
			}
		}
		return written.Steps
	})
}
