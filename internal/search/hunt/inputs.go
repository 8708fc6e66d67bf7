package hunt

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/search"
	"github.com/unsettle-k8s/unsettle/internal/search/moves"
	"github.com/unsettle-k8s/unsettle/internal/state"
	"github.com/unsettle-k8s/unsettle/internal/values"
)

const (
	// The most promising edits are tried alone. The rest go in batches, which are taken apart only if they do something.
	triedAlone = 30
	// perRank of each come before the next, or a large schema would use up the budget on the first thirty.
	perRank = 8
	// mixes is how many batches are drawn from all the edits, for bugs that need two.
	mixes = 12
)

// planInputs creates the subject with other values, each afresh.
func (h *hunt) planInputs(t *task) {
	plan := func(kind string, rank int, edits ...values.Edit) { h.plan(t, inputTask(t, kind, rank, edits...)) }
	taken, failWebhook := h.admitted(t, h.surroundings(t).Edits(t.Story.Subject, t.Source.Sample.Kinds))
	for _, e := range failWebhook {
		plan("an input at which a webhook fails", 0, e)
	}
	var rest, sure []values.Edit
	for i, e := range taken {
		switch {
		case e.Renames():
			plan(e.Words, e.Rank, e)
			continue
		case i < triedAlone:
			plan("an input", max(e.Rank, i/perRank), e)
		default:
			rest = append(rest, e)
		}
		if !e.Guess && e.Value != nil {
			sure = append(sure, e)
		}
	}
	for i, batch := range values.Batches(rest) {
		plan("a batch", i/perRank, batch...)
	}
	random := h.queue.random(t.Label)
	for i := 0; i < mixes && len(sure) > 1; i++ {
		random.Shuffle(len(sure), reflect.Swapper(sure))
		if mix := values.Batches(sure)[0]; len(mix) > 1 {
			// The same mix then has the same name, and is tried once.
			slices.SortFunc(mix, func(a, b values.Edit) int { return cmp.Compare(a.String(), b.String()) })
			plan("a mix", i, mix...)
		}
	}
}

func inputTask(from *task, kind string, rank int, edits ...values.Edit) task {
	return task{Trial: from.With(from.plain.Inputs(edits...)), family: coverage.Inputs, kind: kind, rank: rank}
}

func (h *hunt) surroundings(t *task) values.Surroundings {
	s := values.Surroundings{Samples: h.lenders}
	s.Beside = slices.DeleteFunc(slices.Clone(t.Story.Samples), func(o scenario.Object) bool { return o.Unstructured == t.Story.Subject.Unstructured })
	for r := range t.Healthy.Requests(history.Controller) {
		if r.Fake != "" && r.Answer != nil && !r.IsWrite() {
			s.Replies = append(s.Replies, r.Answer.Reply)
		}
	}
	return s
}

// followInput plans the stories for an input that has an effect. They come sooner if it made the controller do something new.
func (h *hunt) followInput(t *task, r *finished.Run) {
	edits := t.Story.Edits()
	effect, end := h.effectIn(t, r)
	for _, e := range edits {
		h.noteField(t, e, coverage.Field{Effect: effect, Run: r.Dir})
	}
	if t.kind == "a batch" && len(edits) > 1 && effect != coverage.NoEffect {
		h.takeApart(t, r)
	}
	if end == nil || effect == coverage.NoEffect || end.Trouble() != "" {
		return
	}
	t.fresh.Store(inputsOf(t.Story.Scenario(), t.Source.Sample.Kinds), r.History)
	// Bugs sit behind many different fields, so each has its turn before any has a second.
	rank := t.rank + later
	if len(edits) == 1 {
		if h.isFirst(h.offered, fmt.Sprint(t.Label, edits[0].Path)) {
			rank = t.rank
		}
		if h.isNew(r) {
			rank = 0
		}
	}
	h.extend(t, moves.World{Story: t.Story, State: end, Pace: t.plain.Pace}, rank)
}

// takeApart tries the edits of a batch alone: soon, if one of them made the controller do something new and stay well.
// That one is to have the credit, so what the batch showed does not count as seen.
func (h *hunt) takeApart(t *task, r *finished.Run) {
	promising := r.History != nil && state.Take(r.History).Trouble() == "" && h.isFirst(h.seenInBatches, search.Signature(r.History).UnsortedList()...)
	for _, e := range t.Story.Edits() {
		rank := max(e.Rank, t.rank+later)
		if promising {
			rank = t.rank
		}
		h.plan(t, inputTask(t, "an input", rank, e))
	}
}

// effectIn says what an input's edits did. It returns the state at the end if the run passed.
func (h *hunt) effectIn(t *task, r *finished.Run) (coverage.Effect, *state.State) {
	edits, effect := t.Story.Edits(), coverage.HasEffect
	if len(edits) > 1 {
		effect = coverage.Batched
	}
	switch verdict := r.Verdict(); {
	case verdict == oracle.Violated:
		return effect, nil
	case verdict != oracle.Pass || len(edits) > 1 && oracle.Declined(r.History) != "":
		return coverage.Untried, nil
	case oracle.Declined(r.History) != "":
		return coverage.AllRefused, nil
	}
	without := t.Healthy
	if frame := edits[0].Frame; len(frame) > 0 && len(edits) == 1 {
		without = cmp.Or(h.freshRun(t, frame), without)
	}
	end := state.Take(r.History, t.Noise.Names...)
	if !slices.ContainsFunc(state.Expect([]*history.History{without}, t.Noise, nil).Compare(end), func(d state.Difference) bool {
		return d.InStatus() || !slices.Contains(end.Inputs, end.Find(d.Object()))
	}) {
		effect = coverage.NoEffect
	}
	return effect, end
}

// freshRun returns a run of the subject with some edits, or nil.
func (h *hunt) freshRun(t *task, edits []values.Edit) *history.History {
	trial := t.With(t.plain.Inputs(edits...))
	known := t.Recall(trial.Story.Scenario())
	if known != nil {
		return known
	}
	r, outcome := h.search.Try(trial)
	if outcome != coverage.Passed {
		return nil
	}
	t.fresh.Store(inputsOf(trial.Story.Scenario(), t.Source.Sample.Kinds), r.History)
	return r.History
}

// noteField keeps the most that has been learned of an edit's field. It must hold no secret.
func (h *hunt) noteField(t *task, e values.Edit, field coverage.Field) {
	if !e.IsOfAField() {
		return
	}
	field.Kind, field.Path = t.Story.Subject.GetKind(), e.Path.String()
	h.mu.Lock()
	defer h.mu.Unlock()
	key := field.Kind + " " + field.Path
	if known, ok := h.fields[key]; !ok || slices.Index(coverage.Effects, field.Effect) > slices.Index(coverage.Effects, known.Effect) {
		field.Run = cmp.Or(field.Run, known.Run)
		h.fields[key] = field
	}
}
