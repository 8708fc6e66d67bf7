package oracle

import (
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/state"
)

// A trace is a run as the laws see it: cut at its steps, with the evidence of other runs.
type trace struct {
	h *history.History
	s *scenario.Scenario
	*Evidence
	// check is the one that is being judged.
	check scenario.Check
	end   *state.State
	// steps are those that were taken.
	steps  []scenario.Step
	writes []userWrite
	// states has those that have been taken, by the step that each comes before.
	states map[int]*state.State
}

// A userWrite is a revision that one of the steps made.
type userWrite struct {
	step int
	// before is nil if it made the object.
	before, after state.Object
	deletes       bool
	// input is set if the user made the object.
	input bool
}

func newTrace(h *history.History, s *scenario.Scenario, evidence *Evidence) *trace {
	t := &trace{h: h, s: s, Evidence: evidence, states: map[int]*state.State{}}
	t.end = t.take(h)
	for e, world := range h.Replay() {
		if e.Step != nil && !e.Step.Failed() && len(t.steps) < len(s.Steps) {
			t.steps = s.Steps[:len(t.steps)+1]
		}
		r := e.Revision
		if r == nil || r.Author != history.User || len(t.steps) == 0 || isTouch(t.steps[len(t.steps)-1]) {
			continue
		}
		t.writes = append(t.writes, userWrite{
			step: len(t.steps) - 1, before: world.Previous(r.Object), after: r.Object,
			deletes: r.Deleted || r.Object.GetDeletionTimestamp() != nil, input: t.end.Maker(r.Object) == history.User,
		})
	}
	return t
}

func (w userWrite) creates() bool { return w.before == nil && !w.deletes }

// changes lists what the write changed, apart from a status.
func (w userWrite) changes() []history.Change {
	if w.before == nil || w.deletes {
		return nil
	}
	return history.Changes(w.before, w.after, history.Ignored{"status"})
}

func (w userWrite) changesInput() bool { return w.input && len(w.changes()) > 0 }

// lastWrite returns the latest of the user's writes that fits, or nil.
func (t *trace) lastWrite(fits func(userWrite) bool) *userWrite {
	for _, w := range slices.Backward(t.writes) {
		if fits(w) {
			return &w
		}
	}
	return nil
}

func (t *trace) take(h *history.History) *state.State { return state.Take(h, t.Noise.Names...) }

// before is the state just before a step.
func (t *trace) before(step int) *state.State {
	if t.states[step] == nil {
		t.states[step] = t.take(t.h.Until(t.h.Start(step)))
	}
	return t.states[step]
}

// restsBefore reports whether the step before a given one waited for the controller.
func (t *trace) restsBefore(step int) bool {
	return step > 0 && (t.steps[step-1].Settle != nil || t.steps[step-1].Advance > 0)
}

// changeAtRest returns the last change to an object of the user's, unless the controller was still at work on what came before. Otherwise it is nil.
func (t *trace) changeAtRest() *userWrite {
	change := t.lastWrite(userWrite.changesInput)
	if change == nil {
		return nil
	}
	step := change.step
	for step > 0 && t.steps[step-1].Inject != nil {
		step--
	}
	if !t.restsBefore(step) {
		return nil
	}
	return change
}

func (t *trace) masked(d state.Difference) bool { return state.Masked(masksOf(t.s), d) }

func masksOf(s *scenario.Scenario) history.Ignored { return slices.Concat(s.Ignore, s.Mask) }

// fresh is what runs that only create the user's last objects agree on. If they are not fit to compare with, it says why.
func (t *trace) fresh(runs int) (expected *state.Expected, unfit string) {
	histories := t.freshRuns(t.s, runs)
	if len(histories) == 0 || slices.ContainsFunc(histories, func(h *history.History) bool { return h.Ending != history.Quiet }) {
		return nil, "the server refused a fresh run of the same objects, or it did not come to rest"
	}
	expected = state.Expect(histories, t.Noise, masksOf(t.s))
	if trouble := expected.States[0].Trouble(); trouble != "" {
		return nil, "a fresh run of the same objects is not healthy: " + trouble
	}
	return expected, ""
}

// causeOf is the same for differences that one bug would explain, whatever the user's objects are called.
func causeOf(d state.Difference, s *state.State) string {
	label, _, _ := strings.Cut(state.Bare(d.Object()), "#")
	for _, e := range s.History.Entries { // the object may have gone by now
		if r := e.Revision; r != nil && r.Author == history.User && s.Maker(r.Object) == history.User {
			label = strings.Replace(label, "/"+r.Object.GetName(), "/*", 1)
		}
	}
	return strings.TrimSpace(strings.TrimSuffix(label, "/*") + " " + d.Field())
}
