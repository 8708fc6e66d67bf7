package explore

import (
	"fmt"
	"slices"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

// A phase is a run of steps that act, and the steps that then wait, by their indexes.
// Points are named by their phase, and their faults are armed just before it.
type phase struct {
	name        string
	first       int
	acts, waits []int
}

func (p phase) steps() []int { return slices.Concat(p.acts, p.waits) }

// A script is the explored scenario, cut into phases.
type script struct {
	value scenario.Scenario
	// shown has its steps with the variables filled in.
	shown  []scenario.Step
	phases []phase
}

var settle = scenario.Step{Settle: &scenario.Settle{}}

func control(do scenario.ControlAction) scenario.Step {
	return scenario.Step{Controller: &scenario.Control{Do: do}}
}

// newScript spells out the end of a run as steps, so that it is a settle like any other.
func newScript(source *load.Source) *script {
	steps := source.Sample.Steps
	end, closing := []scenario.Step{}, closingSteps(steps)
	if last := steps[len(steps)-1]; last.Settle == nil && (len(closing) == 0 || last.Acts()) {
		end = append(end, settle)
	}
	if len(closing) > 0 {
		end = append(append(end, closing...), settle)
	}
	s := &script{value: source.Value(), shown: slices.Concat(steps, end)}
	s.value.Steps = append(s.value.Steps, end...)
	for i, step := range s.shown {
		if i == 0 || (step.Acts() && !s.shown[i-1].Acts()) {
			s.phases = append(s.phases, phase{name: s.nameAt(i), first: i})
		}
		if p := &s.phases[len(s.phases)-1]; step.Acts() {
			p.acts = append(p.acts, i)
		} else {
			p.waits = append(p.waits, i)
		}
	}
	return s
}

// faultName is that of a trial's ith fault. It avoids the scenario's own: that may itself be a finding.
func (s *script) faultName(i int) string {
	name := []string{"unsettling", "also-unsettling"}[i]
	for slices.ContainsFunc(s.shown, func(s scenario.Step) bool { return s.Inject != nil && s.Inject.Name == name }) {
		name += "-again"
	}
	return name
}

// closingSteps undo what the steps leave wrong.
func closingSteps(steps []scenario.Step) (closing []scenario.Step) {
	set := func(step scenario.Step, needed bool) {
		if closing = slices.DeleteFunc(closing, func(s scenario.Step) bool { return s.String() == step.String() }); needed {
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
			set(control(scenario.Start), s.Controller.Do == scenario.Stop)
		case s.ControllerManager != "":
			set(scenario.Step{ControllerManager: scenario.Resume}, s.ControllerManager == scenario.Pause)
		}
	}
	return closing
}

// nameAt names the phase that begins at a step, by the user's first write in it.
func (s *script) nameAt(first int) string {
	name := s.shown[first].String()
	if i := slices.IndexFunc(s.shown[first:], func(s scenario.Step) bool { return s.Writes() || !s.Acts() }); s.shown[first+i].Writes() {
		name = s.shown[first+i].String()
	}
	unique := name
	for n := 2; slices.ContainsFunc(s.phases, func(p phase) bool { return p.name == unique }); n++ {
		unique = fmt.Sprintf("%s, time %d", name, n)
	}
	return unique
}

// phaseOf returns the phase that holds a step. Those that the runner adds are in the last.
func (s *script) phaseOf(step int) int {
	k, _ := slices.BinarySearchFunc(s.phases, step+1, func(p phase, step int) int { return p.first - step })
	return k - 1
}

// onlyUser reports whether a phase is nothing but the user's writes and waits for their results.
func (s *script) onlyUser(k int) bool {
	return k < len(s.phases) && len(s.phases[k].acts) > 0 && !slices.ContainsFunc(s.phases[k].steps(), func(i int) bool {
		step := s.shown[i]
		return step.Await != nil || step.Refused != nil || (step.Acts() && !step.Writes())
	})
}

// closingSettle returns the settle that ends a phase, if one does.
func (s *script) closingSettle(k int) (int, bool) {
	if waits := s.phases[k].waits; len(waits) > 0 && s.shown[waits[len(waits)-1]].Settle != nil {
		return waits[len(waits)-1], true
	}
	return added, false
}
