package moves

import (
	"slices"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/search/story"
)

var upgrade = scenario.Step{Upgrade: &scenario.Upgrade{}}

// Upgraded returns the story that is played on a base, which is then upgraded.
func (w World) Upgraded(base *scenario.Base) story.Story {
	return w.outliving(base, story.Move{Name: "the controller is upgraded", Steps: steps(upgrade), Waits: w.Rest()})
}

// RolledBack goes on to put the base in again.
func (w World) RolledBack(base *scenario.Base) story.Story {
	return w.outliving(base, story.Move{
		Name: "the controller is upgraded and rolled back", Steps: slices.Concat(steps(upgrade), w.Rest(), steps(scenario.Step{Rollback: &scenario.Rollback{}})), Waits: w.Rest(),
	})
}

// UpgradedMidway returns those in which the base has not finished: with a deletion, with the pods, or before it makes each kind of child.
func (w World) UpgradedMidway(base *scenario.Base) (stories []story.Story) {
	during := func(name string, fault scenario.Fault, reached scenario.Step) {
		fault.Name = "midway"
		meanwhile := slices.Concat(steps(reached, upgrade, scenario.Step{Heal: fault.Name}), w.Rest())
		stories = append(stories, w.outliving(base, story.Move{Name: "the controller is upgraded " + name, Early: true, Steps: steps(inject(fault)), Meanwhile: meanwhile}))
	}
	if subject := w.subject(); subject != nil && len(subject.GetFinalizers()) > 0 {
		deletion, gone := Removal(w.Story.Ref)
		s := w.Story.With(story.Move{Name: "the controller is upgraded in the middle of its deletion", Steps: steps(story.Control(scenario.Stop), deletion, upgrade), Waits: steps(gone)})
		s.Base.StartsOn = base
		stories = append(stories, s)
	}
	if len(w.Pods) > 0 {
		during("while the pods start", scenario.Fault{Match: scenario.Match{Pod: everyPod}, Do: "pending", Times: scenario.All}, story.Settle)
	}
	var made []string
	for _, child := range w.children() {
		if w.asks(child.Object, func(r *history.Request) bool { return r.IsWrite() }) {
			made = lists.Add(made, w.resourceOf(child.Object))
		}
	}
	for _, resource := range made {
		during("before it creates "+resource, scenario.Fault{Match: scenario.Match{Verb: "create", Resource: resource}, Do: scenario.Hold}, scenario.Step{Await: &scenario.Await{Fault: "midway"}})
	}
	return stories
}

// outliving adds a move that changes the release. The subject must then still take a write, and go when it is deleted.
func (w World) outliving(base *scenario.Base, m story.Move) story.Story {
	s := w.Story.With(m).With(story.Move{
		Name: "it is annotated", Steps: steps(patch(w.Story.Ref, object{"metadata": object{"annotations": object{"example.com/upgraded": "yes"}}})), Waits: w.Pause(),
	})
	if !IsReferred(s) {
		deletion, gone := Removal(s.Ref)
		s = s.With(story.Move{Name: "it is deleted", Steps: steps(deletion), Waits: steps(gone)})
	}
	s.Base.StartsOn, s.Checks = base, []scenario.Check{scenario.SurvivesUpgrade}
	return s
}
