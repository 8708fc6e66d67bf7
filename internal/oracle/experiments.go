package oracle

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/hint"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/podinfo"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/state"
	"github.com/unsettle-k8s/unsettle/internal/values"
)

// Finished is why nothing is expected any more of a subject that has done its work.
const Finished = "it has finished for good: it follows no change and restores no child, also after a restart"

// extended runs the scenario with more steps, and returns the state at its end, or nil.
func (t *trace) extended(name string, more func(written scenario.Scenario) []scenario.Step) *state.State {
	return t.stateOf(t.experiment(name, 0, func(written scenario.Scenario) []scenario.Step {
		return slices.Concat(written.Steps, []scenario.Step{settle}, more(written))
	}))
}

func (t *trace) stateOf(h *history.History) *state.State {
	if h == nil {
		return nil
	}
	return t.take(h)
}

// undone takes back the change that a step made.
func (t *trace) undone(step int) *state.State {
	return t.extended("undone", func(written scenario.Scenario) (steps []scenario.Step) {
		before := scenario.ObjectsAfter(written.Steps[:step], t.s.Kinds)
		for _, now := range scenario.ObjectsAfter(written.Steps, t.s.Kinds) {
			if i := before.Index(now.Unstructured); i >= 0 && !reflect.DeepEqual(now.Object, before[i].Object) {
				steps = append(steps, t.patch(now.Unstructured, values.MergePatch(now.Object, before[i].Object)))
			}
		}
		return append(steps, Rest(t.s))
	})
}

func (t *trace) patch(o state.Object, merge map[string]any) scenario.Step {
	return scenario.Step{Patch: &scenario.Patch{Ref: scenario.RefTo(o, t.s.Kinds), Merge: merge}, MayBeRefused: true}
}

// saidWhyNot quotes what the controller says of a change, and stops saying when that is undone.
// Being broken before the change is no reason, so the controller must leave a healthy subject the same way.
func (t *trace) saidWhyNot(step int, fresh *state.State, left state.Difference) string {
	before := t.before(step)
	news := t.end.Says(t.h.Start(step)).Without(fresh.EverSaid(), before.EverSaid())
	if len(news) == 0 || before.Trouble() != "" && t.restsBefore(step) && !t.isLeftWhenHealthy(step, left) {
		return ""
	}
	if reluctant := news.Fitting(hint.Reluctance); len(reluctant) > 0 {
		return reluctant.Quote()
	}
	undone := t.undone(step)
	if undone == nil {
		return ""
	}
	return news.Without(undone.Says(undone.History.Start(len(t.steps) + 1))).Quote()
}

// isLeftWhenHealthy makes a change to objects that no fault and no quota hinders, and reports whether that ends with the same difference.
func (t *trace) isLeftWhenHealthy(step int, left state.Difference) bool {
	if _, inWords := left.Have.(Words); inWords {
		return false // it is no fact that another run could have
	}
	h := t.experiment("when healthy", 0, func(written scenario.Scenario) []scenario.Step {
		objects := lists.Drop(scenario.ObjectsAfter(written.Steps[:step], t.s.Kinds), func(o scenario.Object) bool { return o.GetKind() == "ResourceQuota" })
		return append(scenario.Creating(objects), Rest(t.s), written.Steps[step], Rest(t.s))
	})
	if h == nil {
		return false
	}
	end := t.take(h)
	return end.Facts()[left.Key] == left.Have && lists.Count(end.Pods, podinfo.Ready) == len(end.Pods)
}

// isDiary reports whether a field of a status depends on the road, and not on the inputs. What is merely
// out of date is right for the inputs before the change, and does not change again when that is undone.
func (t *trace) isDiary(d state.Difference, step int) bool {
	earlier := t.stateOf(t.freshRun("earlier", t.s, step, 0))
	if earlier == nil || earlier.Facts()[d.Key] != d.Have {
		return earlier != nil
	}
	undone := t.undone(step)
	differsFrom := func(other *state.State) bool {
		expected := state.Expected{States: []*state.State{other}, Noise: t.Noise}
		return slices.ContainsFunc(expected.Compare(undone), func(u state.Difference) bool { return u.Object() == d.Object() && u.Field() == d.Field() })
	}
	return undone != nil && differsFrom(earlier) && differsFrom(t.end)
}

// forbidden reports whether the server refuses to give a child the value that it has in a fresh run.
func (t *trace) forbidden(d state.Difference, fresh *state.State) bool {
	child, wanted := t.end.Find(d.Object()), fresh.Find(d.Object())
	if child == nil || wanted == nil || d.InStatus() || strings.HasPrefix(d.Path(), "metadata") {
		return false
	}
	ref, named := t.end.Ref(child)
	top := strings.SplitN(history.WithoutItems(d.Path()), ".", 3)
	top = top[:min(len(top), 2)]
	value, found, _ := unstructured.NestedFieldNoCopy(values.MergePatch(child.Object, wanted.Object), top...)
	merge := map[string]any{}
	if !named || !found || unstructured.SetNestedField(merge, value, top...) != nil {
		return false
	}
	forced := t.extended("force "+d.Object()+" "+strings.Join(top, "."), func(scenario.Scenario) []scenario.Step {
		return []scenario.Step{{Patch: &scenario.Patch{Ref: ref, Merge: merge}, MayBeRefused: true}}
	})
	return forced != nil && Declined(forced.History) != ""
}

// finished deletes each child of a fresh run, restarts the controller and changes the subject, to see whether anything still happens.
func (t *trace) finished(fresh *state.State) string {
	var pokes []scenario.Step
	for _, child := range fresh.Children {
		if ref, ok := fresh.Ref(child); ok && !state.IsKept(child.GetKind()) && !state.IsFinished(child) {
			pokes = append(pokes, scenario.Step{Delete: &scenario.Delete{Ref: ref}})
		}
	}
	if len(pokes) == 0 {
		return ""
	}
	pokes = append(pokes, restart, settle)
	// If the server refuses three changes in a row, it may well refuse all.
	for n := range 3 {
		h := t.experiment(fmt.Sprint("prod a fresh run ", n), 0, func(written scenario.Scenario) []scenario.Step {
			return slices.Concat(written.Fresh(t.s.Kinds).Steps, []scenario.Step{Rest(t.s)}, pokes, t.plainChange(written, n), []scenario.Step{Rest(t.s)})
		})
		if h == nil || t.reactsAfter(h, pokes[0]) {
			return ""
		}
		if _, failure := h.Failure(); failure == nil {
			break
		} else if failure.Declined == "" {
			return ""
		}
	}
	return Finished
}

// plainChange returns the step that makes the nth change to the user's last object, if there are so many.
func (t *trace) plainChange(written scenario.Scenario, n int) []scenario.Step {
	inputs := scenario.ObjectsAfter(written.Steps, t.s.Kinds)
	if len(inputs) == 0 {
		return nil
	}
	subject := inputs[len(inputs)-1]
	edits := slices.DeleteFunc(values.Surroundings{}.Edits(subject, t.s.Kinds), func(e values.Edit) bool {
		return e.Value == nil || e.Words != "" || len(e.Needs) > 0 || hint.Paused.MatchString(fmt.Sprint(e.Path, "=", e.Value))
	})
	if n >= len(edits) {
		return nil
	}
	return []scenario.Step{t.patch(subject.Unstructured, values.MergePatch(subject.Object, values.Edited(subject, edits[n]).Object))}
}

// reactsAfter reports whether the controller wrote to a child, or to a fake, after a step.
func (t *trace) reactsAfter(h *history.History, step scenario.Step) bool {
	from := slices.IndexFunc(h.Entries, func(e history.Entry) bool { return e.Step != nil && e.Step.Text == step.String() })
	end := t.take(h)
	return slices.ContainsFunc(h.Entries[max(0, from):], func(e history.Entry) bool {
		if r := e.Revision; r != nil {
			return r.Author == history.Controller && !r.Chatter() && end.Maker(r.Object) != history.User && !end.KeepsForItself(r.Object)
		}
		return e.Request != nil && e.Request.Fake != "" && e.Request.IsWrite()
	})
}

// HasFinished reports whether a check found that its subject has finished for good.
func (j Judgement) HasFinished() bool {
	return slices.ContainsFunc(j.Oddities, func(d Departure) bool { return d.Excuse == Finished })
}

var restart = scenario.Step{Controller: &scenario.Control{Do: scenario.Restart}}

// undisturbed runs the scenario without the steps that are blamed, and with all of its waiting.
func (t *trace) undisturbed(blamed func(step int) bool) *state.State {
	return t.stateOf(t.experiment("undisturbed", 0, func(written scenario.Scenario) (steps []scenario.Step) {
		for i, step := range written.Steps {
			if !blamed(i) {
				steps = append(steps, step)
			}
		}
		return steps
	}))
}

// sharedByChance says why a child that has a subject's name in it is not that subject's: one with another name gets the very same child.
func (t *trace) sharedByChance(child, subject state.Object, created int) string {
	if child == nil || !state.Mentions(child.GetName(), subject.GetName()) || strings.Contains(state.TextOf(child), string(subject.GetUID())) {
		return ""
	}
	const otherName = "renamed"
	renamed := t.stateOf(t.experiment("another name", 0, func(written scenario.Scenario) []scenario.Step {
		objects := scenario.ObjectsAfter(written.Steps[:created+1], t.s.Kinds)
		for i, o := range objects {
			if o.GetKind() == subject.GetKind() && o.GetName() == subject.GetName() {
				objects[i] = values.Edited(o, values.Edit{Path: values.Name, Value: otherName})
			}
		}
		return append(scenario.Creating(objects), Rest(t.s))
	}))
	if renamed == nil {
		return ""
	}
	same := renamed.Find(t.end.Label(child))
	return when(same != nil && !state.Mentions(state.TextOf(same), otherName), "one with another name gets the same "+child.GetKind()+", which may be there for all of that kind")
}

// byItself is why a move is not blamed for a difference.
const byItself = "that happens without it too, as time passes"
