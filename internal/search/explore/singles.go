package explore

import (
	"iter"
	"slices"

	"github.com/unsettle-k8s/unsettle/internal/search"
)

// singles are one fault at each point, likeliest first.
func singles(x *explorer) iter.Seq[search.Trial] {
	return func(yield func(search.Trial) bool) {
		for _, p := range slices.SortedStableFunc(slices.Values(x.points), func(a, b point) int { return a.likelihood - b.likelihood }) {
			if !yield(trial{explorer: x, faults: []point{p}}) {
				return
			}
		}
	}
}
