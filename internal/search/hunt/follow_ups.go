package hunt

import (
	"slices"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/search/moves"
	"github.com/unsettle-k8s/unsettle/internal/search/points"
	"github.com/unsettle-k8s/unsettle/internal/search/story"
	"github.com/unsettle-k8s/unsettle/internal/state"
)

const (
	// longestStory bounds the moves beyond the sample's own.
	longestStory = 3
	// later is how many ranks a story goes back for each reason to expect less of it.
	later = 2
	// faultsPerRank is how many of one story's points are tried before those of the next get a turn.
	faultsPerRank = 10
)

// plan adds a story that follows from another. Every shard plans the same ones for a sample as it is written, and takes its part of them.
func (h *hunt) plan(from *task, t task) {
	t.subject = from.subject
	if len(from.Story.Names(story.Disturbance)) > 0 || h.search.Shard.Has(t.Name()) {
		h.queue.add(t)
	}
}

// followUp plans what comes of a story that has been tried.
func (h *hunt) followUp(t *task, r *finished.Run, outcome coverage.Outcome) {
	switch {
	case r.HasFinished():
		t.done.Store(true)
		h.queue.drop(func(other *task) bool { return other.subject == t.subject && expectsReaction(other.Story) })
	case t.family == coverage.Inputs:
		h.followInput(t, r)
	case t.Story.Has(func(m story.Move) bool { return m.Role == story.Fault }):
	case outcome == coverage.Passed && state.Take(r.History).Trouble() == "":
		h.followMove(t, r)
	}
}

func expectsReaction(s story.Story) bool {
	return slices.Contains(s.Checks, scenario.FollowsSpec) || slices.Contains(s.Checks, scenario.RestoresChildren)
}

// followMove makes a story longer, and tries faults in it, if it is a change or has shown something new.
func (h *hunt) followMove(t *task, r *finished.Run) {
	rank := t.rank + 1
	switch isChange := t.family == coverage.Changes && len(t.Story.Edits()) == 1; {
	case h.isNew(r):
		if isChange {
			rank = t.rank
		}
	case isChange:
		rank += later
	default:
		return
	}
	// The laws have let pass what differs from a fresh run, such as a diary. It says nothing of the stories that go on from here.
	if fresh := r.Evidence.Runs[oracle.Fresh]; fresh != nil {
		t.Noise.Fields = t.Noise.Learn(r.History, fresh).Fields
	}
	h.extend(t, moves.World{Story: t.Story, State: state.Take(r.History, t.Noise.Names...), Pace: t.plain.Pace}, rank)
	if !t.Story.Has(func(m story.Move) bool { return m.Final }) {
		if t.family != coverage.Changes {
			rank += later
		}
		h.planPoints(t, rank)
	}
}

// extend plans a story with each move that could come next.
func (h *hunt) extend(from *task, w moves.World, rank int) {
	for _, offer := range w.Offers() {
		length := len(offer.Story.Names(story.Disturbance)) - max(0, len(w.Story.Edits())-1)
		if length > longestStory || from.done.Load() && expectsReaction(offer.Story) {
			continue
		}
		t := task{Trial: from.With(offer.Story), family: offer.Family, kind: offer.Name, rank: rank + offer.Rank}
		if !h.isFirst(h.offered, from.Label+offer.Move.Name) {
			t.rank += later
			// Several inputs at once are there for what time does to them: an order that is left to chance shows only with several items.
			if len(w.Story.Edits()) > 1 && from.family == coverage.Inputs && offer.Family != coverage.Time {
				continue
			}
		}
		if offer.Move.Edit == nil && w.Story.Has(func(m story.Move) bool { return m.Role == story.Disturbance && (!m.Early || m.Edit == nil) }) {
			t.rank += later
		}
		h.plan(from, t)
	}
}

// planPoints has the points of a story learned when its turn comes. The story goes on until its subject has gone.
func (h *hunt) planPoints(from *task, rank int) {
	life := from.Story
	life.Checks = nil
	if !moves.IsReferred(life) {
		deletion, gone := moves.Removal(life.Ref)
		life = life.With(story.Move{Name: deletion.String(), Role: story.Given, Steps: []scenario.Step{deletion}, Waits: append([]scenario.Step{gone}, from.plain.Pause()...)})
	}
	h.queue.add(task{Trial: from.With(life), subject: from.subject, stage: learningPoints, family: coverage.Faults, rank: rank, order: 1})
}

// planFaults takes each sort of fault at each sort of place in turn, the likeliest first, so that any few are a fair sample.
func (h *hunt) planFaults(t *task) {
	references := h.search.Learn(t.Trial)
	for _, r := range references.Runs {
		if r.Verdict() == oracle.Violated {
			h.record(t, r, h.search.Weigh(t.Trial, r))
			return
		}
	}
	seen, turn := map[string]int{}, map[string]int{}
	for _, p := range references.Points {
		turn[p.Point] = seen[p.Sort] + p.Likelihood
		seen[p.Sort]++
	}
	if len(references.Points) == 0 && !h.search.Stopped() {
		h.record(t, references.Runs[0], coverage.Undecided)
	}
	slices.SortStableFunc(references.Points, func(a, b points.Point) int { return turn[a.Point] - turn[b.Point] })
	for i, p := range references.Points {
		h.plan(t, task{Trial: references.With(p), family: coverage.Faults, kind: "a fault", rank: t.rank + i/faultsPerRank, order: uint64(i) + 1})
	}
}
