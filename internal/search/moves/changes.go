package moves

import (
	"fmt"
	"slices"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/search/story"
	"github.com/unsettle-k8s/unsettle/internal/values"
)

var followed = by(scenario.FollowsSpec, scenario.TellsTheUser, scenario.SparesTheHealthy, scenario.PodsAreCurrent)

// onlyEdit returns the story's one edit, with its value in the sample. A change is of one field,
// as a controller that overlooks a field often brings it up to date along with another.
func (w World) onlyEdit() (m story.Move, sample any, ok bool) {
	if edits := w.Story.Edits(); len(edits) != 1 || !edits[0].IsOfAField() {
		return m, nil, false
	}
	m = w.Story.Moves[slices.IndexFunc(w.Story.Moves, func(m story.Move) bool { return m.Edit != nil })]
	return m, m.Edit.Path.In(values.Framed(w.Story.Subject, *m.Edit).Object), true
}

func change(e values.Edit, from any) story.Move {
	name := fmt.Sprintf("%s changes from %s to %s", e.Path, values.Brief(from), values.Brief(e.Value))
	return story.Move{Name: name, Edit: &e, Judging: followed}
}

// changes create the sample, and only then give it the story's input.
func changes(w World) []story.Move {
	input, sample, ok := w.onlyEdit()
	if !ok || len(w.Story.Names(story.Disturbance)) > 1 || !input.Early {
		return nil
	}
	m := change(*input.Edit, sample)
	m.Replaces = input.Name
	return []story.Move{m}
}

// changesBack go from the story's input to the sample.
func changesBack(w World) []story.Move {
	input, sample, ok := w.onlyEdit()
	// It takes going there first to see that the controller follows a reference.
	if !ok || input.Early && IsReferred(w.Story) {
		return nil
	}
	back := *input.Edit
	back.Value, back.Words = sample, ""
	return []story.Move{change(back, input.Edit.Value)}
}

// changesAtOnce hurry a change that the controller follows.
func changesAtOnce(w World) []story.Move {
	m, _, ok := w.onlyEdit()
	if !ok || m.Early || m.AtOnce || m.Creates || len(w.Story.Names(story.Disturbance)) > 1 {
		return nil
	}
	m.Replaces, m.AtOnce = m.Name, true
	m.Name += " as soon as it is created"
	return []story.Move{m}
}

// recreations delete the subject and create it again under the same name, with the story's change if it has one.
func recreations(w World) []story.Move {
	deletion, gone := Removal(w.Story.Ref)
	judging := story.Judging{Checks: []scenario.Check{scenario.StartsAfresh}, EndsHealthy: true}
	again := story.Move{Name: "it is deleted and created again", Steps: steps(deletion, gone, story.Settle), Creates: true, Judging: judging}
	if m, _, ok := w.onlyEdit(); ok && !m.Early && !m.Creates {
		again.Name += " with " + m.Edit.String()
		again.Edit, again.Replaces, again.EndsHealthy = m.Edit, m.Name, false
		return []story.Move{again}
	}
	return []story.Move{again, {Name: "it is deleted and at once created again", Steps: steps(deletion, gone), Creates: true, Judging: judging}}
}

// hiding keeps the subject's events from the controller. When it ends, the controller lists again, and never sees the states between.
func (w World) hiding() (begin, end scenario.Step) {
	begin = inject(scenario.Fault{Name: "unseen", Match: scenario.Match{Verb: scenario.Watch, Resource: w.resourceOf(w.subject())}, Do: scenario.Expire})
	begin.Inject.For = scenario.Duration(2 * time.Second)
	return begin, scenario.Step{Await: &scenario.Await{Fault: begin.Inject.Name, Ended: true}}
}

// unseenChanges take a change back and make it again, and the controller sees only that the generation has grown.
func unseenChanges(w World) []story.Move {
	m, _, ok := w.onlyEdit()
	if !ok || m.Early || m.Creates || len(w.Story.Names(story.Disturbance)) > 1 || !w.watches(w.subject()) {
		return nil
	}
	with, without := w.Story.Input().Object, values.Edited(w.Story.Input(), w.undoing(*m.Edit)).Object
	begin, end := w.hiding()
	return []story.Move{{
		Name: "it changes back and again, and the controller misses the first", Judging: story.Judging{Checks: []scenario.Check{scenario.FollowsSpec}, Final: true},
		Steps: steps(begin, patch(w.Story.Ref, values.MergePatch(with, without)), patch(w.Story.Ref, values.MergePatch(without, with)), end),
	}}
}

// unseenRecreations look to the controller like an update. A finalizer would keep the first object from going.
func unseenRecreations(w World) []story.Move {
	if len(w.subject().GetFinalizers()) > 0 || !w.watches(w.subject()) {
		return nil
	}
	deletion, gone := Removal(w.Story.Ref)
	begin, end := w.hiding()
	return []story.Move{{
		Name: "it is deleted and created again, and the controller misses the first", Steps: steps(begin, deletion, gone), Creates: true, Waits: append(steps(end), w.Pause()...),
		Judging: story.Judging{Checks: []scenario.Check{scenario.StartsAfresh}, Final: true},
	}}
}

// staleRecreations restart the controller onto the moment at which the first object was being deleted. Its finalizer may then strike the second.
func staleRecreations(w World) []story.Move {
	if len(w.subject().GetFinalizers()) == 0 || !w.asks(w.subject(), func(r *history.Request) bool { return r.AnyVersion }) {
		return nil
	}
	deletion, gone := Removal(w.Story.Ref)
	watch := scenario.Match{Verb: scenario.Watch, Resource: w.resourceOf(w.subject())}
	held := inject(scenario.Fault{Name: "held", Match: watch, Do: scenario.Hold})
	stale := inject(scenario.Fault{Name: "stale", Match: watch, Do: scenario.StaleList, For: scenario.Duration(20 * time.Second)}) // a new leader first waits for the lease
	return []story.Move{{
		Name:  "it is deleted and created again, and the controller restarts onto the view in which the first was going",
		Steps: steps(held, deletion, stale, scenario.Step{Await: &scenario.Await{Fault: held.Inject.Name}}, scenario.Step{Heal: held.Inject.Name}, gone, story.Settle), Creates: true,
		Waits:   slices.Concat(w.Pause(), steps(story.Control(scenario.Restart), scenario.Step{Await: &scenario.Await{Fault: stale.Inject.Name, Ended: true}}, story.Settle)),
		Judging: story.Judging{Checks: []scenario.Check{scenario.RestartChangesNothing}, Final: true},
	}}
}
