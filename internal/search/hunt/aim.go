package hunt

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unsettle-k8s/unsettle/internal/cover"
	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/values"
)

// ahead is how many ranks a story goes forward if it bears on what has changed.
const ahead = 3

// A Diff is how the controller's code differs from the base's.
type Diff struct {
	Blocks cover.Blocks
	// Words are in and near the changed lines, in lower case.
	Words sets.Set[string]
}

// changedFields names, in lower case, those that the CRDs of two releases define differently.
func changedFields(base, own *scenario.Install) sets.Set[string] {
	fields := sets.New[string]()
	for _, kind := range base.Kinds {
		was, is := kinds.Definition(base.Objects, kind.GroupKind()), kinds.Definition(own.Objects, kind.GroupKind())
		if was == nil || is == nil {
			continue
		}
		for _, change := range history.Changes(was, is, nil) {
			const before = ".properties."
			if at := strings.LastIndex(change.Path, before); at >= 0 && !strings.HasSuffix(change.Path, ".description") {
				name, _, _ := strings.Cut(change.Path[at+len(before):], ".")
				fields.Insert(strings.ToLower(name))
			}
		}
	}
	return fields.Delete("spec")
}

// names reports whether one of the fields on an edit's path is among some words.
func names(e values.Edit, words sets.Set[string]) bool {
	return len(e.Path) > 1 && slices.ContainsFunc(e.Path[1:], func(step any) bool {
		field, _ := step.(string)
		return words.Has(strings.ToLower(field))
	})
}

// isAimed reports whether an edit is of a field that the change is about.
func (h *hunt) isAimed(e values.Edit) bool {
	if h.OnBase == nil {
		return false
	}
	e.Path = slices.Concat(values.Path{"spec"}, e.Path[len(e.Path)-1:])
	return names(e, h.fields) || names(e, h.Diff().Words)
}

// aim notes whether a story ran changed code that its sample does not. Others with the same sort of move then go ahead.
func (h *hunt) aim(t *task, r *finished.Run) {
	if h.OnBase == nil {
		return
	}
	t.onTarget = r.Reached.Shared(h.Diff().Blocks).Exceeds(t.reached)
	if t.onTarget && t.move != "" && h.aimed.add(t.kind) {
		h.queue.move(-ahead, func(other *task) bool { return other.kind == t.kind })
	}
}
