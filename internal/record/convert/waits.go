package convert

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/untyped"
)

const (
	// A command that leaves the controller this much silence has let it finish, though it did not look.
	silence = 100 * time.Millisecond
	// lag is how much later than the command the history may see a revision.
	lag = 200 * time.Millisecond
	// These keep the assertions of one wait few.
	mostObjects, mostOfAList = 6, 2
)

// looks reports whether a call reads what a controller may have done. Clients read namespaces and events by routine.
func (c Call) looks() bool {
	return (c.Verb == "get" || c.Verb == "list" || c.Verb == "watch") && !slices.Contains(streamed, c.Subresource) &&
		c.Resource.String() != "namespaces" && c.Resource.Resource != "events"
}

func (c Call) isAbout(w write) bool {
	return c.Resource == w.kind.GroupResource() && c.Namespace == w.id.Namespace && (c.Name == "" || c.Name == w.id.Name)
}

// wait adds the steps for the time between two writes. next is nil after the last.
// The assertions follow the settle, so that a replay refutes those of a passing state.
func (b *builder) wait(since, until time.Duration, next *write) {
	b.omitCalls(since, until)
	if !slices.ContainsFunc(b.steps, func(s scenario.Step) bool { return s.Writes() }) {
		return
	}
	looks := b.looksBetween(since, until, next)
	var asserts []*scenario.Assert
	var seen []history.ObjectID
	for _, look := range looks {
		kind, _ := b.kinds.Find(look.Resource.Resource + "." + look.Resource.Group)
		ids := b.targets(look, kind, until)
		if look.Name == "" && len(ids) == 0 {
			asserts = append(asserts, b.assertNone(kind, look.Namespace, since, until))
		}
		for _, id := range ids {
			if !slices.Contains(seen, id) && len(seen) < mostObjects {
				seen, asserts = append(seen, id), append(asserts, b.assertOf(id, since, min(look.Until+lag, until), until))
				b.noteWait(id, since, min(look.Until, until))
			}
		}
	}
	// What the controller makes must be there before the user can change it.
	needs := next != nil && next.before != nil && b.past.madeDuringRun(next.before)
	if needs && !slices.Contains(seen, next.id) && b.changed(next.id, since, until) {
		asserts = append(asserts, b.assertFields(next.id, map[string]any{}))
	}
	if len(looks) > 0 || needs || next != nil && b.letFinish(since, until) {
		if b.steps[len(b.steps)-1].Settle == nil {
			b.add(scenario.Step{Settle: &scenario.Settle{}})
		}
	}
	for i, a := range asserts {
		if a != nil && !slices.ContainsFunc(asserts[:i], func(earlier *scenario.Assert) bool { return earlier != nil && textOf(earlier) == textOf(a) }) {
			b.add(scenario.Step{Assert: a})
		}
	}
}

func textOf(a *scenario.Assert) string {
	if a.Expr != nil {
		return a.Expr.Source
	}
	return fmt.Sprint((*a.Resource)[0].Object)
}

// looksBetween has the last look at each thing, in order. The one read that a client makes before it changes an object is no look.
func (b *builder) looksBetween(since, until time.Duration, next *write) (looks []Call) {
	all := lists.Keep(b.calls, func(c Call) bool { return c.looks() && since < c.Until && c.Until <= until })
	slices.SortStableFunc(all, func(a, b Call) int { return cmp.Compare(a.Until, b.Until) })
	if next != nil && !next.deletes() {
		prepares := func(c Call) bool { return c.Verb == "get" && c.isAbout(*next) }
		if lists.Count(all, prepares) == 1 && !slices.ContainsFunc(all, func(c Call) bool { return c.Verb != "get" && c.isAbout(*next) }) {
			all = slices.DeleteFunc(all, prepares)
		}
	}
	for _, c := range slices.Backward(all) {
		if !slices.ContainsFunc(looks, func(l Call) bool {
			return l.Resource == c.Resource && l.Namespace == c.Namespace && l.Name == c.Name && l.Selector == c.Selector
		}) {
			looks = append(looks, c)
		}
	}
	slices.Reverse(looks)
	return looks
}

// targets are the objects that a look was at.
func (b *builder) targets(look Call, kind kinds.Kind, at time.Duration) []history.ObjectID {
	if look.Name != "" {
		return []history.ObjectID{{GroupKind: kind.GroupKind(), NamespacedName: types.NamespacedName{Namespace: look.Namespace, Name: look.Name}}}
	}
	selector, err := labels.Parse(look.Selector)
	ids := lists.Keep(b.past.all(kind.GroupKind(), look.Namespace), func(id history.ObjectID) bool {
		object := b.past.at(id, at)
		return err == nil && object != nil && selector.Matches(labels.Set(object.GetLabels()))
	})
	return ids[:min(len(ids), mostOfAList)]
}

func (b *builder) changed(id history.ObjectID, since, until time.Duration) bool {
	return len(b.past.between(id, since, until)) > 0
}

// letFinish reports whether the controller worked on the test's objects in the meantime, and then came to rest.
func (b *builder) letFinish(since, until time.Duration) bool {
	var last time.Duration
	for id := range b.past.revisions {
		if id.Namespace != b.namespace && b.namespace != "" && id.Namespace != "" {
			continue
		}
		for _, r := range b.past.between(id, since, until) {
			if r.Author == history.Controller || r.Author == history.Kubelet {
				last = max(last, r.at)
			}
		}
	}
	return last > 0 && until-last >= silence
}

// noteWait keeps how long an object took to get where the command saw it, and names a wait for a program to finish.
func (b *builder) noteWait(id history.ObjectID, since, seen time.Duration) {
	revisions := b.past.between(id, since, seen)
	if len(revisions) == 0 {
		return
	}
	last := revisions[len(revisions)-1]
	b.longestWait = max(b.longestWait, last.at-since)
	policy := untyped.Text(last.Object, "spec", "restartPolicy")
	if id.GroupKind.String() == "Job.batch" || history.Is(last.Object, "Pod") && (policy == "Never" || policy == "OnFailure") {
		b.omit("the wait for the container of %s, which the fake node does not run", history.Label(last.Object))
	}
}

// omitCalls names the calls in a stretch of time that no step can make.
func (b *builder) omitCalls(since, until time.Duration) {
	for _, c := range b.calls {
		if c.From < since || c.From >= until {
			continue
		}
		if kind, _ := b.kinds.Find(c.Resource.Resource + "." + c.Resource.Group); slices.Contains(streamed, c.Subresource) {
			b.omit("%s of %s/%s", strings.NewReplacer("portforward", "port-forward").Replace(c.Subresource), kind.Name, c.Name)
		}
		if c.As != "" {
			b.omit("acting as %s, since steps are taken as an administrator", c.As)
		}
	}
}
