package search

import (
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

// ByNovelty runs each scenario once, and orders them so that each makes the controller do the most that none before it has.
// The last repeats of them make it do nothing new. One that could not be run before ctx ended counts as new.
func ByNovelty(ctx context.Context, run func(context.Context, runner.Job) *finished.Run, sources []*load.Source) (ordered []*load.Source, repeats int) {
	signatures := make([]sets.Set[string], len(sources))
	var group sync.WaitGroup
	for i, source := range sources {
		group.Go(func() {
			if r := run(ctx, runner.Job{Source: source}); r.Err == nil && len(r.Violations) == 0 {
				signatures[i] = Signature(r.History)
			} else {
				signatures[i] = sets.New(source.File() + source.Sample.Name)
			}
		})
	}
	group.Wait()
	sources = slices.Clone(sources)
	for len(sources) > 0 {
		best := 0
		for i, signature := range signatures {
			if signature.Len() > signatures[best].Len() {
				best = i
			}
		}
		taken := signatures[best]
		if ordered = append(ordered, sources[best]); taken.Len() == 0 {
			repeats++
		}
		sources, signatures = slices.Delete(sources, best, best+1), slices.Delete(signatures, best, best+1)
		for i := range signatures {
			signatures[i] = signatures[i].Difference(taken)
		}
	}
	return ordered, repeats
}
