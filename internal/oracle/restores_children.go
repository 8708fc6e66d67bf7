package oracle

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/oracle/snapshot"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

var (
	oneOffName   = regexp.MustCompile(`(^|[-.])(init|initial|bootstrap|once|seed|setup|migrat\w+|one-?(off|time|shot)|join-token)($|[-.])`)
	finishedWord = regexp.MustCompile(`(?i)^((` + phaseNames + `) (succeeded|completed?|finished|done|failed)$|(completed?|finished|succeeded)=True)`)
)

func (s statement) finished() bool { return finishedWord.MatchString(s.text) }

// restoresChildren finds a child that another deleted and that does not come back just once, or one that stays edited.
func restoresChildren(p *plot) (departures []Departure, err error) {
	step := slices.IndexFunc(p.s.Steps[:len(p.starts)], func(s scenario.Step) bool { return s.Inject != nil && s.Inject.Match.Target() == scenario.OnPod })
	meddling, meddled := p.lastWrite(func(w userWrite) bool { return !w.own })
	if meddled {
		step = meddling.step
	}
	if step < 0 {
		return nil, errors.New("no step deletes or edits a child")
	}
	if _, changed := p.lastWrite(func(w userWrite) bool { return w.own && w.step > step }); changed {
		return nil, errors.New("a later step changes the user's own objects, which may make the child unwanted")
	}
	before := p.before(step)
	for _, child := range before.Children {
		label, kind := before.Label(child), child.GetKind()
		if len(ofKind(p.end.Children, kind)) >= len(ofKind(before.Children, kind)) || p.end.has(child) || p.deletedByController(child, step) ||
			slices.Contains(oneOff, kind) || history.Is(child, "Pod") && isFinished(asPod(child)) || p.end.find(label) != nil && !strings.Contains(label, "*") {
			continue
		}
		departures = append(departures, Departure{
			Message: label + " does not come back", Cause: kind, Differences: []Difference{{label, nil, snapshot.Exists}},
		}.perhaps(
			quote(p.end.news(p.start(step), before), statement.reserved),
			quote(p.end.said(p.start(step)), func(s statement) bool { return s.complains() }),
			quote(before.said(len(p.h.Entries)), statement.finished),
			when(oneOffName.MatchString(strings.TrimPrefix(child.GetName(), nameOf(before.Owner(child)))), "going by its name, it is needed only once"),
			when(before.listedOutside(child), "it stands for something that an outside service lists, and the controller may ask for that list only now and then"),
			when(child.GetNamespace() != "" && len(child.GetOwnerReferences()) == 0, "it has no owner, so the controller may have handed it over"),
		))
	}
	if meddled && meddling.deletes {
		departures = append(departures, p.multiplies(before, meddling.after)...)
	} else if meddled {
		departures = append(departures, p.staysEdited(meddling)...)
	}
	return departures, nil
}

// multiplies finds a child with a generated name that comes back more than once, and stays so.
func (p *plot) multiplies(before *Scene, deleted *unstructured.Unstructured) []Departure {
	label, kind := before.Label(deleted), deleted.GetKind()
	count := func(s *Scene) int {
		return len(filter(s.Children, func(o *unstructured.Unstructured) bool {
			return s.Label(o) == label && (kind != "Pod" || !isFinished(asPod(o)))
		}))
	}
	had, has := count(before), count(p.end)
	if had == 0 || has <= had || slices.Contains(oneOff, kind) {
		return nil
	}
	return []Departure{{
		Message: fmt.Sprintf("there are %d of %s, where there had been %d", has, label, had), Cause: "a child is made more than once",
		Differences: []Difference{{label, int64(has), int64(had)}},
	}}
}

// listedOutside reports whether a child has its name from a fake's reply to a read, and not from its owner.
func (s *Scene) listedOutside(child *unstructured.Unstructured) bool {
	if owner := s.Owner(child); owner != nil && (mentions(child.GetName(), owner.GetName()) || mentions(textOf(owner), child.GetName())) {
		return false
	}
	return slices.ContainsFunc(s.h.Entries, func(e history.Entry) bool {
		r := e.Request
		return r != nil && r.Fake != "" && r.Answer != nil && !r.IsWrite() &&
			slices.ContainsFunc(history.Diff(nil, r.Answer.Reply), func(leaf history.Change) bool { return leaf.To == child.GetName() })
	})
}

func (p *plot) staysEdited(edit userWrite) []Departure {
	label := p.end.Label(edit.after)
	now := p.end.find(label)
	for _, c := range edit.changed() {
		if now != nil && now.GetUID() == edit.after.GetUID() && !strings.HasPrefix(c.Path, "metadata") &&
			!slices.ContainsFunc(history.Changes(edit.after, now, nil), func(since history.Change) bool { return since.Path == c.Path }) {
			return []Departure{{
				Message: fmt.Sprintf("%s %s stays as it was edited", label, c.Path), Cause: now.GetKind() + " stays edited",
				Perhaps: "many controllers leave an edit alone", Differences: []Difference{differenceOf(label, now, c)},
			}}
		}
	}
	return nil
}

// differenceOf expects the value from before a change.
func differenceOf(label string, object *unstructured.Unstructured, c history.Change) Difference {
	if history.Is(object, "Secret") && strings.HasPrefix(c.Path, "data") {
		return Difference{label + " " + c.Path, "<another secret>", secret{}}
	}
	return Difference{label + " " + c.Path, c.To, c.From}
}

func (p *plot) deletedByController(child *unstructured.Unstructured, step int) bool {
	for _, e := range p.h.Entries[p.start(step):] {
		if r := e.Revision; r != nil && r.Object.GetUID() == child.GetUID() && (r.Deleted || r.Object.GetDeletionTimestamp() != nil) {
			return r.Author == history.Controller
		}
	}
	return false
}

// has reports whether the very object is still there, even if it is going.
func (s *Scene) has(object *unstructured.Unstructured) bool { return s.now(object) != nil }

// now returns the present revision of the very object, or nil.
func (s *Scene) now(object *unstructured.Unstructured) *unstructured.Unstructured {
	kind, _ := s.state.Kinds.ForObject(object)
	if now := s.state.Find(kind, object.GetNamespace(), object.GetName()); now != nil && now.GetUID() == object.GetUID() {
		return now
	}
	return nil
}

func ofKind(objects []*unstructured.Unstructured, kind string) []*unstructured.Unstructured {
	return filter(objects, func(o *unstructured.Unstructured) bool { return o.GetKind() == kind })
}

func nameOf(object *unstructured.Unstructured) string {
	if object == nil {
		return ""
	}
	return object.GetName()
}
