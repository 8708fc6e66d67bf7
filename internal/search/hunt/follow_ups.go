package hunt

import (
	"slices"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/search/corpus"
	"github.com/unsettle-k8s/unsettle/internal/search/moves"
	"github.com/unsettle-k8s/unsettle/internal/search/points"
	"github.com/unsettle-k8s/unsettle/internal/search/story"
	"github.com/unsettle-k8s/unsettle/internal/state"
)

const (
	// longestStory bounds the moves beyond the sample's own, and a last one that deletes the subject.
	longestStory = 3
	// later is how many ranks a story goes back for each reason to expect less of it.
	later = 2
	// lastOfAll is the rank of a story that is worth trying only when it is nearly free.
	lastOfAll = 100
	// faultsPerRank is how many of one story's points are tried before those of the next get a turn.
	faultsPerRank = 10
)

// plan adds a story that follows from another. Every shard plans the same ones for a sample as it is written, and takes its part of them.
func (h *hunt) plan(from *task, t task) {
	isFirstLevel := t.stage == trying && len(from.Story.Names(story.Disturbance)) == 0
	if isFirstLevel && !h.search.Shard.Has(t.Name()) {
		return
	}
	if edits := t.Story.Edits(); from.onTarget || len(edits) == 1 && h.isAimed(edits[0]) {
		t.rank -= ahead
	}
	if from.entry.Next == nil {
		from.entry.Next = map[corpus.Key]int{}
	}
	from.entry.Next[t.key()] = t.rank
	h.memory.enqueue(t)
}

// followUp plans what comes of a story that has been tried.
func (h *hunt) followUp(t *task, r *finished.Run, outcome coverage.Outcome) {
	if r.HasFinished() {
		t.done.Store(true)
		h.queue.drop(func(other *task) bool { return other.subject == t.subject && expectsReaction(other.Story) })
		return
	}
	if outcome == coverage.Unfired && t.move != "" {
		h.idle.add(t.Label + t.move)
		h.queue.move(later, func(other *task) bool { return other.subject == t.subject && other.move == t.move })
	}
	if r.History == nil || t.family == coverage.Upgrades || t.Story.Has(func(m story.Move) bool { return m.Role == story.Fault }) {
		return
	}
	w := t.plain.After(t.Story, state.Take(r.History, t.Noise.Names...))
	switch {
	case t.family == coverage.Inputs:
		h.followInput(t, r, w)
	case w.IsBroken():
		// A suspect may be a status that lies, which does not stand in the way of a remedy.
		if outcome != coverage.Refused && outcome != coverage.Unfired {
			for _, next := range longer(t, w) {
				next.rank += t.rank
				h.plan(t, next)
			}
		}
	case outcome == coverage.Passed && w.Trouble() == "":
		h.followMove(t, r, w)
	}
	if outcome == coverage.Passed || outcome == coverage.Noted {
		for _, offer := range w.Closings() {
			next := extended(t, offer)
			next.rank = lastOfAll
			h.plan(t, next)
		}
	}
}

func expectsReaction(s story.Story) bool {
	return slices.Contains(s.Checks, scenario.FollowsSpec) || slices.Contains(s.Checks, scenario.RestoresChildren)
}

// followMove makes a story longer, and tries faults in it, if it is a change or has shown something new.
func (h *hunt) followMove(t *task, r *finished.Run, w moves.World) {
	rank := t.rank + 1
	switch isChange := t.family == coverage.Changes && len(t.Story.Names(story.Disturbance)) <= 2; {
	case h.memory.isNew(t, r):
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
	h.extend(t, w, rank)
	if !t.Story.Has(func(m story.Move) bool { return m.Final }) {
		life := lifeOf(t)
		if life.rank = rank; t.family != coverage.Changes {
			life.rank += later
		}
		h.plan(t, life)
	}
}

func extended(from *task, offer moves.Offer) task {
	// Every story could be followed by a change, so only those of one field alone may go ahead for being cheap.
	if offer.Cost == moves.Slight && offer.Family == coverage.Changes && from.Story.Has(func(m story.Move) bool { return m.Role == story.Disturbance && (m.Edit == nil || m.Steps != nil) }) {
		offer.Cost = moves.Usual
	}
	return task{
		Trial: from.With(offer.Story), subject: from.subject,
		family: offer.Family, kind: offer.Name, move: offer.Move.Name, rank: offer.Rank, cost: offer.Cost, kindOrder: offer.Order(),
	}
}

// longer returns a task with each move that could come next.
func longer(from *task, w moves.World) (tasks []task) {
	for _, offer := range w.Offers() {
		length := len(offer.Story.Names(story.Disturbance)) - max(0, len(w.Story.Edits())-1)
		isPointless := from.done.Load() && expectsReaction(offer.Story)
		if (length <= longestStory || offer.Cost == moves.Owed) && !isPointless {
			tasks = append(tasks, extended(from, offer))
		}
	}
	return tasks
}

// extend plans a story with each move that could come next.
func (h *hunt) extend(from *task, w moves.World, rank int) {
	hasMoved := w.Story.Has(func(m story.Move) bool { return m.Role == story.Disturbance && (!m.Early || m.Edit == nil) })
	for _, t := range longer(from, w) {
		t.rank += rank
		if !h.offered.add(from.Label + t.move) {
			t.rank += later
			// Several inputs at once are there for what time does to them: an order that is left to chance shows only with several items.
			if len(w.Story.Edits()) > 1 && from.family == coverage.Inputs && t.family != coverage.Time {
				continue
			}
		}
		if h.idle.has(from.Label + t.move) {
			t.rank += later
		}
		if hasMoved && t.cost != moves.Slight {
			t.rank += later
		}
		h.plan(from, t)
	}
}

// lifeOf returns the task that learns the points of a story, which goes on until its subject has gone.
func lifeOf(from *task) task {
	life := from.Story
	life.Checks = nil
	if !moves.IsReferred(life) {
		deletion, gone := moves.Removal(life.Ref)
		life = life.With(story.Move{Name: deletion.String(), Role: story.Given, Steps: []scenario.Step{deletion}, Waits: append([]scenario.Step{gone}, from.plain.Pause()...)})
	}
	return task{Trial: from.With(life), subject: from.subject, stage: learningPoints, family: coverage.Faults, order: 1}
}

// planFaults takes each sort of fault at each sort of place in turn, the likeliest first, so that any few are a fair sample.
func (h *hunt) planFaults(t *task) {
	references := h.search.Learn(t.Trial)
	for _, r := range references.Runs {
		if r.Verdict() == oracle.Violated {
			h.books.record(t, r, h.search.Weigh(t.Trial, r))
			return
		}
	}
	seen, turn := map[string]int{}, map[string]int{}
	for _, p := range references.Points {
		turn[p.Point] = seen[p.Sort] + p.Likelihood
		seen[p.Sort]++
	}
	if len(references.Points) == 0 {
		if !h.search.Stopped() {
			h.books.record(t, references.Runs[0], coverage.Undecided)
		}
		return
	}
	slices.SortStableFunc(references.Points, func(a, b points.Point) int { return turn[a.Point] - turn[b.Point] })
	firstTimes := 0
	for i, p := range references.Points {
		next := task{Trial: references.With(p), subject: t.subject, family: coverage.Faults, kind: "a fault", rank: t.rank + later + i/faultsPerRank, order: uint64(i) + 1}
		// Most stories begin and end alike.
		if h.offered.add(t.Label + p.Point + p.Next) {
			next.rank = t.rank + firstTimes/faultsPerRank
			firstTimes++
		}
		h.plan(t, next)
	}
	h.memory.remember(t)
}
