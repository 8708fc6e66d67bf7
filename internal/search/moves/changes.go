package moves

import (
	"fmt"
	"slices"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/search/story"
	"github.com/unsettle-k8s/unsettle/internal/values"
)

var followed = by(scenario.FollowsSpec, scenario.TellsTheUser)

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

// missingImage is in a domain that is reserved never to exist.
const missingImage = "registry.invalid/missing:1"

// mendedImages begin with an image that cannot be pulled, and then have the sample's.
func mendedImages(w World) (moves []story.Move) {
	good := w.Story.Input()
	for _, path := range (values.Path{"spec"}).Leaves(good.Object) {
		if path.Key(0) != "image" || len(w.Pods) == 0 || len(w.Story.Names(story.Disturbance)) > 0 {
			continue
		}
		broken := values.Edit{Path: path, Value: missingImage}
		moves = append(moves, story.Move{
			Name: path.String() + " cannot be pulled, and is put right", Early: true, Edit: &broken,
			Steps:     steps(inject(scenario.Fault{Name: "no-such-image", Match: scenario.Match{Image: missingImage + "*"}, Do: "pull-error", Times: scenario.All, Permanent: true})),
			Meanwhile: append(w.Pause(), patch(w.Story.Ref, values.MergePatch(values.Edited(good, broken).Object, good.Object))),
			Judging:   story.Judging{Checks: []scenario.Check{scenario.FollowsSpec}, Final: true},
		})
	}
	return moves
}
