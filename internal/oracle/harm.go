package oracle

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/state"
)

// neighbours are two objects of a kind, with the states before the second came and while both were there.
type neighbours struct {
	*trace
	first, twin state.Object
	alone, both *state.State
}

// noNeedlessHarm finds children that two objects of a kind get in each other's way over.
func noNeedlessHarm(t *trace) ruling {
	n := neighbours{trace: t, both: t.end}
	made := t.lastWrite(func(w userWrite) bool {
		if w.creates() {
			n.alone = t.before(w.step)
			n.first = cmp.Or(n.alone.Subjects.OfKind(w.after.GetKind())...)
		}
		return w.creates() && n.first != nil
	})
	if made == nil {
		return notJudged("no step creates a second object of a kind that the controller has dealt with")
	}
	n.twin = made.after
	if len(n.firsts()) == 0 {
		return notJudged("the first object has no children")
	}
	var last []Departure
	if deleted := t.lastWrite(func(w userWrite) bool { return w.deletes && w.after.GetUID() == n.twin.GetUID() }); deleted != nil {
		n.both = t.before(deleted.step)
		last = n.harmed(t.end, "is deleted")
	} else {
		last = n.lacking()
	}
	r := t.broken(slices.Concat(n.harmed(n.both, "is created"), n.selected(), last)...)
	return r.unless(
		func() string { return n.saidSo(made.step) },
		func() string { return n.notTheTwins(r.departure, made.step) },
		func() string { return n.neededNone(r.departure, made.step) })
}

// saidSo quotes what the controller says of the two that it never said of one.
func (n neighbours) saidSo(step int) string {
	news := n.both.Says(n.h.Start(step)).Replacing(n.tag(n.twin), n.tag(n.first))
	// A child that is another's, or that is there already, is the very collision that is looked for.
	return news.Without(n.alone.EverSaid()).Such(func(s state.Statement) bool {
		return !strings.Contains(s.Text, "already owned by another") && !strings.Contains(s.Text, `" already exists`)
	}).Quote()
}

// neededNone recognises a twin that lacks only a child which serves both.
func (n neighbours) neededNone(d *Departure, made int) string {
	if d.At != 0 {
		return ""
	}
	return n.sharedByChance(n.alone.Find(d.Differences[0].Object()), n.first, made-1)
}

// notTheTwins recognises harm that the first object comes to with no twin as well.
func (n neighbours) notTheTwins(d *Departure, made int) string {
	if d.At == 0 || strings.HasPrefix(d.Differences[0].Path(), "selects") {
		return ""
	}
	calm := n.undisturbed(func(i int) bool { return i >= made && n.s.Steps[i].Writes() })
	if calm == nil {
		return ""
	}
	again := neighbours{n.trace, cmp.Or(calm.Find(n.alone.Label(n.first)), n.first), n.twin, n.take(calm.History.Until(calm.History.Start(made))), calm}
	return when(slices.ContainsFunc(again.harmed(calm, ""), func(other Departure) bool { return other.Cause == d.Cause }), byItself)
}

// tag is what tells one of the two from the other.
func (n neighbours) tag(subject state.Object) string {
	if n.first.GetName() == n.twin.GetName() {
		return subject.GetNamespace()
	}
	return subject.GetName()
}

// isFor reports whether a child is owned by one of the two, or names it.
func (n neighbours) isFor(child, subject state.Object) bool {
	text := state.TextOf(child)
	for _, other := range []string{n.tag(n.first), n.tag(n.twin)} {
		if other != n.tag(subject) && strings.Contains(other, n.tag(subject)) {
			text = strings.ReplaceAll(text, other, "")
		}
	}
	return strings.Contains(text, string(subject.GetUID())) || state.Mentions(text, n.tag(subject))
}

// isShared reports whether both own a child while both are there, or its content names both.
func (n neighbours) isShared(child state.Object) bool {
	if child = n.both.Now(child); child == nil {
		return false
	}
	content := child.DeepCopy()
	delete(content.Object, "metadata")
	return n.both.Owns(n.first, child) && n.both.Owns(n.twin, child) || n.isFor(content, n.first) && n.isFor(content, n.twin)
}

// firsts lists the children that were there before the twin, and are not those of some other object.
func (n neighbours) firsts() state.Objects {
	return n.alone.Children.Where(func(child state.Object) bool {
		owner := cmp.Or(n.alone.Owner(child), n.first)
		return owner.GetUID() == n.first.GetUID() && !state.IsKept(child.GetKind()) && !state.IsFinished(child)
	})
}

// exclusive lists those of them that are the first object's alone.
func (n neighbours) exclusive() state.Objects {
	return n.firsts().Where(func(child state.Object) bool { return n.isFor(child, n.first) && !n.isShared(child) })
}

func (n neighbours) departure(d state.Difference, outcome Outcome, at time.Duration, excuse, format string, args ...any) Departure {
	v := Violation{Message: fmt.Sprintf(format, args...), Outcome: outcome, Cause: causeOf(d, n.alone), Differences: []state.Difference{d}, At: at}
	return Departure{Violation: v, Excuse: excuse}
}

// harmed lists the first object's children that are gone or changed in a later state.
func (n neighbours) harmed(later *state.State, event string) (departures []Departure) {
	first, twin, exclusive := n.alone.Label(n.first), n.end.Label(n.twin), n.exclusive()
	for _, child := range n.firsts() {
		label, now := n.alone.Label(child), later.Now(child)
		if now == nil {
			outcome := outcomef("The first %s loses its %s", n.first.GetKind(), child.GetKind())
			departures = append(departures, n.departure(state.Difference{Key: label, Want: state.Exists}, outcome, later.History.End, "",
				"%s, a child of %s, is deleted when %s %s", label, first, twin, event))
		}
		if now == nil || !slices.Contains(exclusive, child) {
			continue
		}
		for _, change := range history.Changes(child, now, history.Ignored{"status", "metadata.annotations", "metadata.finalizers"}) {
			d := differenceOf(label, child, change)
			if !n.masked(d) && (n.harmless(change) == "" || strings.Contains(fmt.Sprint(change.From), n.tag(n.first))) {
				departures = append(departures, n.departure(d, rewriteOutcome(d), later.History.End, "",
					"the controller %s, a child of %s, when %s %s", describeRewrite(d), first, twin, event))
			}
		}
	}
	return departures
}

// lacking lists the kinds of which the first object has children that are its alone, and the twin fewer.
func (n neighbours) lacking() (departures []Departure) {
	twins, exclusive := n.both.Children.Where(func(child state.Object) bool { return n.alone.Now(child) == nil }), n.exclusive()
	unseen := len(twins) == 0 && !n.end.Touched(n.twin) && n.first.GetNamespace() != n.twin.GetNamespace()
	for _, child := range exclusive {
		if kind, label := child.GetKind(), n.alone.Label(child); len(twins.OfKind(kind)) < len(exclusive.OfKind(kind)) {
			d := state.Difference{Key: label + " for the second", Want: state.Exists}
			departures = append(departures, n.departure(d, outcomef("The new %s gets no %s", n.twin.GetKind(), kind), 0, when(unseen, "the controller may serve only one namespace"),
				"%s gets no %s of its own, though %s has %s", n.end.Label(n.twin), kind, n.alone.Label(n.first), label))
		}
	}
	return departures
}

// selected finds a Service of the first object's that sends traffic to the twin's pods.
func (n neighbours) selected() (departures []Departure) {
	for _, service := range n.exclusive().OfKind("Service") {
		selector, _, _ := unstructured.NestedStringMap(service.Object, "spec", "selector")
		pod := cmp.Or(n.both.All("Pod.").Where(func(pod state.Object) bool {
			return n.both.Owns(n.twin, pod) && pod.GetNamespace() == service.GetNamespace() && labels.SelectorFromSet(selector).Matches(labels.Set(pod.GetLabels()))
		})...)
		if pod == nil || len(selector) == 0 {
			continue
		}
		fromSpec := slices.ContainsFunc(history.Diff(nil, n.first.Object["spec"]), func(leaf history.Change) bool {
			return slices.Contains(slices.Collect(maps.Values(selector)), fmt.Sprint(leaf.To))
		})
		label := n.alone.Label(service)
		d := state.Difference{Key: label + " selects", Have: n.end.Label(pod)}
		departures = append(departures, n.departure(d, Outcome{"Service sends traffic to the wrong pods"}, n.both.History.End,
			when(fromSpec, "the selector comes from the spec, which is the same for both"),
			"%s, a child of %s, also selects the pods of %s, by %s", label, n.alone.Label(n.first), n.end.Label(n.twin), labels.Set(selector)))
	}
	return departures
}
