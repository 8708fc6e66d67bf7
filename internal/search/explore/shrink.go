package explore

import (
	"fmt"
	"slices"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/search"
)

// shortestHold is where halving a hold stops.
const shortestHold = 50 * time.Millisecond

// Shrink cuts a failing trial down to the fewest faults and steps, and the shortest hold.
//
// Steps go a phase at a time. A phase without its waits would race with the next,
// and the scenario might then fail on a sound controller too.
func (t trial) Shrink(invariant string, fails func(search.Trial) bool) search.Trial {
	lastStepFails := invariant == oracle.Assertion || invariant == oracle.State
	// take moves to a candidate if it still fails.
	take := func(candidate trial) bool {
		if !fails(candidate) {
			return false
		}
		t = candidate
		return true
	}
	for i := 0; i < len(t.faults) && len(t.faults) > 1; i++ {
		one := t
		one.faults = t.faults[i : i+1]
		take(one)
	}
	kept := t.keptPhases()
	for _, k := range kept[:len(kept)-1] {
		needsLater := slices.ContainsFunc(t.faults, func(p point) bool { return p.lastPhase() > k })
		if !needsLater && !lastStepFails && take(t.until(t.phases[k+1].first-1)) {
			break
		}
	}
	kept = t.keptPhases()
	last := kept[len(kept)-1]
	for _, k := range slices.Backward(kept[:len(kept)-1]) {
		if !slices.ContainsFunc(t.faults, func(p point) bool { return p.phase == k || p.lastPhase() == k }) {
			take(t.without(t.phases[k].steps()...))
		}
	}
	// The end of the run can wait and judge.
	waits := slices.DeleteFunc(slices.Clone(t.phases[last].waits), func(i int) bool { return t.omits(i) || t.shown[i].Await != nil })
	if len(waits) > 0 && !lastStepFails && !slices.ContainsFunc(t.faults, func(p point) bool { return p.restartAfter == last+1 }) {
		take(t.without(waits...))
	}
	for i, p := range t.faults {
		whole := time.Duration(p.inject.For)
		for parts := time.Duration(128); parts > 2; parts /= 2 {
			// The shortest hold only just fails, and on a slower machine would not.
			if hold := (whole / parts).Round(10 * time.Millisecond); hold >= shortestHold && fails(t.holding(i, hold)) {
				t = t.holding(i, 2*hold)
				t.faults[i].comment = fmt.Sprintf("It lasts twice the shortest time that failed, %v, to be sure on a slower machine.", hold)
				break
			}
		}
	}
	return t
}

func (t trial) holding(i int, hold time.Duration) trial {
	t.faults = slices.Clone(t.faults)
	t.faults[i].inject.For = scenario.Duration(hold)
	return t
}

// lastPhase is the last phase that a point reaches.
func (p point) lastPhase() int {
	if p.hurry {
		return p.phase + 1
	}
	return max(p.phase, p.restartAfter-1)
}

func (t trial) omits(step int) bool { return slices.Contains(t.omit, step) }

func (t trial) without(steps ...int) trial {
	t.omit = slices.Concat(t.omit, steps)
	return t
}

// until leaves out the steps after a given one, and the faults that are then never reached.
func (t trial) until(last int) trial {
	for step := last + 1; step < len(t.shown); step++ {
		t = t.without(step)
	}
	t.faults = slices.DeleteFunc(slices.Clone(t.faults), func(p point) bool {
		return p.phase > t.phaseOf(last) || (p.restartAfter > 0 && slices.ContainsFunc(t.phases[p.restartAfter-1].waits, t.omits))
	})
	return t
}

// keptPhases lists the phases that still have a step.
func (t trial) keptPhases() (kept []int) {
	for k, p := range t.phases {
		if len(slices.DeleteFunc(p.steps(), t.omits)) > 0 {
			kept = append(kept, k)
		}
	}
	return kept
}
