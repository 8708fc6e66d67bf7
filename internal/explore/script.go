package explore

import (
	"fmt"
	"slices"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

// A step is one step of a script, as YAML.
type step struct {
	text string
	// base is the step's index in the explored scenario, or added.
	base int
}

// added marks a step that the explorer put in.
const added = -1

// A phase is a run of steps that act, and the steps that then wait. Points are
// named by their phase, and their faults are armed just before it.
type phase struct {
	name        string
	acts, waits []step
}

// A script is the explored scenario, cut into phases.
type script struct {
	draft  load.Draft
	steps  []scenario.Step
	phases []phase
	// faultNames are for the faults of a trial's points, in order.
	faultNames []string
}

// newScript spells out the end of a run as steps, so that it is a settle like any other.
func newScript(source *load.Source, file string) (*script, error) {
	draft := source.Draft()
	steps := source.Sample.Steps
	closing := closingSteps(steps)
	if steps[len(steps)-1].Settle == nil && (len(closing) == 0 || steps[len(steps)-1].Acts()) {
		draft.Steps = append(draft.Steps, settle)
	}
	if len(closing) > 0 {
		draft.Steps = append(append(draft.Steps, closing...), settle)
	}
	spelt, err := draft.Load(file, load.Timing{})
	if err != nil {
		return nil, err
	}

	s := &script{draft: draft, steps: spelt.Sample.Steps, faultNames: unusedFaultNames(steps)}
	for i, spec := range s.steps {
		if i == 0 || (spec.Acts() && !s.steps[i-1].Acts()) {
			s.phases = append(s.phases, phase{name: s.nameAt(i)})
		}
		if p := &s.phases[len(s.phases)-1]; spec.Acts() {
			p.acts = append(p.acts, step{draft.Steps[i], i})
		} else {
			p.waits = append(p.waits, step{draft.Steps[i], i})
		}
	}
	return s, nil
}

// unusedFaultNames avoids the scenario's own: it may itself be a finding.
func unusedFaultNames(steps []scenario.Step) []string {
	names := []string{"unsettling", "also-unsettling"}
	for i := range names {
		for slices.ContainsFunc(steps, func(s scenario.Step) bool { return s.Inject != nil && s.Inject.Name == names[i] }) {
			names[i] += "-again"
		}
	}
	return names
}

const settle = "settle: {}"

// closingSteps undo what the steps leave wrong.
func closingSteps(steps []scenario.Step) (closing []string) {
	set := func(text string, needed bool) {
		if closing = slices.DeleteFunc(closing, func(t string) bool { return t == text }); needed {
			closing = append(closing, text)
		}
	}
	for _, s := range steps {
		switch {
		case s.Inject != nil:
			set("heal: "+load.Quote(s.Inject.Name), !s.Inject.Permanent)
		case s.Heal != "":
			set("heal: "+load.Quote(s.Heal), false)
		case s.Controller != nil && (s.Controller.Do == scenario.Stop || s.Controller.Name == ""):
			set("controller: start", s.Controller.Do == scenario.Stop)
		case s.ControllerManager != "":
			set("controllerManager: resume", s.ControllerManager == scenario.Pause)
		}
	}
	return closing
}

// nameAt names the phase that begins at a step, by the user's first write in it.
func (s *script) nameAt(first int) string {
	name := s.steps[first].String()
	for _, spec := range s.steps[first:] {
		if spec.Writes() {
			name = spec.String()
		}
		if spec.Writes() || !spec.Acts() {
			break
		}
	}
	unique := name
	for n := 2; slices.ContainsFunc(s.phases, func(p phase) bool { return p.name == unique }); n++ {
		unique = fmt.Sprintf("%s, time %d", name, n)
	}
	return unique
}

// phaseOf returns the phase that holds a step of the explored scenario.
func (s *script) phaseOf(base int) int {
	return slices.IndexFunc(s.phases, func(p phase) bool {
		return slices.ContainsFunc(slices.Concat(p.acts, p.waits), func(s step) bool { return s.base == base })
	})
}

// onlyUser reports whether a phase is nothing but the user's writes and waits for their results.
func (s *script) onlyUser(p phase) bool {
	return len(p.acts) > 0 && !slices.ContainsFunc(slices.Concat(p.acts, p.waits), func(st step) bool {
		spec := s.steps[st.base]
		return spec.Await != nil || spec.Refused != nil || (spec.Acts() && !spec.Writes())
	})
}

// closingSettle returns the settle that ends a phase, if one does.
func (s *script) closingSettle(p phase) (step, bool) {
	if n := len(p.waits); n > 0 && s.steps[p.waits[n-1].base].Settle != nil {
		return p.waits[n-1], true
	}
	return step{}, false
}

// drop leaves a step out of every trial.
func (s *script) drop(base int) {
	p := &s.phases[s.phaseOf(base)]
	p.waits = slices.DeleteFunc(slices.Clone(p.waits), func(st step) bool { return st.base == base })
}
