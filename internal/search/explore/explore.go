// Package explore generates trials for a search: faults in a scenario that passes.
package explore

import (
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
	"github.com/unsettle-k8s/unsettle/internal/search"
)

// generators are tried in this order.
var generators = []func(*explorer) iter.Seq[search.Trial]{singles, pairs}

// Options steer an exploration.
type Options struct {
	// Seed orders the pairs.
	Seed uint64
	// Masks are paths not to compare, beside the scenario's own.
	Masks history.Ignored
}

// An explorer is what generators know of the explored scenario.
type explorer struct {
	Options
	*script
	search *search.Search
	ground *search.Ground
	// notes and masked are for the search's Result, and grid and pruned for its coverage.
	notes, masked []string
	grid          []coverage.Cell
	pruned        int
	// baselines have what the references agree on, by the index of each settle.
	baselines map[int]*oracle.Baseline
	points    []point
	// outcomes are those of the generators before.
	outcomes map[string]coverage.Outcome
}

func (o Options) explorer(s *search.Search, source *load.Source) *explorer {
	return &explorer{Options: o, script: newScript(source), search: s, ground: &search.Ground{Source: source}, outcomes: map[string]coverage.Outcome{}}
}

// Explore learns a scenario, and gives the search the trials of every generator.
func (o Options) Explore(s *search.Search, source *load.Source) {
	x := o.explorer(s, source)
	if !x.learn(func(job func(int) runner.Job) []*finished.Run { return s.Learn(trial{explorer: x}, references, job) }) {
		return
	}
	s.Notes, s.Masked = x.notes, x.masked
	s.Expect(x.grid, x.pruned)
	for _, generate := range generators {
		maps.Copy(x.outcomes, s.Try(generate(x)))
	}
	s.Doubts = x.doubts()
}

// Singles learns a scenario for another search, and returns a trial for each of its points, or none unless it passes.
// They take each sort of fault at each sort of place in turn, the likeliest first, so that any few are a fair sample.
func (o Options) Singles(s *search.Search, source *load.Source) (trials []search.Trial) {
	x := o.explorer(s, source)
	if !x.learn(func(job func(int) runner.Job) []*finished.Run {
		results := s.Repeat(references, x.ground, trial{explorer: x}.Scenario(), job)
		if slices.ContainsFunc(results, func(r *finished.Run) bool { return r.Verdict() != oracle.Pass }) {
			return nil
		}
		return results
	}) {
		return nil
	}
	seen, turn := map[string]int{}, map[string]int{}
	for _, p := range x.points {
		sort := fmt.Sprint(p.Fault, p.inject.Match.Target(), p.inject.Match.Op)
		turn[p.Point] = seen[sort] + p.likelihood
		seen[sort]++
	}
	for _, p := range slices.SortedStableFunc(slices.Values(x.points), func(a, b point) int { return turn[a.Point] - turn[b.Point] }) {
		trials = append(trials, trial{explorer: x, faults: []point{p}})
	}
	return trials
}

// doubts names the calls for which no fault that makes them fail could be decided. The
// other faults, such as delays, pass without ever testing how the controller handles a failure.
func (x *explorer) doubts() (doubts []string) {
	var all []coverage.Outcome
	bySite := map[string][]coverage.Outcome{}
	for _, p := range x.points {
		if p.failsCall {
			site := p.Site + ", after " + p.Phase
			all, bySite[site] = append(all, x.outcomes[p.Point]), append(bySite[site], x.outcomes[p.Point])
		}
	}
	// A point that was left, or that is another shard's, has no outcome.
	if len(all) > 0 && !slices.ContainsFunc(all, coverage.Outcome.Decided) && (x.search.Shard.Count == 0 || slices.Contains(all, coverage.Undecided)) {
		return []string{"no fault that makes a call fail could be decided"}
	}
	for _, site := range slices.Sorted(maps.Keys(bySite)) {
		if o := bySite[site]; slices.Contains(o, coverage.Undecided) && !slices.Contains(o, "") && !slices.ContainsFunc(o, coverage.Outcome.Decided) {
			doubts = append(doubts, "no fault that makes this call fail could be decided: "+site)
		}
	}
	return doubts
}
