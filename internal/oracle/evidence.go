package oracle

import (
	"slices"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/state"
)

// Evidence is what a run is judged by, beside its own history. The zero value has nothing, and can make no experiment.
type Evidence struct {
	// Runs has the history of each experiment that was made, by its name. It is nil for one whose objects the server refused.
	Runs map[string]*history.History
	// Noise is what other runs have shown to differ by itself.
	Noise state.Noise
	// Baselines has, by the index of a `settle`, what fault-free runs agree on there.
	Baselines map[int]*Baseline
	// Known has the symptoms of the user's known failures.
	Known coverage.Symptoms
	// Generated is set if nobody wrote the scenario.
	Generated *Generated

	// Written returns the scenario with its variables standing, from which experiments are made.
	Written func() scenario.Scenario
	// Make runs the nth copy of an experiment. While the run itself lasts it is nil, and what only an experiment can excuse counts as broken.
	Make func(experiment scenario.Scenario, n int) *history.History
	// Recall, if set, returns a run that has been made of a scenario which only creates objects, or nil.
	Recall func(fresh scenario.Scenario) *history.History
}

// The experiments that others give or read. Healthy is a run of the sample as it is written.
const (
	Fresh   = "fresh"
	Healthy = "healthy"
)

var settle = scenario.Step{Settle: &scenario.Settle{}}

// Prepare makes the experiments without which a run of the scenario would not know what to wait for.
func (e *Evidence) Prepare(s *scenario.Scenario) {
	for _, check := range s.Checks {
		if check == scenario.UsesItsFields {
			e.prepareEachChange(s)
		}
		comparesWithFresh := slices.Contains([]scenario.Check{scenario.FollowsSpec, scenario.OrderFree, scenario.StartsAfresh, scenario.RestoresChildren}, check)
		if !comparesWithFresh && (check != scenario.TellsTheUser || !slices.ContainsFunc(s.Steps, failsPods)) {
			continue
		}
		runs := 2 // to show what the controller makes up
		if e.Recall != nil || !comparesWithFresh {
			runs = 1
		}
		fresh := e.freshRuns(s, runs)
		if len(fresh) > 0 && comparesWithFresh {
			e.Noise = e.Noise.Learn(fresh...)
		} else if len(fresh) > 0 {
			e.failMain(s, fresh[0])
		}
	}
	for i, step := range slices.Backward(s.Steps) {
		if !step.Writes() {
			continue
		}
		if i > 0 && s.Steps[i-1].Writes() && slices.Contains(s.Checks, scenario.FollowsSpec) {
			e.freshRun("earlier", s, i, 0)
		}
		break
	}
}

// experiment returns a run of the scenario with other steps, or nil if there is none.
func (e *Evidence) experiment(name string, n int, steps func(written scenario.Scenario) []scenario.Step) *history.History {
	return e.variant(name, n, func(s *scenario.Scenario) { s.Steps = steps(*s) })
}

// variant returns a run of the scenario with other steps or settings, and with nothing that judges it, or nil.
func (e *Evidence) variant(name string, n int, change func(*scenario.Scenario)) *history.History {
	if _, made := e.Runs[name]; !made && e.Make != nil {
		s := e.Written()
		change(&s)
		e.keep(name, e.Make(scenario.Scenario{Name: "experiment", StartsOn: s.StartsOn, Vars: s.Vars, Settings: s.Settings, Steps: s.Steps}, n))
	}
	return e.Runs[name]
}

func (e *Evidence) keep(name string, h *history.History) {
	if e.Runs == nil {
		e.Runs = map[string]*history.History{}
	}
	e.Runs[name] = h
}

// freshRuns returns at least one and up to n runs that only create the user's last objects, or none if the server refuses those.
func (e *Evidence) freshRuns(s *scenario.Scenario, n int) (runs []*history.History) {
	for i, name := range []string{Fresh, "fresh again"} {
		if i < n {
			e.freshRun(name, s, len(s.Steps), i)
		}
		if h := e.Runs[name]; h != nil {
			runs = append(runs, h)
		}
	}
	return runs
}

// freshRun returns the nth run that only creates the user's objects as they are before a step.
func (e *Evidence) freshRun(name string, s *scenario.Scenario, step, n int) *history.History {
	fresh := func(written scenario.Scenario) scenario.Scenario {
		written.Steps = written.Steps[:min(step, len(written.Steps))]
		return written.Fresh(s.Kinds)
	}
	if _, made := e.Runs[name]; !made && e.Recall != nil && n == 0 {
		if h := e.Recall(fresh(e.Written())); h != nil {
			e.keep(name, h)
		}
	}
	return e.experiment(name, n, func(written scenario.Scenario) []scenario.Step { return append(fresh(written).Steps, Rest(s)) })
}

// Rest gives the controller's timers their turn, so that the end is really the end. On a real clock, Make puts a `settle` in its place.
func Rest(s *scenario.Scenario) scenario.Step {
	return scenario.Step{Advance: max(s.Patience, s.Deadline), Comment: "The timers have their turn."}
}

func failsPods(step scenario.Step) bool {
	return step.Inject != nil && step.Inject.Match.Target() == scenario.OnPod
}
