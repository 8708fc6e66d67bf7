package oracle

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/oracle/snapshot"
)

// neighbours are two objects of a kind, with the scenes before the second came and while both were there.
type neighbours struct {
	*plot
	first, twin *unstructured.Unstructured
	alone, both *Scene
}

// neighboursApart finds children that two objects of a kind get in each other's way over.
func neighboursApart(p *plot) ([]Departure, error) {
	n := neighbours{plot: p, both: p.end}
	made, ok := p.lastWrite(func(w userWrite) bool {
		if w.creates() {
			n.alone = p.before(w.step)
			n.first = cmp.Or(ofKind(n.alone.Subjects, w.after.GetKind())...)
		}
		return w.creates() && n.first != nil
	})
	if !ok {
		return nil, errors.New("no step creates a second object of a kind that the controller has dealt with")
	}
	n.twin = made.after
	deleted, isDeleted := p.lastWrite(func(w userWrite) bool { return w.deletes && w.after.GetUID() == n.twin.GetUID() })
	if isDeleted {
		n.both = p.before(deleted.step)
	}
	departures := slices.Concat(n.disturbed(n.both, "is created"), n.selected())
	if isDeleted {
		departures = append(departures, n.disturbed(p.end, "is deleted")...)
	} else {
		departures = append(departures, n.lacking()...)
	}
	// A child that is another's, or that is there already, is the very collision that is looked for.
	says := quote(n.both.news(p.start(made.step), n.alone), func(s statement) bool {
		return s.reserved() && !strings.Contains(s.text, "already owned by another") && !strings.Contains(s.text, `" already exists`) && !n.saidOfFirst(s)
	})
	listsBoth := slices.ContainsFunc(n.both.Children, n.listsBoth)
	for i, d := range departures {
		departures[i] = d.perhaps(says, when(listsBoth && d.At > 0 && d.Differences[0].Have != nil, "the two share an object that lists both"))
	}
	return departures, nil
}

// saidOfFirst reports whether the statement is, but for the name, one that was made of the first object in the ordinary course.
func (n neighbours) saidOfFirst(s statement) bool {
	s.text = strings.ReplaceAll(s.text, n.tag(n.twin), n.tag(n.first))
	return gistsIn(n.alone)[s.gist(n.both.names)]
}

// tag is what tells one of the two from the other.
func (n neighbours) tag(subject *unstructured.Unstructured) string {
	if n.first.GetName() == n.twin.GetName() {
		return subject.GetNamespace()
	}
	return subject.GetName()
}

// isFor reports whether a child is owned by one of the two, or names it.
func (n neighbours) isFor(child, subject *unstructured.Unstructured) bool {
	all, other := textOf(child), n.tag(n.twin)
	if subject == n.twin {
		other = n.tag(n.first)
	}
	if strings.Contains(other, n.tag(subject)) {
		all = strings.ReplaceAll(all, other, "")
	}
	return strings.Contains(all, string(subject.GetUID())) || mentions(all, n.tag(subject))
}

func (n neighbours) listsBoth(child *unstructured.Unstructured) bool {
	names := func(subject *unstructured.Unstructured) bool {
		content := child.DeepCopy()
		delete(content.Object, "metadata")
		return n.isFor(content, subject)
	}
	owns := func(subject *unstructured.Unstructured) bool { return n.both.state.Owns(subject.GetUID(), child) }
	return owns(n.first) && owns(n.twin) || names(n.first) && names(n.twin)
}

// firsts lists the children that were there before the twin, and are not those of some other object.
func (n neighbours) firsts() []*unstructured.Unstructured {
	return filter(n.alone.Children, func(child *unstructured.Unstructured) bool {
		owner := n.alone.Owner(child)
		return (owner == nil || owner.GetUID() == n.first.GetUID()) && !slices.Contains(oneOff, child.GetKind()) && (!history.Is(child, "Pod") || !isFinished(asPod(child)))
	})
}

// disturbed lists the first object's children that are gone or changed in a later scene.
func (n neighbours) disturbed(later *Scene, event string) (departures []Departure) {
	for _, child := range n.firsts() {
		label, now := n.alone.Label(child), later.now(child)
		about := fmt.Sprintf("%s, a child of %s,", label, n.alone.Label(n.first))
		d := Departure{Cause: child.GetKind(), At: later.h.End}
		if now == nil {
			d.Message, d.Differences = fmt.Sprintf("%s is deleted when %s %s", about, n.end.Label(n.twin), event), []Difference{{label, nil, snapshot.Exists}}
			departures = append(departures, d)
			continue
		}
		if shared := n.both.now(child); !n.isFor(child, n.first) || shared != nil && n.listsBoth(shared) && later == n.both {
			continue
		}
		for _, c := range history.Changes(child, now, history.Ignored{"status", "metadata.annotations", "metadata.finalizers"}) {
			if !n.ignored(child.GetKind(), c.Path) && history.Show(n.end.names.Value(c.From)) != history.Show(n.end.names.Value(c.To)) || strings.Contains(fmt.Sprint(c.From), n.tag(n.first)) {
				d.Differences = append(d.Differences, differenceOf(label, child, c))
			}
		}
		if len(d.Differences) > 0 {
			_, path := snapshot.Split(d.Differences[0].Key)
			d.Message = fmt.Sprintf("%s has %s changed from %s to %s when %s %s", about, path, history.Show(d.Differences[0].Want), history.Show(d.Differences[0].Have), n.end.Label(n.twin), event)
			departures = append(departures, d.perhaps(n.asksForTime()))
		}
	}
	return departures
}

// lacking lists the kinds of which the first object has children that are its alone, and the twin fewer.
func (n neighbours) lacking() (departures []Departure) {
	twins := filter(n.both.Children, func(child *unstructured.Unstructured) bool { return !n.alone.has(child) })
	exclusive := filter(n.firsts(), func(child *unstructured.Unstructured) bool {
		now := n.both.now(child)
		return n.isFor(child, n.first) && (now == nil || !n.listsBoth(now))
	})
	for _, child := range exclusive {
		if kind, label := child.GetKind(), n.alone.Label(child); len(ofKind(twins, kind)) < len(ofKind(exclusive, kind)) {
			departures = append(departures, Departure{
				Message: fmt.Sprintf("%s gets no %s of its own, though %s has %s", n.end.Label(n.twin), kind, n.alone.Label(n.first), label),
				Cause:   kind, Differences: []Difference{{kind + " of " + n.end.Label(n.twin), nil, snapshot.Exists}},
			}.perhaps(when(len(twins) == 0 && !n.end.touched[n.twin.GetUID()] && n.first.GetNamespace() != n.twin.GetNamespace(), "the controller may serve only one namespace")))
		}
	}
	if now := n.both.now(n.twin); len(departures) == 0 && now != nil && claimOf(n.first) != "" && claimOf(now) == "" {
		departures = append(departures, Departure{
			Message: fmt.Sprintf("%s never says %s, as %s does", n.end.Label(now), claimOf(n.first), n.alone.Label(n.first)),
			Cause:   now.GetKind() + " is not ready", Differences: []Difference{{n.end.Label(now) + " status", nil, claimOf(n.first)}},
		}.perhaps(when(!n.end.touched[n.twin.GetUID()], "the controller may not be meant to see it"), when(n.end.refusal() == nil, "the two may ask for something that only one can have")))
	}
	return departures
}

// selected finds a Service of the first object's that sends traffic to the twin's pods.
func (n neighbours) selected() (departures []Departure) {
	for _, service := range ofKind(n.firsts(), "Service") {
		selector, _, _ := unstructured.NestedStringMap(service.Object, "spec", "selector")
		pods := filter(n.both.podsOf(n.twin), func(pod *corev1.Pod) bool {
			return len(selector) > 0 && pod.Namespace == service.GetNamespace() && labels.SelectorFromSet(selector).Matches(labels.Set(pod.Labels))
		})
		if now := n.both.now(service); len(pods) == 0 || now == nil || !n.isFor(service, n.first) || n.listsBoth(now) {
			continue
		}
		label, spec := n.alone.Label(service), history.Diff(nil, n.first.Object["spec"])
		departures = append(departures, Departure{
			Message: fmt.Sprintf("%s, a child of %s, also selects the pods of %s, by %s", label, n.alone.Label(n.first), n.end.Label(n.twin), labels.Set(selector)),
			Cause:   "Service spec.selector", At: n.both.h.End, Differences: []Difference{{label + " selects Pod/" + n.end.names.Name(pods[0].Name), true, false}},
		}.perhaps(when(slices.ContainsFunc(spec, func(leaf history.Change) bool {
			return slices.ContainsFunc(slices.Collect(maps.Values(selector)), func(value string) bool { return leaf.To == any(value) })
		}), "the selector comes from the spec, which is the same for both")))
	}
	return departures
}
