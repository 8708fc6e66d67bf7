package explore

import (
	"context"
	"slices"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/oracle"
)

// shortestHold is where halving a hold stops.
const shortestHold = 50 * time.Millisecond

// shrink cuts a failing trial down to the fewest faults and steps, and the shortest
// hold. It reports whether it could cut anything.
//
// Steps go a phase at a time. A phase without its waits would race with the next,
// and the scenario might then fail on a sound controller too.
func (x *explorer) shrink(ctx context.Context, s *suspect, t trial) (small trial, shrunk bool) {
	// first moves to the first candidate that still fails, and reports whether one did.
	first := func(candidates []trial) bool {
		failing := together(len(candidates), func(i int) bool { return x.fails(ctx, s, candidates[i], x.quick) })
		i := slices.Index(failing, true)
		if i >= 0 {
			t, shrunk = candidates[i], true
		}
		return i >= 0
	}
	first(fewerFaults(t))
	first(x.script.earlierEnds(t))
	for first(x.script.fewerPhases(t)) {
	}
	if s.invariant != oracle.Assertion && s.invariant != oracle.State {
		first(x.script.withoutLastWaits(t))
	}
	for i := range t.points {
		if first(shorterHolds(t, i)) {
			// The shortest hold only just fails, and on a slower machine would not.
			p := &t.points[i]
			p.shortest, p.hold = p.hold, 2*p.hold
		}
	}
	return t, shrunk
}

func fewerFaults(t trial) (candidates []trial) {
	if points := t.points; len(points) > 1 {
		for i := range points {
			t.points = points[i : i+1]
			candidates = append(candidates, t)
		}
	}
	return candidates
}

// lastNeeded is the last phase that the trial's points reach.
func (t trial) lastNeeded() (last int) {
	for _, p := range t.points {
		if last = max(last, p.phase, p.restartAfter-1); p.hurry {
			last = max(last, p.phase+1)
		}
	}
	return last
}

func (t trial) keeps(s step) bool { return !slices.Contains(t.omit, s.base) }

// keptPhases lists the phases that still have a step.
func (s *script) keptPhases(t trial) (kept []int) {
	for k, p := range s.phases {
		if slices.ContainsFunc(slices.Concat(p.acts, p.waits), t.keeps) {
			kept = append(kept, k)
		}
	}
	return kept
}

func (s *script) earlierEnds(t trial) (candidates []trial) {
	kept := s.keptPhases(t)
	for _, k := range kept[:len(kept)-1] {
		if steps := slices.Concat(s.phases[k].acts, s.phases[k].waits); k >= t.lastNeeded() {
			candidates = append(candidates, s.until(t, steps[len(steps)-1].base))
		}
	}
	return candidates
}

func (s *script) fewerPhases(t trial) (candidates []trial) {
	kept := s.keptPhases(t)
	for _, k := range slices.Backward(kept[:len(kept)-1]) {
		needed := slices.ContainsFunc(t.points, func(p point) bool {
			return p.phase == k || p.restartAfter == k+1 || (p.hurry && p.phase+1 == k)
		})
		if !needed {
			candidates = append(candidates, t.without(slices.Concat(s.phases[k].acts, s.phases[k].waits)...))
		}
	}
	return candidates
}

// withoutLastWaits leaves it to the end of the run to wait and to judge.
func (s *script) withoutLastWaits(t trial) []trial {
	kept := s.keptPhases(t)
	last := kept[len(kept)-1]
	waits := slices.DeleteFunc(slices.Clone(s.phases[last].waits), func(st step) bool { return !t.keeps(st) || s.steps[st.base].Await != nil })
	if len(waits) == 0 || slices.ContainsFunc(t.points, func(p point) bool { return p.restartAfter == last+1 }) {
		return nil
	}
	return []trial{t.without(waits...)}
}

// shorterHolds halves a point's hold again and again, and lists the shortest first.
func shorterHolds(t trial, i int) (candidates []trial) {
	for hold := t.points[i].hold / 2; hold >= shortestHold; hold /= 2 {
		t.points = slices.Clone(t.points)
		t.points[i].hold = hold.Round(10 * time.Millisecond)
		candidates = append(candidates, t)
	}
	slices.Reverse(candidates)
	return candidates
}
