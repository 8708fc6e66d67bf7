package hunt

import (
	"fmt"
	"slices"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/redact"
	"github.com/unsettle-k8s/unsettle/internal/search/account"
	"github.com/unsettle-k8s/unsettle/internal/state"
)

// keptChanges is how many of the fields that an input changed its story lists.
const keptChanges = 30

// noteChanges adds to an input's story what it changed. The first run that shows a field's effect is kept. It returns the run as it was saved.
func (b *books) noteChanges(t *task, r *finished.Run, in influence) *finished.Run {
	isFirst := in.effect == coverage.HasEffect && b.shown.add(fmt.Sprint(t.Story.Ref.Kind, t.Story.Edits()[0].Path, in.effect))
	if isFirst && r.Dir == "" {
		r = new(*r)
		b.keep(r)
	}
	if r.Dir == "" || in.without == nil {
		return r
	}
	changes := changesIn(r, in.without, t.Noise)

	b.mu.Lock()
	defer b.mu.Unlock()
	entry := b.stories[t.Name()]
	entry.Run, entry.Changes = r.Dir, changes[:min(len(changes), keptChanges)]
	entry.MoreChanges = len(changes) - len(entry.Changes)
	b.stories[t.Name()] = entry
	return r
}

// changesIn lists how a run ends otherwise than another: first in what the user wrote, and then in what followed.
func changesIn(r *finished.Run, without *history.History, noise state.Noise) []coverage.Difference {
	// Some secrets are known only by the field that holds them, so they are hidden before the runs are compared.
	secrets := redact.In(r.Source.Sample, r.History).With(without)
	end := state.Take(secrets.History(r.History), noise.Names...)
	expected := state.Expect([]*history.History{secrets.History(without)}, noise, nil)

	differences := lists.Drop(expected.Compare(end), state.Difference.IsCount)
	isInput := func(d state.Difference) bool {
		return !d.InStatus() && slices.Contains(end.Inputs, end.Find(d.Object()))
	}
	differences = slices.Concat(lists.Keep(differences, isInput), lists.Drop(differences, isInput))
	return lists.Map(differences, func(d state.Difference) coverage.Difference { return account.Difference(d, secrets) })
}
