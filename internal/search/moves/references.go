package moves

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/search/story"
	"github.com/unsettle-k8s/unsettle/internal/values"
)

// lateBy is long enough for a controller's quick retries to run out, and short enough that its back-off stays within its patience.
const lateBy = scenario.Duration(5 * time.Minute)

// longestBackOff covers the 1,000 s at which client-go's work queues stop doubling.
const longestBackOff = scenario.Duration(20 * time.Minute)

var orderFree = story.Judging{Checks: []scenario.Check{scenario.OrderFree}, EndsHealthy: true}

// references lists the other samples that the subject names, or that the controller asks for.
func (w World) references() (references scenario.Objects) {
	subject := w.Story.Input()
	for _, o := range w.Story.Samples {
		live := Live(w.State, o)
		if live == nil || slices.Contains([]string{"Namespace", "CustomResourceDefinition", subject.GetKind()}, o.GetKind()) {
			continue
		}
		if scenario.Names(subject.Unstructured, live) || w.asks(live, func(r *history.Request) bool { return r.Name == "" || r.Name == live.GetName() }) {
			references = append(references, o)
		}
	}
	return references
}

func lateReferences(w World) (moves []story.Move) {
	for _, o := range w.references() {
		label := history.Label(o.Unstructured)
		late := func(how string, wait ...scenario.Step) {
			moves = append(moves, story.Move{Name: label + " is created " + how, Early: true, Replaces: "apply " + label, Meanwhile: append(wait, story.Apply(o)), Judging: orderFree})
		}
		if !slices.Contains(w.Story.Names(story.Given), "apply "+label) {
			continue
		}
		late("later than it", w.Pause()...)
		if w.Patience >= 2*lateBy {
			late("five minutes later than it", scenario.Step{Advance: lateBy})
		}
	}
	return moves
}

func referenceChanges(w World) (moves []story.Move) {
	for _, o := range w.references() {
		if e, ok := values.ChangeOfData(o); ok {
			change := patch(scenario.RefTo(o.Unstructured, w.History.Kinds), values.MergePatch(o.Object, values.Edited(o, e).Object))
			moves = append(moves, story.Move{Name: history.Label(o.Unstructured) + " changes", Steps: steps(change), Judging: by(scenario.OrderFree)})
		}
	}
	return moves
}

// moreReferences add to those that the subject does not name, and so picks by their labels. The controller must take them in, and in a steady order.
func moreReferences(w World) (moves []story.Move) {
	for _, o := range w.references() {
		if len(o.GetLabels()) == 0 || scenario.Names(w.Story.Input().Unstructured, o.Unstructured) {
			continue
		}
		var more scenario.Objects
		for i := range 5 {
			more = append(more, values.Edited(o, values.Edit{Path: values.Name, Value: fmt.Sprint(o.GetName(), "-", i+2)}))
		}
		name := "five more like " + history.Label(o.Unstructured) + " are created"
		moves = append(moves, story.Move{Name: name, Steps: steps(story.Apply(more...)), Judging: by(scenario.OrderFree)})
		for _, m := range nudges(w) {
			m.Name, m.Steps = name+", and "+m.Name, append(steps(story.Apply(more...)), m.Steps...)
			moves = append(moves, m)
		}
	}
	return moves
}

func referenceDeletions(w World) (moves []story.Move) {
	last, _ := Removal(w.Story.Ref)
	for _, o := range w.references() {
		label := history.Label(o.Unstructured)
		deletion, gone := Removal(scenario.RefTo(o.Unstructured, w.History.Kinds))
		moves = append(moves, story.Move{
			Name: label + " is deleted, and then it is too", Steps: slices.Concat(steps(deletion), w.Pause(), steps(last)),
			Judging: story.Judging{Final: true, HindersDeletion: true},
		})
		if len(Live(w.State, o).GetFinalizers()) == 0 {
			moves = append(moves, story.Move{Name: label + " is deleted and comes back", Steps: slices.Concat(steps(deletion, gone), w.Pause(), steps(story.Apply(o))), Judging: orderFree})
		}
	}
	return moves
}

// outages take away each fake that the controller calls: at first, and later for longer than the usual time limits of an hour.
func outages(w World) (moves []story.Move) {
	called := sets.New[string]()
	for r := range w.History.Requests(history.Controller) {
		if r.Fake != "" && w.Patience > 0 {
			called.Insert(r.Fake)
		}
	}
	for _, fake := range sets.List(called) {
		away := inject(scenario.Fault{Name: "outage", Match: scenario.Match{Fake: fake}, Do: scenario.Reject, Code: http.StatusServiceUnavailable, Times: scenario.All})
		// A move that follows must not find the controller still backing off.
		back := steps(scenario.Step{Heal: away.Inject.Name}, scenario.Step{Advance: longestBackOff})
		moves = append(moves,
			story.Move{Name: fake + " is down for two hours", Steps: append(steps(away, scenario.Step{Advance: scenario.Duration(2 * time.Hour)}), back...), Judging: by(scenario.OrderFree)},
			story.Move{Name: fake + " is down for its first five minutes", Early: true, Steps: steps(away), Meanwhile: append(steps(scenario.Step{Advance: lateBy}), back...), Judging: by(scenario.OrderFree)})
	}
	return moves
}
