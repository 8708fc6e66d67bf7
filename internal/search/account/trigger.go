package account

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/search/story"
	"github.com/unsettle-k8s/unsettle/internal/values"
)

// triggers say what brought a failure on in the first steps, the fullest first, as in "after spec.image changes".
// They go by the steps, and not by the names of moves, so that a scenario is told alike whoever wrote it.
func (s script) triggers(taken int) []string {
	steps := s.Steps[:min(taken, len(s.Steps))]
	// The last event, and the fault that was on during it or that came after it.
	var event, fault []string
	healed := false
	for i, step := range steps {
		switch clauses := s.eventClauses(steps[:i], step); {
		case step.Inject != nil:
			event, fault, healed = nil, s.faultClauses(step.Inject), false
		case step.Heal != "":
			healed = true
		case clauses != nil && healed:
			event, fault = clauses, nil
		case clauses != nil:
			event = clauses
		}
		if step.Switches() && !slices.ContainsFunc(steps[i+1:], func(later scenario.Step) bool { return later.Switches() }) {
			return after(event) // what follows only looks at the result
		}
	}
	// With no added fault the story passed, so that is what matters.
	if added := s.addedFault(); added != nil {
		if slices.Equal(event, added) {
			return when(added)
		}
		both := pairs(after(event), "and", added)
		return slices.Concat(both[:min(1, len(both))], when(added))
	}
	switch {
	case event != nil:
		return slices.Concat(pairs(after(event), "while", fault), after(event))
	case fault != nil:
		return when(fault)
	case len(s.Admission) > 0:
		return []string{"when an admission webhook edits its children", "with an admission webhook"}
	}
	return s.creation(steps)
}

func after(clauses []string) []string {
	return lists.Map(clauses, func(clause string) string { return "after " + clause })
}

func when(clauses []string) []string {
	return lists.Map(clauses, func(clause string) string { return "when " + clause })
}

// pairs joins the fullest of two clauses, and then the shortest, if there are both.
func pairs(first []string, conjunction string, second []string) []string {
	if first == nil || second == nil {
		return nil
	}
	return []string{first[0] + " " + conjunction + " " + second[0], first[len(first)-1] + " " + conjunction + " " + second[len(second)-1]}
}

// addedFault has the clauses of the first fault that a search added, or is nil.
func (s script) addedFault() []string {
	for _, m := range s.story.Moves {
		switch {
		case m.Role != story.Fault:
		case m.Foreground:
			return []string{"deletion is in the foreground"}
		case len(m.Steps) == 0:
		case m.Steps[0].Inject != nil:
			return s.faultClauses(m.Steps[0].Inject)
		default:
			return s.eventClauses(nil, m.Steps[0])
		}
	}
	return nil
}

// eventClauses say what a step does, given those before it. They are nil if it only waits, injects a fault or sets the scene.
func (s script) eventClauses(before []scenario.Step, step scenario.Step) []string {
	switch {
	case step.Apply != nil:
		return s.applyClauses(before, *step.Apply)
	case step.Patch != nil:
		return s.patchClauses(before, step.Patch)
	case step.Delete != nil:
		return s.deleteClauses(before, step.Delete)
	case step.Scale != nil:
		return []string{"the " + s.kindOf(step.Scale.Kind) + " is scaled", "scaling"}
	case step.RolloutRestart != nil:
		return []string{"kubectl rollout restart"}
	case step.Evict != nil:
		return []string{"a pod is evicted"}
	case step.Node != nil:
		return []string{nodeEvents[step.Node.Do]}
	case step.Controller != nil && step.Controller.Do == scenario.Stop:
		return []string{"the controller is down"}
	case step.Controller != nil:
		return []string{"the controller restarts"}
	case step.Kubelet != nil && step.Kubelet.Pace == scenario.Instant:
		return []string{"pods start and stop at once"}
	case step.Kubelet != nil && step.Kubelet.Pace == scenario.Timed:
		return []string{"pods are slow"}
	case step.Fake != nil:
		return []string{step.Fake.Name + " changes", "an outside service changes"}
	case step.Upgrade != nil:
		return []string{"the controller is upgraded", "an upgrade"}
	case step.Rollback != nil:
		return []string{"the controller is rolled back", "a rollback"}
	}
	return nil
}

var nodeEvents = map[scenario.NodeAction]string{
	scenario.Cordon: "a node is cordoned", scenario.Uncordon: "a node is uncordoned", scenario.Drain: "a node is drained",
	scenario.Lose: "a node is lost", scenario.Recover: "a node comes back",
}

func (s script) applyClauses(before []scenario.Step, objects scenario.Objects) []string {
	last := objects[len(objects)-1]
	kind, earlier := last.GetKind(), applied(before)
	has := func(kind string) bool {
		return slices.ContainsFunc(earlier, func(o scenario.Object) bool { return o.GetKind() == kind })
	}
	switch {
	case scenario.ObjectsAfter(before, s.Kinds).Index(last.Unstructured) >= 0:
		return []string{"the " + kind + " is edited", "an edit"}
	case earlier.Index(last.Unstructured) >= 0:
		return []string{"the " + kind + " is deleted and created again", "the " + kind + " is recreated", "a delete and create"}
	case !has(s.subject), s.setsTheScene(last):
		return nil
	case !has(kind):
		return []string{"a referenced " + kind + " is created late", "a reference comes late"}
	case len(objects) > 1 && objects[0].GetKind() == kind:
		return []string{"more " + kind + " objects are created", "more objects are created"}
	}
	return []string{"a second " + kind + " is created", "a second one is created"}
}

// setsTheScene reports whether an object is one of the story's samples, in the place that they give it.
func (s script) setsTheScene(o scenario.Object) bool {
	isMoved := s.story.Has(func(m story.Move) bool {
		return m.Role == story.Disturbance && m.Replaces == "apply "+history.Label(o.Unstructured)
	})
	return s.story.Samples.Index(o.Unstructured) >= 0 && !isMoved
}

func applied(steps []scenario.Step) (objects scenario.Objects) {
	for _, step := range steps {
		if step.Apply != nil {
			objects = append(objects, *step.Apply...)
		}
	}
	return objects
}

func (s script) patchClauses(before []scenario.Step, patch *scenario.Patch) []string {
	kind := s.kindOf(patch.Kind)
	path, value := patched(patch)
	if kind != s.subject || len(path) == 0 {
		return []string{"the " + kind + " is edited", "an edit"}
	}
	again := ""
	for _, step := range before {
		if step.Patch != nil && step.Patch.Name == patch.Name && slices.Equal(patchedPath(step.Patch), path) {
			again = " twice"
		}
	}
	// A merge patch replaces a whole list, where the edit knows the field in it.
	for _, e := range s.story.Edits() {
		if e.Path.Overlaps(path) && len(e.Path) > len(patchedPath(patch)) {
			path = e.Path
		}
	}
	singular, plural := " changes"+again, " change"+again
	if value == nil && again == "" {
		singular, plural = " is removed", " are removed"
	}
	var clauses []string
	for _, name := range namesOf(path) {
		verb := singular
		if strings.HasSuffix(name, "s") && !strings.Contains(name, ".") {
			verb = plural
		}
		clauses = append(clauses, name+verb)
	}
	return append(clauses, "an edit")
}

// patched returns the deepest field that has all of a patch, and its value.
func patched(patch *scenario.Patch) (path values.Path, value any) {
	value = patch.Merge
	for {
		fields, isObject := value.(map[string]any)
		if !isObject || len(fields) != 1 {
			return path, value
		}
		key := slices.Collect(maps.Keys(fields))[0]
		path, value = append(path, key), fields[key]
	}
}

func patchedPath(patch *scenario.Patch) values.Path {
	path, _ := patched(patch)
	return path
}

// namesOf has the fullest first. The short name of a field in a list is the list's, so one with both comes before that.
func namesOf(path values.Path) []string {
	names, short := []string{history.WithoutItems(path.String())}, oracle.FieldNames(path.String())
	if strings.Contains(path.String(), short[0]+"[") && !strings.HasSuffix(short[0], path.Key(0)) {
		names = lists.Add(names, short[0]+"."+path.Key(0))
	}
	return lists.Add(names, short...)
}

func (s script) deleteClauses(before []scenario.Step, deletion *scenario.Delete) []string {
	kind := s.kindOf(deletion.Kind)
	if deletion.Propagation == "Foreground" {
		return []string{"the " + kind + " is deleted in the foreground", "a foreground deletion"}
	}
	clauses := []string{"the " + kind + " is deleted", "a deletion"}
	for _, step := range slices.Backward(before) {
		if step.Delete != nil && s.kindOf(step.Delete.Kind) != kind {
			return slices.Insert(clauses, 0, "its "+s.kindOf(step.Delete.Kind)+" is deleted first")
		}
		if step.Writes() {
			break
		}
	}
	return clauses
}

// creation is the trigger where nothing is done but to create the objects.
func (s script) creation(steps []scenario.Step) (triggers []string) {
	objects := applied(steps)
	if len(objects) == 0 {
		return []string{"at its start"}
	}
	if inputs := s.inputs(); len(inputs) > 0 {
		triggers = inputTriggers(inputs[len(inputs)-1])
	}
	return append(triggers, "when "+withArticle(cmp.Or(s.subject, objects[len(objects)-1].GetKind()))+" is created", "on creation")
}

// inputs are the edits that the story's subject is created with.
func (s script) inputs() (edits []values.Edit) {
	for _, m := range s.story.Moves {
		if m.Edit != nil && m.Early {
			edits = append(edits, *m.Edit)
		}
	}
	return edits
}

// longValue is the length from which a value says less in a title than its field does.
const longValue = 16

func inputTriggers(e values.Edit) []string {
	name, _ := e.Value.(string)
	value := history.Show(e.Value)
	switch {
	case e.Renames() && strings.Contains(name, "."):
		return []string{"when its name has a dot"}
	case e.Renames() && len(name) > longValue:
		return []string{"when its name is long"}
	case e.Words != "":
		return []string{"with " + e.Words}
	case e.Value == nil:
		value = "unset"
	case len(value) > longValue:
		value = "set"
	}
	return lists.Map(namesOf(e.Path), func(field string) string { return "when " + field + " is " + value })
}
