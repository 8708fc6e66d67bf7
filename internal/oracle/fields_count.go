package oracle

import (
	"fmt"
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/state"
	"github.com/unsettle-k8s/unsettle/internal/values"
)

// everyFieldCounts finds a field whose value reaches nothing, though its sibling's does. It compares fresh
// runs from before and after each change, as a controller may read a field only when it creates a child.
func everyFieldCounts(t *trace) ruling {
	changes := lists.Keep(t.writes, userWrite.changesInput)
	if len(changes) < 2 {
		return notJudged("it takes two changes: to a field, and before that to one beside it")
	}
	last := changes[len(changes)-1]
	parent, name, known := values.KnownBlockIn(last.changes()[0].Path)
	if !known {
		return notJudged("the last change is not to one of Kubernetes' own types, such as resources")
	}
	if reaches, judged := t.reaches(last); !judged {
		return notJudged("a fresh run was refused, or is not healthy")
	} else if reaches {
		return holds
	}
	var sibling, namesake string
	for _, w := range changes[:len(changes)-1] {
		path := w.changes()[0].Path
		otherParent, otherName, _ := values.KnownBlockIn(path)
		switch reaches, _ := t.reaches(w); {
		case !reaches:
		case otherName == name && otherParent != parent:
			namesake = otherParent + "." + name
		case strings.HasPrefix(path, parent+"."):
			sibling = path
		}
	}
	if sibling == "" {
		return notJudged("no field beside it has an effect either")
	}
	field := parent + "." + name
	d := state.Difference{Key: t.end.Label(last.after) + " " + field, Have: Words("changes nothing that the controller makes"), Want: Words("changes something, as " + sibling + " does")}
	return t.broken(Departure{Excuse: when(namesake == "", "it may count only with other values"), Violation: Violation{
		Message: fmt.Sprintf("%s reaches nothing, though %s does", field, sibling) + when(namesake != "", ", and so does "+namesake),
		Cause:   last.after.GetKind() + " " + history.WithoutItems(field), Differences: []state.Difference{d}, At: t.h.End,
		Outcome: Outcome{last.after.GetKind() + "'s " + history.WithoutItems(field) + " has no effect", last.after.GetKind() + "'s " + name + " has no effect"},
	}})
}

// reaches reports whether objects that are created with a change end otherwise than those without it.
func (t *trace) reaches(w userWrite) (reaches, judged bool) {
	without, with := t.freshAt(t.s, w.step), t.stateOf(t.freshAt(t.s, nextWrite(t.s, w.step+1)))
	if without == nil || with == nil || with.Trouble() != "" {
		return false, false
	}
	return len(state.Expect([]*history.History{without}, t.Noise, masksOf(t.s)).Reached(with)) > 0, true
}

// freshAt returns a run that only creates the user's objects as they are before a step.
func (e *Evidence) freshAt(s *scenario.Scenario, step int) *history.History {
	return e.freshRun(fmt.Sprint("fresh before step ", step), s, step, 0)
}

// nextWrite returns the first of the user's writes from a step on, or else the number of steps.
func nextWrite(s *scenario.Scenario, from int) int {
	if i := slices.IndexFunc(s.Steps[from:], func(step scenario.Step) bool { return step.Writes() }); i >= 0 {
		return from + i
	}
	return len(s.Steps)
}

// prepareEachChange makes a fresh run for each form that a step changes.
func (e *Evidence) prepareEachChange(s *scenario.Scenario) {
	for i, step := range s.Steps {
		if step.Writes() && len(scenario.ObjectsAfter(s.Steps[:i], s.Kinds)) == len(scenario.ObjectsAfter(s.Steps, s.Kinds)) {
			e.freshAt(s, i)
		}
	}
	e.freshAt(s, len(s.Steps))
}
