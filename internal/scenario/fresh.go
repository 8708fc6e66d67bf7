package scenario

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/untyped"
)

// ObjectsAfter returns the user's objects as the steps leave them, each after those that it names.
func ObjectsAfter(steps []Step, catalog kinds.Catalog) (objects Objects) {
	for _, step := range steps {
		switch {
		case step.Refused != nil:
		case step.Apply != nil:
			for _, object := range *step.Apply {
				if i := objects.Index(object.Unstructured); i >= 0 {
					objects[i] = object
				} else {
					objects = append(objects, object)
				}
			}
		case step.Patch != nil && step.Patch.Subresource == "":
			if i := objects.find(step.Patch.Ref, catalog); i >= 0 {
				objects[i].Unstructured = &unstructured.Unstructured{Object: untyped.Merged(objects[i].Object, step.Patch.Merge)}
			}
		case step.Delete != nil:
			if i := objects.find(step.Delete.Ref, catalog); i >= 0 {
				objects = slices.Delete(objects, i, i+1)
			}
		}
	}
	return objects.namedFirst()
}

// Index finds an object by its identity. It is -1 if there is none, or if the server is to make the name up.
func (o Objects) Index(object *unstructured.Unstructured) int {
	return slices.IndexFunc(o, func(have Object) bool {
		return object.GetName() != "" && history.IDOf(have.Unstructured) == history.IDOf(object)
	})
}

func (o Objects) find(ref Ref, catalog kinds.Catalog) int {
	kind, _ := catalog.Find(ref.Kind)
	own := func(namespace string) string { return strings.TrimPrefix(namespace, "${NAMESPACE}") }
	return slices.IndexFunc(o, func(have Object) bool {
		return history.IDOf(have.Unstructured).GroupKind == kind.GroupKind() && have.GetName() == ref.Name && own(have.GetNamespace()) == own(ref.Namespace)
	})
}

// namedFirst puts Kubernetes' own kinds first, and otherwise moves only what another object names.
func (o Objects) namedFirst() (ordered Objects) {
	visited := make([]bool, len(o))
	var visit func(i int)
	visit = func(i int) {
		if visited[i] {
			return
		}
		visited[i] = true
		for k, other := range o {
			if IsCustom(o[i].Unstructured) && (!IsCustom(other.Unstructured) || Names(o[i].Unstructured, other.Unstructured)) {
				visit(k)
			}
		}
		ordered = append(ordered, o[i])
	}
	for i := range o {
		visit(i)
	}
	return ordered
}

// IsCustom reports whether an object is of a kind that a CRD defines.
func IsCustom(object *unstructured.Unstructured) bool {
	return !kinds.Scheme().Recognizes(object.GroupVersionKind())
}

// Names reports whether a value in an object's spec is the name of another, which is of another kind.
func Names(object, other *unstructured.Unstructured) bool {
	return object.GetKind() != other.GetKind() && slices.ContainsFunc(history.Diff(nil, object.Object["spec"]), func(leaf history.Change) bool {
		return leaf.To == any(other.GetName())
	})
}

// Creating returns steps that apply the objects in order. The controller sees what a custom object may need before that comes.
func Creating(objects Objects) (steps []Step) {
	for i, object := range objects {
		if i > 0 && IsCustom(object.Unstructured) {
			steps = append(steps, Step{Settle: &Settle{}})
		}
		if last := len(steps) - 1; last >= 0 && steps[last].Apply != nil {
			*steps[last].Apply = append(*steps[last].Apply, object)
		} else {
			steps = append(steps, Step{Apply: &Objects{object}})
		}
	}
	return steps
}

// Fresh returns the scenario that comes straight to where this one ends: its objects are created in their last form,
// and nothing is disturbed. Steps that play another part, such as a status that the user writes, are kept.
func (s Scenario) Fresh(catalog kinds.Catalog) Scenario {
	fresh := Scenario{Name: "fresh", StartsOn: s.StartsOn, Vars: s.Vars, Settings: s.Settings}
	var later []Step
	for _, step := range s.Steps {
		switch step.Comment = ""; {
		case step.Fake != nil && step.Fake.Set == nil, step.Switches():
			fresh.Steps = append(fresh.Steps, step)
		case (step.Patch != nil && step.Patch.Subresource != "" || step.Scale != nil) && step.Refused == nil:
			later = append(later, Step{Settle: &Settle{}}, step)
		}
	}
	fresh.Steps = slices.Concat(fresh.Steps, Creating(ObjectsAfter(s.Steps, catalog)), later)
	return fresh
}
