package hunt

import (
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/values"
)

// compareFields takes in what one input did. It plans a story for each field that has reached nothing, once a field beside it has.
func (h *hunt) compareFields(t *task, e values.Edit, effect coverage.Effect) {
	if e.Guess || e.Value == nil || !e.IsOfAField() || e.Renames() {
		return
	}
	_, name, known := values.KnownBlockIn(e.Path.String())
	h.mu.Lock()
	if effect == coverage.HasEffect {
		t.reaching = append(t.reaching, e)
	} else if effect == coverage.NoEffect && known && name == e.Path.Key(0) && len(values.Path{}.Leaves(e.Value)) > 0 {
		t.idle = append(t.idle, e)
	}
	idle, reaching := slices.Clone(t.idle), slices.Clone(t.reaching)
	h.mu.Unlock()

	for _, field := range idle {
		others := lists.Drop(reaching, func(other values.Edit) bool { return other.Path.Overlaps(field.Path) })
		beside := field.Path[:len(field.Path)-1].String() + "."
		sibling := slices.IndexFunc(others, func(other values.Edit) bool { return strings.HasPrefix(other.Path.String(), beside) })
		if sibling < 0 || h.books.effectOf(t, field) == coverage.HasEffect {
			continue
		}
		edits := []values.Edit{others[sibling], field}
		if i := slices.IndexFunc(others, func(other values.Edit) bool { return other.Path.Key(0) == field.Path.Key(0) }); i >= 0 && i != sibling {
			edits = slices.Insert(edits, 0, others[i])
		}
		h.plan(t, task{Trial: t.With(t.plain.Comparing(edits...)), subject: t.subject, family: coverage.Changes, kind: "an idle field", rank: 2 * later / len(edits)})
	}
}
