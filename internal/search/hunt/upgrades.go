package hunt

import (
	"slices"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/search/story"
	"github.com/unsettle-k8s/unsettle/internal/state"
	"github.com/unsettle-k8s/unsettle/internal/values"
)

// atOnce is the rank of the upgrades that every user would meet.
const atOnce = -2 * ahead

func (h *hunt) planUpgrade(from *task, kind string, rank int, s story.Story) {
	if why := h.OnBase.Sample.WhyNoUpgrade(); why != "" {
		h.books.remark("no upgrade was tried: " + why)
		return
	}
	t := task{Trial: from.With(s), subject: from.subject, family: coverage.Upgrades, kind: kind, rank: rank}
	t.Chained, t.urgent = false, rank == atOnce
	h.plan(from, t)
}

// planFirstUpgrades takes a sample as it is written, stops it midway, and adds the objects that only the base's sample and CRD know.
func (h *hunt) planFirstUpgrades(t *task, onBase *finished.Run) {
	base, w := h.search.Base, t.plain
	if isWell(onBase) {
		w = w.After(t.Story, state.Take(onBase.History, t.Noise.Names...))
		h.planUpgrade(t, "an upgrade", atOnce, w.Upgraded(base))
		h.planUpgrade(t, "a rollback", 0, w.RolledBack(base))
		for i, s := range w.UpgradedMidway(base) {
			h.planUpgrade(t, "an upgrade midway", i/2, s)
		}
	}
	theirs := h.OnBase.Sample
	if old, differs := sampleOfBase(theirs, t.Source.File(), t.Story.Subject); differs {
		w.Story.Subject, w.Story.Ref = old, scenario.RefTo(old.Unstructured, theirs.Kinds)
		w.Story = w.Story.With(story.Move{Name: "it is created as the base's sample has it", Early: true})
		h.planUpgrade(t, "the base's sample", atOnce, w.Upgraded(base))
	}
	edits := values.Surroundings{Samples: h.lenders}.Edits(w.Story.Subject, theirs.Kinds)
	for i, e := range lists.Keep(edits, func(e values.Edit) bool { return !e.Guess && e.IsOfAField() && names(e, h.fields) }) {
		h.planUpgrade(t, "a changed field", i/perRank, w.After(w.Inputs(e), w.State).Upgraded(base))
	}
}

// followBase compares a story with its run on the base, and has the base upgraded from where that ended, if it is a state of its own.
func (h *hunt) followBase(t *task, r *finished.Run) {
	if r.OnBase == nil || t.family == coverage.Upgrades || len(t.Story.Names(story.Fault)) > 0 {
		return
	}
	differs := h.contrast(t.Trial, r)
	if !isWell(r.OnBase) {
		return
	}
	if t.family == coverage.Inputs {
		h.freshOnBase.add(t.subject, t.Trial, r.OnBase.History)
	}
	w := t.plain.After(t.Story, state.Take(r.OnBase.History, t.Noise.Names...))
	h.expectHealth(t, r)
	if t.Story.Has(func(m story.Move) bool {
		return m.Final || m.Broken || m.Role == story.Disturbance && m.Edit == nil || m.Edit != nil && (m.Edit.Guess || m.Edit.Renames())
	}) {
		return
	}
	switch {
	case differs:
		h.planUpgrade(t, "an upgrade of what differs", -ahead, w.Upgraded(h.search.Base))
	case t.entry.Novel || t.onTarget:
		h.planUpgrade(t, "an upgrade of another state", later, w.Upgraded(h.search.Base))
	}
}

// expectHealth tries again, as a failure, a story that ends well only on the base. An odd input may be turned down on purpose.
func (h *hunt) expectHealth(t *task, r *finished.Run) {
	if !isWell(r.OnBase) || r.Verdict() == oracle.Violated || r.History == nil || oracle.Declined(r.History) != "" || oracle.NotHuntable(r.History) == "" {
		return
	}
	isOdd := slices.ContainsFunc(t.Story.Edits(), func(e values.Edit) bool { return !e.Everyday })
	if !isOdd {
		trial := t.Trial
		trial.Story.Checks = []scenario.Check{scenario.BecomesHealthy}
		h.search.Try(trial)
	}
}
