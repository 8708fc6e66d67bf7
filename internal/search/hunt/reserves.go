package hunt

import (
	"fmt"
	"slices"

	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
	"github.com/unsettle-k8s/unsettle/internal/scenario/scaffold"
)

// reserves has the next few samples of each kind. Where nobody has chosen among them, the plainest may be broken.
func reserves(project *load.Source, samples scaffold.Samples) (sources []*load.Source) {
	counts := map[string]int{}
	for _, candidate := range samples.Candidates {
		isTaken := slices.ContainsFunc(samples.Subjects, func(s scaffold.Subject) bool { return s.Unstructured == candidate.Unstructured })
		if isTaken || counts[candidate.GetKind()] == scaffold.PerKind {
			continue
		}
		// One that does not load is no reserve, and stays left out.
		if source, err := creating(project, candidate.Objects(), candidate.Path); err == nil {
			sources = append(sources, source)
			counts[candidate.GetKind()]++
		}
	}
	return sources
}

// replace plans another sample for one that cannot be hunted, unless its kind is being hunted.
func (h *hunt) replace(unfit *task) {
	kind := unfit.Story.Subject.GetKind()
	h.mu.Lock()
	defer h.mu.Unlock()
	i := slices.IndexFunc(h.reserves, func(t task) bool { return t.Story.Subject.GetKind() == kind })
	if i < 0 || h.kinds.Has(kind) {
		return
	}
	next := h.reserves[i]
	h.reserves = slices.Delete(h.reserves, i, i+1)
	h.books.remark(fmt.Sprintf("%s was tried in place of %s", next.sample.Name, unfit.sample.Name))
	h.planPlain(next)
}
