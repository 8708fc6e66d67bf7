package explore

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/oracle/snapshot"
	"github.com/unsettle-k8s/unsettle/internal/redact"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

const (
	references = 3
	// The search's deadline is this, plus twice the longest phase of a reference.
	baseDeadline = 3 * time.Second
	// quickQuiet ends a run of the search, whose last step has already waited for the right state.
	quickQuiet = 150 * time.Millisecond
)

// learn runs the scenario as written, to find its points and what varies by itself.
func (x *explorer) learn(ctx context.Context) (points []point, ok bool) {
	x.update(func() { x.stage = "learning" })
	snapshots := make([]map[int]snapshot.Snapshot, references)
	results := together(references, func(i int) *runner.Result {
		snapshots[i] = map[int]snapshot.Snapshot{}
		return x.run(ctx, x.script.draft, x.script.render(trial{}), load.Timing{}, runner.Job{
			Patient: true,
			Differs: func(step int, h *history.History) string {
				snapshots[i][step] = snapshot.Take(h)
				return ""
			},
		}, true)
	})
	if ctx.Err() != nil {
		return nil, false
	}
	x.result.Secrets = redact.In(x.result.Source.Sample, results[0].History)
	if f := x.findingOf(trial{}, results); f != nil {
		x.result.Findings = append(x.result.Findings, f)
		return nil, false
	}
	if i := slices.IndexFunc(results, func(r *runner.Result) bool { return r.Verdict() != runner.Pass }); i >= 0 {
		x.result.Blocked, x.result.Errors = x.asWritten(ctx, results[i]), nil
		return nil, false
	}

	var seen [][]observation
	var longest time.Duration
	for _, r := range results {
		seen = append(seen, x.script.observe(r.History))
		for _, o := range seen[len(seen)-1] {
			longest = max(longest, o.busy)
		}
	}
	x.quick = load.Timing{
		Deadline: min(x.result.Source.Sample.Deadline, scenario.Duration(baseDeadline+2*longest)),
		Quiet:    scenario.Duration(quickQuiet),
	}
	x.expect(snapshots)
	x.dropPassingAssertions(results)
	points, x.result.Coverage.Pruned = x.script.points(seen)
	return points, true
}

// asWritten repeats a reference that did not pass from the user's own file, as the
// reference's messages cite the lines of a draft that is never saved.
func (x *explorer) asWritten(ctx context.Context, reference *runner.Result) *runner.Result {
	if reference.Err != nil && !reference.BadFile() {
		return reference
	}
	source := x.result.Source
	if r := x.note(ctx, x.pool.Run(ctx, runner.Job{Source: source, Dir: x.LogDir(source)})); r.Verdict() == reference.Verdict() {
		return r
	}
	return reference
}

func (x *explorer) expect(snapshots []map[int]snapshot.Snapshot) {
	sample := x.result.Source.Sample
	if slices.ContainsFunc(sample.Steps, func(s scenario.Step) bool { return s.Inject != nil && s.Inject.Permanent }) {
		x.result.Notes = append(x.result.Notes, "states were not compared, as a permanent fault keeps changing them")
		return
	}
	x.expected = map[int]*expectation{}
	for step := range snapshots[0] {
		e := &expectation{masks: slices.Concat(sample.Ignore, sample.Mask, x.Masks)}
		for _, run := range snapshots {
			e.references = append(e.references, run[step])
		}
		x.expected[step] = e
		x.result.Masked = append(x.result.Masked, e.noise()...)
	}
	slices.Sort(x.result.Masked)
	x.result.Masked = slices.Compact(x.result.Masked)
}

// dropPassingAssertions leaves out the assertions that hold only on the way to the end
// of their phase. A controller may rightly skip such a state when it is disturbed.
func (x *explorer) dropPassingAssertions(results []*runner.Result) {
	passing := map[int]bool{}
	for _, r := range results {
		steps := 0
		for e, state := range r.History.Replay() {
			if e.Step == nil || steps == len(x.script.steps) { // the runner may add steps of its own
				continue
			}
			if k := x.script.phaseOf(steps); steps > 0 && k != x.script.phaseOf(steps-1) {
				markFalse(passing, x.script.phases[k-1], r.Scenario, state)
			}
			steps++
		}
		markFalse(passing, x.script.phases[len(x.script.phases)-1], r.Scenario, r.History.Final())
	}
	for base := range x.script.steps {
		if passing[base] {
			x.script.drop(base)
			x.result.Notes = append(x.result.Notes, fmt.Sprintf("left out %q: it holds only for a while, and a fault may rightly skip that", &x.script.steps[base]))
		}
	}
}

func markFalse(marks map[int]bool, p phase, s *scenario.Scenario, state *history.State) {
	for _, wait := range p.waits {
		if a := s.Steps[wait.base].Assert; a != nil {
			holds, _ := oracle.Holds(a, state) // the run passed, so it can be evaluated
			marks[wait.base] = marks[wait.base] || !holds
		}
	}
}
