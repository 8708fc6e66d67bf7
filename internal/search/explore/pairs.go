package explore

import (
	"iter"
	"math/rand/v2"
	"slices"

	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/search"
)

// pairs are two faults at once, in an order that the seed decides. They are too many to try without a budget.
func pairs(x *explorer) iter.Seq[search.Trial] {
	// A fault that breaks things alone, or never fires, adds nothing to a pair.
	points := slices.DeleteFunc(slices.Clone(x.points), func(p point) bool {
		outcome, tried := x.outcomes[p.Point]
		return x.search.Until.IsZero() || (tried && outcome != coverage.Passed)
	})
	return func(yield func(search.Trial) bool) {
		n := len(points)
		for _, i := range rand.New(rand.NewPCG(x.Seed, 0)).Perm(n * n) {
			a, b := points[i/n], points[i%n]
			if a.Point < b.Point && compatible(a, b) && compatible(b, a) && !yield(trial{explorer: x, faults: []point{a, b}}) {
				return
			}
		}
	}
}

// compatible reports whether b can still strike with a in the script.
func compatible(a, b point) bool {
	if a.hurry && (b.hurry || b.phase == a.phase+1 || b.restartAfter == a.phase+1) {
		return false // the steps that b belongs to have moved
	}
	return a.phase != b.phase || a.inject.Do == "" || a.inject.Match.String() != b.inject.Match.String()
}
