// Package explore generates trials for a search: faults in a scenario that passes.
package explore

import (
	"iter"
	"maps"
	"slices"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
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
	// baselines have what the references agree on, by the index of each settle.
	baselines map[int]*oracle.Baseline
	points    []point
	// outcomes are those of the generators before.
	outcomes map[string]coverage.Outcome
}

// Explore learns the search's scenario, and gives it the trials of every generator.
func (o Options) Explore(s *search.Search) {
	x := &explorer{Options: o, script: newScript(s.Source), search: s, outcomes: map[string]coverage.Outcome{}}
	if !x.learn() {
		return
	}
	for _, generate := range generators {
		maps.Copy(x.outcomes, s.Try(generate(x)))
	}
	s.Doubts = x.doubts()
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
