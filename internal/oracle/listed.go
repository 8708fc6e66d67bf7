package oracle

import (
	"slices"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// weighListed makes a note of a departure that the config accepts, or that a known failure has too.
func (e *Evidence) weighListed(d Departure, s *scenario.Scenario) Departure {
	symptom := d.symptoms()[0]
	if slices.Contains(e.Known, symptom) {
		d.Listed, d.Excuse = symptom, "that is a known failure"
	}
	for _, entry := range s.Config.Accept {
		if entry.Cause == symptom {
			d.Listed, d.Excuse = symptom, "the config accepts that: "+entry.Reason
		}
	}
	return d
}

// weighListed also puts down to the first failure what was then waited for in vain. Any other is a bug of its own.
func (j review) weighListed() {
	if len(j.Violations) == 0 {
		return
	}
	first := j.evidence.weighListed(Departure{Violation: j.Failures()[0]}, j.s)
	j.reweigh(func(v Violation) Departure {
		if first.Listed != "" && v.remoteness() > max(1, first.remoteness()) {
			return Departure{v, first.Excuse, first.Listed}
		}
		return j.evidence.weighListed(Departure{Violation: v}, j.s)
	})
}
