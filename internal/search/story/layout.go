package story

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/values"
)

// A Place is where a step comes from: the index of a move, and which of its waits it is, counted from 1. Any other step has 0.
type Place struct{ Move, Wait int }

// A layout turns moves into steps.
type layout struct {
	Story
	steps  []scenario.Step
	places []Place
	// form is the subject as it is, or as it will be created.
	form   scenario.Object
	exists bool
	// faults has the name that each added fault is written under, by its move and its own name.
	faults map[[2]string]string
	// latest has the same by its own name alone, for a later move that heals it.
	latest map[string]string
}

// Layout returns the story's steps, and the place of each.
func (s Story) Layout() ([]scenario.Step, []Place) {
	l := layout{Story: s, faults: map[[2]string]string{}, latest: map[string]string{}}
	if s.Subject.Unstructured != nil {
		l.form = values.Framed(s.Subject, s.Edits()...)
	}
	var around []int
	for i, m := range s.Moves {
		for m.AtOnce && len(l.places) > 0 && l.places[len(l.places)-1].Wait > 0 {
			l.steps, l.places = l.steps[:len(l.steps)-1], l.places[:len(l.places)-1]
		}
		first := len(l.steps)
		l.add(Place{Move: i}, m, m.Steps...)
		l.write(Place{Move: i}, m)
		if m.Role == Fault || m.Early {
			around = append(around, i)
		} else {
			for _, k := range around {
				if s.Moves[k].Foreground {
					inForeground(l.steps[first:])
				}
				l.add(Place{Move: i}, s.Moves[k], s.Moves[k].Meanwhile...)
			}
			around = nil
		}
		for n, wait := range m.Waits {
			l.add(Place{i, n + 1}, m, wait)
		}
	}
	return l.steps, l.places
}

// write takes the steps that create or change the subject.
func (l *layout) write(at Place, m Move) {
	if m.Edit != nil {
		was := l.form
		l.form = values.Edited(was, *m.Edit)
		if patch := values.MergePatch(was.Object, l.form.Object); l.exists && !m.Creates && len(patch) > 0 {
			l.add(at, m, scenario.Step{Patch: &scenario.Patch{Ref: l.Ref, Merge: patch}, MayBeRefused: true})
		}
	}
	if !m.Creates {
		return
	}
	var needs scenario.Objects
	for _, e := range l.Edits() {
		needs = append(needs, e.Needs...)
	}
	if len(needs) > 0 && !l.exists {
		l.add(at, m, Apply(scenario.ObjectsAfter([]scenario.Step{Apply(needs...)}, nil)...), Settle)
	}
	create := Apply(l.form)
	create.MayBeRefused = len(l.Names(Disturbance)) > 0
	l.add(at, m, create)
	l.exists = true
}

func (l *layout) add(at Place, from Move, steps ...scenario.Step) {
	for _, step := range steps {
		switch {
		case from.Role == Given:
		case step.Inject != nil:
			step.Inject = new(*step.Inject)
			l.latest[step.Inject.Name] = l.faultName(from, step.Inject.Name)
			step.Inject.Name = l.latest[step.Inject.Name]
		case step.Await != nil && step.Await.Fault != "":
			step.Await = new(*step.Await)
			step.Await.Fault = l.faultName(from, step.Await.Fault)
		case step.Heal != "":
			step.Heal = cmp.Or(l.faults[[2]string{from.Name, step.Heal}], l.latest[step.Heal], step.Heal)
		}
		l.steps, l.places = append(l.steps, step), append(l.places, at)
	}
}

// faultName keeps a move's faults apart from those of other moves, and from the user's own: a scenario may itself be a finding.
func (l *layout) faultName(m Move, name string) string {
	key := [2]string{m.Name, name}
	isTaken := func(name string) bool {
		injects := func(step scenario.Step) bool { return step.Inject != nil && step.Inject.Name == name }
		return slices.Contains(slices.Collect(maps.Values(l.faults)), name) ||
			l.Has(func(m Move) bool { return m.Role == Given && slices.ContainsFunc(m.Steps, injects) })
	}
	if l.faults[key] == "" {
		for isTaken(name) {
			name += "-again"
		}
		l.faults[key] = name
	}
	return l.faults[key]
}

func inForeground(steps []scenario.Step) {
	for i, step := range steps {
		if step.Delete != nil && step.Delete.Propagation == "" {
			steps[i].Delete = &scenario.Delete{Ref: step.Delete.Ref, Propagation: "Foreground"}
		}
	}
}

// Moment names a `settle` as it is called in the story without its faults too. It is "" for any other step.
func (s Story) Moment(at Place) string {
	waits := s.Moves[at.Move].Waits
	if at.Wait == 0 || waits[at.Wait-1].Settle == nil {
		return ""
	}
	later := slices.DeleteFunc(slices.Clone(waits[at.Wait:]), func(wait scenario.Step) bool { return wait.Settle == nil })
	for at.Move > 0 && s.Moves[at.Move].Role == Fault {
		at.Move--
	}
	return fmt.Sprint(s.Moves[at.Move].Name, " ", len(later))
}

// Until returns the story without what comes after a step.
func (s Story) Until(at Place) Story {
	s.Moves = slices.Clone(s.Moves[:at.Move+1])
	s.Moves[at.Move].Waits = s.Moves[at.Move].Waits[:at.Wait]
	return s
}

// WaitingLonger returns the story with more time before its last wait.
func (s Story) WaitingLonger(more scenario.Duration) Story {
	return s.changed(len(s.Moves)-1, func(m *Move) {
		m.Waits = slices.Insert(slices.Clone(m.Waits), max(0, len(m.Waits)-1), scenario.Step{Advance: more})
	})
}

// Expecting returns the story up to a `settle`, which must come to a state. If that is right at first, late is how long to wait.
func (s Story) Expecting(at Place, wanted map[string]any, late time.Duration) Story {
	s = s.Until(Place{at.Move, at.Wait - 1})
	waits := []scenario.Step{{Comment: "As it is with no fault.", Settle: &scenario.Settle{State: wanted}}}
	if late > 0 {
		pause := scenario.Step{Comment: "The state is right at first.", Assert: &scenario.Assert{Expr: Expr("true"), For: scenario.Duration(late)}}
		waits = slices.Insert(waits, 0, pause)
	}
	s.Moves = append(s.Moves, Move{Name: "the state is compared", Role: Given, Waits: waits})
	return s
}
