package hunt

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/lists"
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
	// blocksPerRank are left out, each alone, before the next. The first are as early as the everyday edits, as they cause the most panics.
	blocksPerRank = 4
	// mixes is how many batches are drawn from all the edits, for bugs that need two.
	mixes = 12
	// mostMutations bounds the batches that one input is joined to, of each sort.
	mostMutations = 4
)

// The kinds of input.
const (
	single   = "an input"
	batch    = "a batch"
	gatedMix = "a new input with others"
)

// planInputs creates the subject with other values, each afresh.
func (h *hunt) planInputs(t *task) {
	plan := func(kind string, rank int, edits ...values.Edit) { h.plan(t, inputTask(t, kind, rank, edits...)) }
	edits := h.surroundings(t).Edits(t.Story.Subject, t.Source.Sample.Kinds)
	if values.MayOmitFields(edits) {
		h.books.remark(fmt.Sprintf("a hunt varies at most %d fields of a sample, and %s has more; set a field in a sample to have it varied", len(edits), t.Story.Subject.GetKind()))
	}
	taken, failWebhook := h.admitted(t, edits)
	h.mu.Lock()
	t.edits = slices.CompactFunc(lists.Keep(taken, func(e values.Edit) bool { return e.IsOfAField() && !e.Renames() && !e.Guess }), func(a, b values.Edit) bool { return slices.Equal(a.Path, b.Path) })
	h.mu.Unlock()
	for _, e := range failWebhook {
		plan("an input at which a webhook fails", 0, e)
	}
	var firsts, seconds, sure []values.Edit
	fields, dropped := sets.New[string](), 0
	for i, e := range taken {
		switch {
		case e.Renames():
			plan(e.Words, e.Rank, e)
			continue
		case e.Everyday || h.isAimed(e):
			plan(single, -1, e)
		case e.DropsABlock:
			plan(single, dropped/blocksPerRank-1, e)
			dropped++
		case i < triedAlone:
			plan(single, max(e.Rank, i/perRank), e)
		case fields.Has(e.Path.String()):
			seconds = append(seconds, e)
		default:
			firsts = append(firsts, e)
		}
		fields.Insert(e.Path.String())
		if !e.Guess && e.Value != nil {
			sure = append(sure, e)
		}
	}
	for _, group := range values.Batches(firsts) {
		plan(batch, 0, group...)
	}
	for i, group := range values.Batches(seconds) {
		plan(batch, later+i/perRank, group...)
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
	t := task{Trial: from.With(from.plain.Inputs(edits...)), subject: from.subject, family: coverage.Inputs, kind: kind, rank: rank}
	if edits[0].Everyday && kind == single {
		t.kindOrder = len(edits[0].Frame) // the sample's own image comes before that of a block which it lacks
	}
	return t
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
func (h *hunt) followInput(t *task, r *finished.Run, w moves.World) {
	edits := t.Story.Edits()
	in := h.influenceIn(t, r, w.State)
	effect, saved := in.effect, h.books.noteChanges(t, r, in)
	for _, e := range edits {
		if t.kind != gatedMix || effect == coverage.Untried {
			h.books.noteField(t, e, coverage.Field{Effect: effect, Reaches: in.reaches, Run: saved.Dir})
		}
	}
	if len(edits) == 1 {
		h.compareFields(t, edits[0], effect)
	}
	if t.kind == batch && len(edits) > 1 && (effect != coverage.NoEffect || h.memory.wouldBeNew(r)) {
		h.takeApart(t, r, w.State)
	}
	// With no pod template there may be nothing to run, so only a crash says anything.
	lacksPods := slices.ContainsFunc(edits, func(e values.Edit) bool { return e.DropsABlock && e.Guess })
	if r.Verdict() != oracle.Pass || oracle.Declined(r.History) != "" || w.Trouble() != "" || lacksPods {
		return
	}
	h.fresh.add(t.subject, t.Trial, r.History)
	// One of a batch is to have the credit for what that showed.
	isNew := (t.kind != batch || len(edits) == 1) && h.memory.isNew(t, r)
	if isNew {
		h.mutate(t)
	} else if effect == coverage.NoEffect {
		return
	}
	// Bugs sit behind many different fields, so each has its turn before any has a second.
	rank := t.rank + later
	if len(edits) == 1 && h.offered.add(fmt.Sprint(t.Label, edits[0].Path)) {
		rank = t.rank
	}
	if len(edits) == 1 && (isNew || edits[0].Everyday) {
		rank = 0
	}
	h.extend(t, w, rank)
}

// parts returns a task for each edit of an input, alone.
func parts(t *task) (tasks []task) {
	for _, e := range t.Story.Edits() {
		tasks = append(tasks, inputTask(t, single, e.Rank, e))
	}
	return tasks
}

// takeApart tries the edits of a batch alone: soon, if one of them made the controller do something new and stay well.
func (h *hunt) takeApart(t *task, r *finished.Run, end *state.State) {
	promising := end.Trouble() == "" && (h.seenInBatches.add(search.Signature(r.History).UnsortedList()...) || h.memory.wouldBeNew(r))
	for _, part := range parts(t) {
		if part.rank = max(part.rank, t.rank+later); promising {
			part.rank = t.rank + 1
		}
		h.plan(t, part)
	}
}

// mutate joins an input that made the controller do something new to the others that did, and to the fields
// that have had no effect: many count only once a feature has been turned on.
func (h *hunt) mutate(t *task) {
	edits := t.Story.Edits()
	if len(edits) != 1 || !edits[0].IsOfAField() || edits[0].Renames() {
		return
	}
	h.mu.Lock()
	partners, all := t.novel, t.edits
	t.novel = append(slices.Clip(t.novel), edits[0])
	h.mu.Unlock()
	idle := lists.Keep(all, func(e values.Edit) bool { return h.books.effectOf(t, e) != coverage.HasEffect })
	for rank, others := range [][]values.Edit{partners, idle} {
		others = lists.Keep(others, func(e values.Edit) bool { return !e.Path.Overlaps(edits[0].Path) && e.Value != nil })
		batches := values.Batches(others)
		for i, group := range batches[:min(len(batches), mostMutations)] {
			h.memory.enqueue(inputTask(t, gatedMix, 1+rank*later+i, append(group, edits[0])...))
		}
	}
}

// An influence is what an input's edits did.
type influence struct {
	effect coverage.Effect
	// reaches has the kinds of child that a single edit changed.
	reaches []string
	// without is the run to compare it with, or nil.
	without *history.History
}

func (h *hunt) influenceIn(t *task, r *finished.Run, end *state.State) influence {
	edits, in := t.Story.Edits(), influence{effect: coverage.HasEffect, without: t.Healthy}
	if len(edits) > 1 {
		in.effect = coverage.Batched
	}
	switch verdict := r.Verdict(); {
	case verdict == oracle.Violated:
		return in
	case verdict != oracle.Pass || len(edits) > 1 && oracle.Declined(r.History) != "":
		return influence{effect: coverage.Untried}
	case oracle.Declined(r.History) != "":
		return influence{effect: coverage.AllRefused}
	}
	if frame := edits[0].Frame; len(frame) > 0 && len(edits) == 1 {
		in.without = cmp.Or(h.freshRun(t, frame), in.without)
	}
	switch reaches := state.Expect([]*history.History{in.without}, t.Noise, nil).Reached(end); {
	case len(reaches) == 0:
		in.effect = coverage.NoEffect
	case len(edits) == 1:
		in.reaches = reaches
	}
	return in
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
	h.fresh.add(t.subject, trial, r.History)
	return r.History
}
