package explore

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

// A point is one way to disturb one phase.
type point struct {
	// what says it in words; with the phase's name it is the point's name.
	what  string
	name  string
	phase int
	// likelihood orders the search; lower comes first.
	likelihood int
	// cell is where reports show it; place orders the cells as the scenario goes.
	cell  Cell
	place int

	// fault is the body of an `inject` before the phase, without `name` and `for`.
	fault string
	// hold is the fault's `for`. The phase's waits begin when it has run out.
	hold time.Duration
	// shortest is the shortest hold that was seen to fail, once that is known.
	shortest time.Duration
	// hurry holds the fault's request while the user takes the next step.
	hurry bool
	// before and after go around the steps that act.
	before, after []string
	// restartAfter is the phase, counted from 1, at whose end the controller restarts.
	restartAfter int
	// foreground turns the phase's deletes into foreground ones.
	foreground bool
}

// A trial is the script with some points in it, and perhaps some steps out.
type trial struct {
	points []point
	// omit has the steps of the explored scenario to leave out.
	omit []int
	// stateAt is the settle that must come to state, if there is one.
	stateAt int
	state   []difference
}

func (t trial) name() string {
	names := make([]string, len(t.points))
	for i, p := range t.points {
		names[i] = p.name
	}
	return strings.Join(names, " + ")
}

func (t trial) hurried() bool {
	return slices.ContainsFunc(t.points, func(p point) bool { return p.hurry })
}

// control is the trial with nothing disturbed.
func (t trial) control() trial {
	t.points = nil
	return t
}

func (t trial) without(steps ...step) trial {
	t.omit = slices.Clone(t.omit)
	for _, s := range steps {
		t.omit = append(t.omit, s.base)
	}
	return t
}

// render lays a trial out as steps.
func (s *script) render(t trial) []step {
	var out []step
	add := func(texts ...string) {
		for _, text := range texts {
			out = append(out, step{text, added})
		}
	}
	keep := func(steps ...step) {
		for _, st := range steps {
			if len(t.state) > 0 && st.base == t.stateAt {
				st.text = stateStep(t.state)
			}
			if !slices.Contains(t.omit, st.base) {
				out = append(out, st)
			}
		}
	}
	early := -1 // the phase whose steps were brought forward
	for k, phase := range s.phases {
		here := func(do func(p point, name string)) {
			for i, p := range t.points {
				if p.phase == k {
					do(p, s.faultNames[i])
				}
			}
		}
		acts := phase.acts
		here(func(p point, name string) {
			add(p.before...)
			if p.fault != "" {
				add(injectStep(name, p))
			}
			if p.foreground {
				acts = s.inForeground(acts)
			}
		})
		if early != k {
			keep(acts...)
		}
		here(func(p point, _ string) { add(p.after...) })
		here(func(p point, name string) {
			if p.hurry {
				add("await: " + name)
				keep(s.phases[k+1].acts...)
				add("heal: " + name)
				early = k + 1
			}
		})
		here(func(p point, name string) {
			if p.hold > 0 && p.restartAfter == 0 {
				add(awaitEnd(name))
			}
		})
		if early != k+1 {
			keep(phase.waits...)
		}
		for i, p := range t.points {
			if last, ok := s.closingSettle(phase); ok && p.restartAfter == k+1 {
				if add("controller: restart"); p.hold > 0 {
					add(awaitEnd(s.faultNames[i]))
				}
				keep(last)
			}
		}
	}
	return out
}

func injectStep(name string, p point) string {
	text := fmt.Sprintf("inject:\n  name: %s\n  %s", name, strings.ReplaceAll(p.fault, "\n", "\n  "))
	if p.hold > 0 {
		text += fmt.Sprintf("\n  for: %v", p.hold)
	}
	if p.shortest > 0 {
		text += fmt.Sprintf(" # twice the shortest that failed, %v, to be sure on a slower machine", p.shortest)
	}
	return text
}

func awaitEnd(fault string) string { return fmt.Sprintf("await: {fault: %s, ended: true}", fault) }

func stateStep(state []difference) string {
	text := "settle:\n  state: # as it is with no fault"
	for _, d := range state {
		value := "null"
		if want, ok := d.want.(string); ok {
			value = load.Quote(want)
		} else if d.want != nil {
			value = history.Show(d.want)
		}
		text += fmt.Sprintf("\n    %s: %s", load.Quote(d.key), value)
	}
	return text
}

func (s *script) inForeground(acts []step) []step {
	acts = slices.Clone(acts)
	for i, st := range acts {
		if d := s.steps[st.base].Delete; canGoForeground(d) {
			acts[i].text = fmt.Sprintf("delete: {kind: %s, name: %s, propagation: Foreground}", load.Quote(d.Kind), load.Quote(d.Name))
		}
	}
	return acts
}

func canGoForeground(d *scenario.Delete) bool {
	return d != nil && d.Propagation == "" && d.Namespace == ""
}
