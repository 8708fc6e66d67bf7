package moves

import (
	"fmt"
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/hint"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/search/story"
	"github.com/unsettle-k8s/unsettle/internal/state"
	"github.com/unsettle-k8s/unsettle/internal/values"
)

// twins create a second object like the subject.
func twins(w World) []story.Move {
	if w.Story.Subject.GetName() == "" {
		return nil
	}
	return w.neighbour("a second one", w.renamedTwin(1))
}

// crowd is how many objects show whether requests grow faster than their number.
const crowd = 8

// crowds count the requests at rest with one object, and then with many.
func crowds(w World) []story.Move {
	if w.Story.Subject.GetName() == "" || w.Patience == 0 || len(w.Story.Names(story.Disturbance)) > 0 {
		return nil
	}
	var more scenario.Objects
	for n := 1; n < crowd; n++ {
		more = append(more, w.renamedTwin(n))
	}
	idle := append(w.Rest(), w.Rest()...)
	return []story.Move{{
		Name: "seven more are created", Steps: append(slices.Clip(idle), story.Apply(more...)), Waits: idle,
		Judging: story.Judging{Checks: []scenario.Check{scenario.Scales}, Disable: []scenario.BuiltIn{scenario.NoStuckWrite}, Final: true},
	}}
}

// hangs create a second object while the pods of the first never start.
func hangs(w World) []story.Move {
	if w.Story.Subject.GetName() == "" || w.Patience == 0 || len(w.Pods) == 0 || len(w.Story.Names(story.Disturbance)) > 0 {
		return nil
	}
	return []story.Move{{
		Name: "its pods never start, and a second one is created", Early: true, Steps: steps(lasting("hanging", scenario.Match{Pod: everyPod}, "pending")),
		Meanwhile: append(w.Pause(), story.Apply(w.renamedTwin(1))),
		Judging:   story.Judging{Checks: []scenario.Check{scenario.ServesAll}, Disable: []scenario.BuiltIn{scenario.NoStuckWrite}, Final: true},
	}}
}

// renamedTwin returns the nth twin, with a name of its own.
func (w World) renamedTwin(n int) scenario.Object {
	return values.Edited(w.twin(n), values.Edit{Path: values.Name, Value: w.Story.Subject.GetName() + twinSuffix(n)})
}

func twinSuffix(n int) string { return strings.TrimSuffix(fmt.Sprint("-twin-", n), "-1") }

// namesakes create one of the same name in another namespace, with all that it refers to.
func namesakes(w World) []story.Move {
	const other = "${NAMESPACE}-other"
	subject := w.Story.Subject
	if subject.GetName() == "" || w.subject().GetNamespace() == "" || !w.asks(w.subject(), func(r *history.Request) bool { return r.Namespace == "" && r.Name == "" }) {
		return nil
	}
	objects := scenario.Objects{values.NewObject("Namespace", other, nil)}
	for _, o := range append(w.beside(), w.twin(1)) {
		if kind, _ := w.History.Kinds.ForObject(o.Unstructured); kind.Namespaced && o.GetNamespace() == subject.GetNamespace() {
			objects = append(objects, values.Edited(o, values.Edit{Path: values.Path{"metadata", "namespace"}, Value: other}))
		}
	}
	return w.neighbour("one of the same name in another namespace", objects...)
}

// neighbour returns the moves in which some objects come, and in which the last of them goes again.
func (w World) neighbour(which string, objects ...scenario.Object) []story.Move {
	if len(w.children()) == 0 {
		return nil
	}
	comes := append(w.Rest(), story.Apply(objects...))
	goes, _ := Removal(scenario.RefTo(objects[len(objects)-1].Unstructured, w.History.Kinds))
	// Two objects may ask for what only one can have, and the check decides whether the controller says so.
	judging := story.Judging{Checks: []scenario.Check{scenario.NeighboursApart}, Disable: []scenario.BuiltIn{scenario.NoStuckWrite}, Final: true}
	return []story.Move{
		{Name: which + " is created", Steps: comes, Judging: judging},
		{Name: which + " is created and deleted", Steps: slices.Concat(comes, w.Pause(), steps(goes)), Judging: judging},
	}
}

// beside lists the user's objects other than the subject.
func (w World) beside() scenario.Objects {
	all := scenario.ObjectsAfter(w.Story.Scenario().Steps, w.History.Kinds)
	return slices.DeleteFunc(all, func(o scenario.Object) bool {
		return history.IDOf(o.Unstructured) == history.IDOf(w.Story.Subject.Unstructured)
	})
}

// twin is the story's input with values of its own wherever the spec says what a child, or something outside, is to be called.
func (w World) twin(n int) scenario.Object {
	var taken strings.Builder
	for _, o := range w.Children {
		if !strings.Contains(o.GetName(), w.subject().GetName()) || o.GetNamespace() != w.subject().GetNamespace() {
			fmt.Fprintln(&taken, o.GetName())
		}
	}
	for r := range w.History.Requests(history.Controller) {
		if body, _ := r.Object.(object); r.Fake != "" && r.IsWrite() {
			fmt.Fprintln(&taken, r.Name, r.Path, body["name"], body["id"], body["key"])
		}
	}
	twin, beside := w.Story.Input(), w.beside()
	for _, path := range (values.Path{"spec"}).Leaves(twin.Object) {
		switch value := path.In(twin.Object).(type) {
		case int64:
			if hint.NodePort.MatchString(path.Key(0)) {
				twin = values.Edited(twin, values.Edit{Path: path, Value: value + int64(n)})
			}
		case string:
			namesChild := w.Children.Any(func(o state.Object) bool { return o.GetName() == value })
			isReference := slices.ContainsFunc(beside, func(o scenario.Object) bool { return o.GetName() == value })
			isEdited := slices.ContainsFunc(w.Story.Edits(), func(e values.Edit) bool { return e.Path.Overlaps(path) })
			if value != "" && !isReference && (namesChild || hint.Naming.MatchString(path.Key(0)) && (isEdited || strings.Contains(taken.String(), value))) {
				twin = values.Edited(twin, values.Edit{Path: path, Value: value + twinSuffix(n)})
			}
		}
	}
	return twin
}
