package story

import (
	"fmt"
	"slices"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// shortestHold is where halving a hold stops.
const shortestHold = 50 * time.Millisecond

// Shrink returns a smaller story for which fails is still true: with fewer moves, no last wait and shorter holds.
//
// A move goes with its waits, and one that stays keeps them. Otherwise it would race with the next, and a sound controller might fail too.
func Shrink(s Story, fails func(Story) bool) Story {
	k := shrinker{s, fails}
	k.dropMoves()
	k.leaveOnlyTime()
	k.leaveOnlyTheBlock()
	k.dropLastWaits()
	k.halveHolds()
	return k.Story
}

type shrinker struct {
	Story
	fails func(Story) bool
}

func (k *shrinker) take(candidate Story) {
	if steps, _ := candidate.Layout(); len(steps) > 0 && k.fails(candidate) {
		k.Story = candidate
	}
}

// changed returns the story with a copy of one move changed.
func (s Story) changed(i int, change func(*Move)) Story {
	s.Moves = slices.Clone(s.Moves)
	s.Moves[i].Steps = slices.Clone(s.Moves[i].Steps)
	change(&s.Moves[i])
	return s
}

// dropMoves takes out half of the moves at a time, then quarters, and at last single ones.
func (k *shrinker) dropMoves() {
	for size := max(1, len(k.optional())/2); size > 0; size /= 2 {
		for _, names := range slices.Backward(slices.Collect(slices.Chunk(k.optional(), size))) {
			k.take(k.Without(names...))
		}
	}
}

// optional names the moves that may go: not the subject's creation, nor a move of the user's that a fault strikes in.
func (k *shrinker) optional() []string {
	names := k.Names(Disturbance, Given, Fault)
	for i, m := range k.Moves {
		struck := i > 0 && k.Moves[i-1].Role == Fault && k.Moves[i-1].Waits == nil
		if m.Role == Given && (m.Steps == nil || struck) {
			names = slices.DeleteFunc(names, func(name string) bool { return name == m.Name })
		}
	}
	return names
}

// leaveOnlyTime finds the moves that matter only because time passes in them, so that they are not blamed for what a timer does.
func (k *shrinker) leaveOnlyTime() {
	for i, m := range k.Moves {
		steps := slices.Concat(m.Steps, m.Waits)
		waiting := slices.DeleteFunc(slices.Clone(steps), func(step scenario.Step) bool { return step.Advance == 0 && step.Settle == nil })
		takesTime := slices.ContainsFunc(waiting, func(step scenario.Step) bool { return step.Advance > 0 })
		if m.Role == Disturbance && takesTime && len(waiting) < len(steps) {
			k.take(k.changed(i, func(m *Move) { *m = Move{Name: "time passes", Steps: waiting} }))
		}
	}
}

// leaveOnlyTheBlock finds an input that matters only for the block which had to be made up around it, so that its field is not blamed.
func (k *shrinker) leaveOnlyTheBlock() {
	i := slices.IndexFunc(k.Moves, func(m Move) bool { return m.Early && m.Steps == nil && m.Edit != nil && len(m.Edit.Frame) > 0 })
	if i < 0 || len(k.Edits()) > 1 {
		return
	}
	block := *k.Moves[i].Edit
	innermost := len(block.Frame) - 1
	block.Path, block.Value, block.Frame = block.Frame[innermost].Path, block.Frame[innermost].Value, block.Frame[:innermost]
	k.take(k.changed(i, func(m *Move) { m.Name, m.Edit = block.String(), &block }))
}

// dropLastWaits leaves it to the end of the run to wait and to judge.
func (k *shrinker) dropLastWaits() {
	last := len(k.Moves) - 1
	if m := k.Moves[last]; len(m.Waits) > 0 && (m.Steps != nil || m.Creates || m.Edit != nil) && m.Role != Fault {
		k.take(k.changed(last, func(m *Move) { m.Waits = nil }))
	}
}

func (k *shrinker) halveHolds() {
	for i, m := range k.Moves {
		n := slices.IndexFunc(m.Steps, func(step scenario.Step) bool { return step.Inject != nil && step.Inject.For > 0 })
		if m.Role != Fault || n < 0 {
			continue
		}
		holding := func(hold time.Duration, comment string) Story {
			fault := *m.Steps[n].Inject
			fault.For = scenario.Duration(hold)
			return k.changed(i, func(m *Move) { m.Steps[n] = scenario.Step{Inject: &fault, Comment: comment} })
		}
		for parts := time.Duration(128); parts > 2; parts /= 2 {
			// The shortest hold only just fails, and on a slower machine would not.
			hold := (time.Duration(m.Steps[n].Inject.For) / parts).Round(10 * time.Millisecond)
			if hold >= shortestHold && k.fails(holding(hold, "")) {
				k.Story = holding(2*hold, fmt.Sprintf("It lasts twice the shortest time that failed, %v, to be sure on a slower machine.", hold))
				break
			}
		}
	}
}
