package hunt

import (
	"k8s.io/utils/lru"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/search"
)

// keptFreshRuns bounds the memory, however many subjects there are. A run that is needed after that is made again.
const keptFreshRuns = 200

// freshRuns are those of one release that only create objects. They are safe for concurrent use.
type freshRuns struct{ kept *lru.Cache }

type freshKey struct {
	of     *subject
	inputs string
}

func newFreshRuns() freshRuns { return freshRuns{lru.New(keptFreshRuns)} }

func (f freshRuns) add(of *subject, t search.Trial, h *history.History) {
	f.kept.Add(freshKey{of, inputsOf(t.Story.Scenario(), t.Source.Sample.Kinds)}, h)
}

// recalling finds the run for some objects: the plain one of a trial's sample, or one that has been kept.
func (f freshRuns) recalling(of *subject, t search.Trial, plain *history.History) func(scenario.Scenario) *history.History {
	catalog := t.Source.Sample.Kinds
	asWritten := inputsOf(t.Story.Scenario(), catalog)
	return func(fresh scenario.Scenario) *history.History {
		inputs := inputsOf(fresh, catalog)
		if inputs == asWritten {
			return plain
		}
		known, _ := f.kept.Get(freshKey{of, inputs})
		h, _ := known.(*history.History)
		return h
	}
}
