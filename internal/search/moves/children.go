package moves

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/search/story"
	"github.com/unsettle-k8s/unsettle/internal/state"
	"github.com/unsettle-k8s/unsettle/internal/values"
)

// A child is one that a step can name, and that a controller would be expected to keep up.
type child struct {
	state.Object
	ref   scenario.Ref
	label string
}

// children lists the first of each kind, and then the rest.
func (w World) children() []child {
	var firsts, rest []child
	for _, o := range w.Children {
		ref, named := w.Ref(o)
		switch c := (child{o, ref, w.Label(o)}); {
		case !named || state.IsKept(o.GetKind()) || o.GetKind() == "Namespace":
		case slices.ContainsFunc(firsts, func(first child) bool { return first.GetKind() == o.GetKind() }):
			rest = append(rest, c)
		default:
			firsts = append(firsts, c)
		}
	}
	return append(firsts, rest...)
}

func (c child) deletion() scenario.Step { return scenario.Step{Delete: &scenario.Delete{Ref: c.ref}} }

func childDeletions(w World) (moves []story.Move) {
	for _, c := range w.children() {
		moves = append(moves, story.Move{Name: c.label + " is deleted", Steps: steps(c.deletion()), Judging: by(scenario.RestoresChildren)})
	}
	return moves
}

// laggingDeletions keep the controller's cache behind its own writes, which makes a race between the two happen every time.
func laggingDeletions(w World) (moves []story.Move) {
	lagged := sets.New[string]()
	for _, c := range w.children() {
		lag := inject(scenario.Fault{
			Name: "lag", Match: scenario.Match{Verb: scenario.Watch, Resource: w.resourceOf(c.Object)},
			Do: scenario.Delay, By: scenario.Duration(time.Second), For: scenario.Duration(3 * time.Second),
		})
		if w.watches(c.Object) && !lagged.Has(c.GetKind()) {
			lagged.Insert(c.GetKind())
			moves = append(moves, story.Move{Name: c.label + " is deleted while the controller's watch lags", Steps: steps(lag, c.deletion()), Judging: by(scenario.RestoresChildren)})
		}
	}
	return moves
}

// childEdits can find a crash or a loop. An edit that merely stays is a note.
func childEdits(w World) (moves []story.Move) {
	for _, c := range w.children() {
		if merge := meddling(c.Object); merge != nil {
			moves = append(moves, story.Move{Name: c.label + " is edited", Steps: steps(patch(c.ref, merge)), Judging: by(scenario.RestoresChildren)})
		}
	}
	return moves
}

// meddling returns an edit that somebody might make to a child, or nil.
func meddling(o state.Object) object {
	if replicas, ok := (values.Path{"spec", "replicas"}).In(o.Object).(int64); ok {
		return object{"spec": object{"replicas": replicas + 1}}
	}
	if data, _ := o.Object["data"].(object); len(data) > 0 && history.Is(o, "ConfigMap") {
		return object{"data": object{slices.Min(slices.Collect(maps.Keys(data))): "edited"}}
	}
	if selector, _ := (values.Path{"spec", "selector"}).In(o.Object).(object); len(selector) > 0 && history.Is(o, "Service") {
		return object{"spec": object{"selector": object{slices.Min(slices.Collect(maps.Keys(selector))): "edited"}}}
	}
	return nil
}
