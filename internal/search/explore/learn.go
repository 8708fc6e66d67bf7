package explore

import (
	"fmt"
	"slices"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

const (
	references = 3
	// The search's deadline is this, plus the scenario's quiet, plus twice the longest phase of a reference.
	baseDeadline = 3 * time.Second
)

// learn runs the scenario as written, to find its points and what varies by itself. repeat makes the runs, and returns none unless all pass.
func (x *explorer) learn(repeat func(job func(int) runner.Job) []*finished.Run) bool {
	sample, settled := x.ground.Source.Sample, make([]map[int]*history.History, references)
	results := repeat(func(i int) runner.Job {
		settled[i] = map[int]*history.History{}
		return runner.Job{Patient: true, Differs: func(step int, h *history.History) string {
			settled[i][step] = h
			return ""
		}}
	})
	if results == nil {
		return false
	}
	var seen [][]observation
	var longest time.Duration
	for _, r := range results {
		seen = append(seen, x.observe(r.History))
		for _, o := range seen[len(seen)-1] {
			longest = max(longest, o.busy)
		}
	}
	if quick := scenario.Duration(baseDeadline+2*longest) + sample.Quiet; quick < sample.Deadline {
		x.ground.Quick.Deadline = quick
	}
	x.learnStates(settled)
	x.dropPassingAssertions(results)
	x.plan(seen)
	return true
}

func (x *explorer) learnStates(settled []map[int]*history.History) {
	sample := x.ground.Source.Sample
	if slices.ContainsFunc(sample.Steps, func(s scenario.Step) bool { return s.Inject != nil && s.Inject.Permanent }) {
		x.notes = append(x.notes, "states were not compared, as a permanent fault keeps changing them")
		return
	}
	x.baselines = map[int]*oracle.Baseline{}
	for step := range settled[0] {
		var histories []*history.History
		for _, run := range settled {
			histories = append(histories, run[step])
		}
		x.baselines[step] = oracle.NewBaseline(histories, slices.Concat(sample.Ignore, sample.Mask, x.Masks))
		x.masked = append(x.masked, x.baselines[step].Noise()...)
	}
	x.masked = slices.Compact(slices.Sorted(slices.Values(x.masked)))
}

// dropPassingAssertions leaves out the assertions that hold only on the way to the end
// of their phase. A controller may rightly skip such a state when it is disturbed.
func (x *explorer) dropPassingAssertions(results []*finished.Run) {
	for _, r := range results {
		check := func(p *phase, state *history.State) {
			p.waits = slices.DeleteFunc(p.waits, func(i int) bool {
				holds := true
				if r.Scenario.Steps[i].Assert != nil {
					holds, _ = oracle.Holds(r.Scenario.Steps[i].Assert, state) // the run passed, so it can be evaluated
				}
				if !holds {
					x.notes = append(x.notes, fmt.Sprintf("left out %q: it holds only for a while, and a fault may rightly skip that", &x.shown[i]))
				}
				return !holds
			})
		}
		steps := 0
		for e, state := range r.History.Replay() {
			if e.Step != nil {
				if k := x.phaseOf(steps); steps > 0 && k != x.phaseOf(steps-1) {
					check(&x.phases[k-1], state)
				}
				steps++
			}
		}
		check(&x.phases[len(x.phases)-1], r.History.Final())
	}
}
