package story

import (
	"fmt"
	"slices"

	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

// Of cuts a scenario into moves: each is a run of steps that act, and the steps that then wait. It spells
// out the end of the run as steps, so that this is a `settle` like any other.
func Of(source *load.Source) Story {
	shown := source.Sample.Steps // these have the variables filled in
	var end []scenario.Step
	closing := closingSteps(shown)
	if last := shown[len(shown)-1]; last.Settle == nil && (len(closing) == 0 || last.Acts()) {
		end = append(end, Settle)
	}
	if len(closing) > 0 {
		end = slices.Concat(end, closing, []scenario.Step{Settle})
	}
	s := Story{Base: source.Value()}
	shown = slices.Concat(shown, end)
	for i, step := range slices.Concat(s.Base.Steps, end) {
		if i == 0 || step.Acts() && !shown[i-1].Acts() {
			s.Moves = append(s.Moves, Move{Name: s.newName(shown[i:]), Role: Given})
		}
		if m := &s.Moves[len(s.Moves)-1]; step.Acts() {
			m.Steps = append(m.Steps, step)
		} else {
			m.Waits = append(m.Waits, step)
		}
	}
	s.Base.Steps = nil
	return s
}

// newName names the move that some steps begin with, by the user's first write in it.
func (s Story) newName(steps []scenario.Step) string {
	named := steps[0]
	if i := slices.IndexFunc(steps, func(s scenario.Step) bool { return s.Writes() || !s.Acts() }); i >= 0 && steps[i].Writes() {
		named = steps[i]
	}
	name := named.String()
	for n := 2; slices.Contains(s.Names(Given), name); n++ {
		name = fmt.Sprintf("%s, time %d", &named, n)
	}
	return name
}

// closingSteps undo what the steps leave wrong.
func closingSteps(steps []scenario.Step) (closing []scenario.Step) {
	set := func(step scenario.Step, needed bool) {
		closing = slices.DeleteFunc(closing, func(s scenario.Step) bool { return s.String() == step.String() })
		if needed {
			closing = append(closing, step)
		}
	}
	for _, s := range steps {
		switch {
		case s.Inject != nil && s.Inject.For > 0:
			set(scenario.Step{Await: &scenario.Await{Fault: s.Inject.Name, Ended: true}}, true)
		case s.Inject != nil:
			set(scenario.Step{Heal: s.Inject.Name}, !s.Inject.Permanent)
		case s.Heal != "":
			set(s, false)
			set(scenario.Step{Await: &scenario.Await{Fault: s.Heal}}, false)
		case s.Await != nil && s.Await.Ended:
			set(s, false)
		case s.Controller != nil && (s.Controller.Do == scenario.Stop || s.Controller.Name == ""):
			set(Control(scenario.Start), s.Controller.Do == scenario.Stop)
		case s.ControllerManager != "":
			set(scenario.Step{ControllerManager: scenario.Resume}, s.ControllerManager == scenario.Pause)
		}
	}
	return closing
}

// Creating returns the story that takes the steps of a fresh run, with a move for each object, and then some waits.
func Creating(base scenario.Scenario, subject scenario.Object, catalog kinds.Catalog, waits ...scenario.Step) Story {
	s := Story{Base: base, Samples: scenario.ObjectsAfter(base.Steps, catalog), Subject: subject, Ref: scenario.RefTo(subject.Unstructured, catalog)}
	add := func(step scenario.Step, creates bool) {
		m := Move{Name: s.newName([]scenario.Step{step}), Role: Given, Creates: creates}
		if !creates {
			m.Steps = []scenario.Step{step}
		}
		s.Moves = append(s.Moves, m)
	}
	for _, step := range base.Fresh(catalog).Steps {
		switch {
		case step.Apply != nil:
			for _, o := range *step.Apply {
				add(scenario.Step{Apply: &scenario.Objects{o}}, o.Unstructured == subject.Unstructured)
			}
		case step.Settle != nil:
			s.Moves[len(s.Moves)-1].Waits = []scenario.Step{step}
		default:
			add(step, false)
		}
	}
	s.Moves[len(s.Moves)-1].Waits = waits
	s.Base.Steps = nil
	return s
}

// Retold is Of for a scenario that a search wrote: only its first moves are the user's own.
func Retold(source *load.Source, given int) Story {
	s := Of(source)
	for i := given; i < len(s.Moves); i++ {
		s.Moves[i].Role = Disturbance
	}
	return s
}
