package search

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/redact"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
	"github.com/unsettle-k8s/unsettle/internal/search/points"
	"github.com/unsettle-k8s/unsettle/internal/search/story"
)

// The explorer's short deadline is this, plus the scenario's quiet, plus twice the longest that a move took with no fault.
const baseDeadline = 3 * time.Second

// An Exploration is what came of trying faults in a scenario.
type Exploration struct {
	*Result
	// Blocked is the fault-free run that did not pass, if that is no finding.
	Blocked  *finished.Run
	Coverage coverage.Counts
	// Grid places the points of every shard, and Points has the outcomes of this one's.
	Grid   []coverage.Cell
	Points map[string]coverage.Outcome
	// Plan is equal for shards that found the same points.
	Plan string
	// Masked lists what differs between the fault-free runs, and so was not compared.
	Masked []string
	// Doubts are reasons why the search proves too little.
	Doubts []string
	// Secrets are those of a fault-free run and its scenario. Any text above may quote them.
	Secrets *redact.Secrets
}

type explorer struct {
	Exploration
	search     *Search
	references References
	// undecided says why the first such trial was.
	undecided string
	progress  func(stage string, counts coverage.Counts, suspects int)
}

// Explore tries a fault at each point of a scenario that passes and then, if there is a budget, pairs. No two calls of progress overlap.
func Explore(ctx context.Context, options Options, source *load.Source, progress func(stage string, counts coverage.Counts, suspects int)) Exploration {
	x := &explorer{progress: progress}
	x.Points = map[string]coverage.Outcome{}
	x.Result = Run(ctx, options, []*load.Source{source}, func(s *Search) {
		x.search = s
		x.show("learning")
		if x.learn(source) {
			s.Work(x.trying(x.singles))
			s.Work(x.trying(x.pairs))
			x.show("confirming")
		}
	})
	for name := range x.Points {
		x.Points[name] = cmp.Or(x.Outcomes[name], coverage.Left)
	}
	x.Notes = slices.Concat(x.references.Notes, x.Notes)
	if x.undecided != "" {
		x.Notes = append(x.Notes, x.undecided)
	}
	x.Doubts = x.doubts()
	return x.Exploration
}

// learn reports whether the scenario passes as it is. If not, that is a finding, or blocks the search.
func (x *explorer) learn(source *load.Source) bool {
	s := x.search
	x.references = s.Learn(Trial{Setting: Setting{Source: source}, Story: story.Of(source)})
	runs := x.references.Runs
	x.Secrets = redact.In(source.Sample, runs[0].History)
	switch failures, passes := having(runs, oracle.Violated), having(runs, oracle.Pass); {
	case len(passes) == len(runs):
		x.plan()
		return true
	case len(failures) > 0:
		f := s.finding(x.references.Trial, failures[0], "")
		f.Reproduced, f.Replays, f.Reference = len(failures), len(runs)-len(having(runs, oracle.Error)), cmp.Or(passes...)
		s.report(&cause{}, f)
	case s.ctx.Err() == nil:
		x.Blocked = cmp.Or(slices.Concat(having(runs, oracle.Inconclusive), having(runs, oracle.Error), runs)...)
		if x.Blocked.Err != nil && !x.Blocked.BadFile() {
			break
		}
		// Its messages cite lines of a file that is never saved, so the user's own is run.
		if r := s.runJob(s.ctx, runner.Job{Source: source, Dir: x.Blocked.Dir}); r.Verdict() == x.Blocked.Verdict() && s.ctx.Err() == nil {
			x.Blocked = r
		}
	}
	return false
}

func (x *explorer) plan() {
	l := &x.references
	sample := l.Trial.Source.Sample
	if short := scenario.Duration(baseDeadline+2*l.Longest) + sample.Quiet; short < sample.Deadline {
		l.Trial.Quick.Deadline = short
	}
	for _, expected := range l.Trial.Baselines {
		x.Masked = append(x.Masked, expected.Unsteady()...)
	}
	x.Masked = slices.Compact(slices.Sorted(slices.Values(x.Masked)))
	var sum uint32
	for _, p := range l.Points {
		x.Grid = append(x.Grid, p.Cell)
		sum += crc32.ChecksumIEEE([]byte(p.Point))
		if x.search.Shard.Has(p.Point) {
			x.Points[p.Point] = coverage.Left
		}
	}
	x.Plan = fmt.Sprintf("%08x", sum)
	x.Coverage = coverage.Counts{Found: len(x.Grid) + l.Pruned, Pruned: l.Pruned, Left: len(x.Points), Elsewhere: len(x.Grid) - len(x.Points)}
}

// singles are one fault at each point, likeliest first.
func (x *explorer) singles(yield func(Trial) bool) {
	for _, p := range slices.SortedStableFunc(slices.Values(x.references.Points), func(a, b points.Point) int { return a.Likelihood - b.Likelihood }) {
		if !yield(x.references.With(p)) {
			return
		}
	}
}

// pairs are two faults at once, in an order that the seed decides. They are too many to try without a budget.
func (x *explorer) pairs(yield func(Trial) bool) {
	// A fault that breaks things alone, or never fires, adds nothing to a pair.
	usable := slices.DeleteFunc(slices.Clone(x.references.Points), func(p points.Point) bool {
		outcome, mine := x.Points[p.Point]
		return x.search.Until.IsZero() || mine && outcome != coverage.Passed
	})
	n := len(usable)
	for _, i := range rand.New(rand.NewPCG(x.search.Seed, 0)).Perm(n * n) {
		a, b := usable[i/n], usable[i%n]
		if a.Point < b.Point && points.Compatible(a, b) && !yield(x.references.With(a, b)) {
			return
		}
	}
}

// trying yields a task for each of this shard's trials.
func (x *explorer) trying(trials iter.Seq[Trial]) iter.Seq[func()] {
	return func(yield func(func()) bool) {
		for t := range trials {
			if x.search.Shard.Has(t.Name()) && !yield(func() { x.try(t) }) {
				return
			}
		}
	}
}

func (x *explorer) try(t Trial) {
	r, outcome := x.search.Try(t)
	if outcome == coverage.Left {
		return
	}
	defer x.show("searching")
	x.search.mu.Lock()
	defer x.search.mu.Unlock()
	if x.Points[t.Name()] == "" {
		x.Coverage.Pairs++
		return
	}
	x.Points[t.Name()] = outcome
	x.Coverage.Tried++
	x.Coverage.Left--
	cell := &x.Grid[slices.IndexFunc(x.Grid, func(c coverage.Cell) bool { return c.Point == t.Name() })]
	if outcome != coverage.Passed {
		cell.Why = redact.In(r.Source.Sample, r.History).Text(FirstReason(r))
	}
	if outcome == coverage.Suspect {
		cell.Symptom = r.Symptoms()[0]
	}
	if outcome == coverage.Unfired {
		x.Coverage.Unfired++
	} else if outcome == coverage.Undecided && len(r.Doubts) > 0 {
		x.undecided = cmp.Or(x.undecided, fmt.Sprintf("%q was undecided: %s", t.Name(), cell.Why))
	}
}

// FirstReason says why a trial's run did not pass, without the place in its file, which is never saved.
func FirstReason(r *finished.Run) string {
	var reason string
	switch mistake, isMistake := errors.AsType[*scenario.Mistake](r.Err); {
	case isMistake:
		reason = mistake.Message
	case r.Err != nil:
		reason = r.Err.Error()
	case len(r.Violations) > 0:
		reason, _, _ = strings.Cut(r.Violations[0].Message, "\n")
	case len(r.Doubts) > 0:
		reason = r.Doubts[0].Message
	}
	reason, _, _ = strings.Cut(reason, " ("+scenario.Display(r.Source.File()))
	return reason
}

func (x *explorer) show(stage string) {
	x.search.mu.Lock()
	defer x.search.mu.Unlock()
	x.progress(stage, x.Coverage, len(x.search.causes))
}

func (x *explorer) doubts() []string {
	switch {
	case slices.ContainsFunc(x.Findings, func(f *Finding) bool { return f.Replays > 0 }):
		return nil
	case len(x.Findings) > 0:
		return []string{oracle.Unconfirmed(x.Findings[0].File)}
	case len(x.Points) == 0 && len(x.Grid) > 0: // the other shards have them all
		return nil
	case x.Coverage.Tried == 0 && x.search.Stopped():
		return []string{"the search ended before any fault was tried"}
	}
	failingCalls := map[string][]coverage.Outcome{}
	for _, p := range x.references.Points {
		if site := p.Site + ", after " + p.Phase; p.FailsCall {
			failingCalls[site] = append(failingCalls[site], x.Outcomes[p.Point])
		}
	}
	return oracle.ExplorationDoubts(x.Outcomes, failingCalls, x.search.Shard)
}
