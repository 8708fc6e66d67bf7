package oracle

import (
	"errors"
	"fmt"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

// idleChangesNothing finds a child that the controller rewrites only because time passes.
func idleChangesNothing(p *plot) (departures []Departure, err error) {
	err = errors.New("no `advance` comes straight after a `settle` or another `advance`")
	for step := range p.starts {
		if p.s.Steps[step].Advance == 0 || !p.settledAt(step) {
			continue
		}
		err = nil
		rewrites := p.rewrites(step, step+1)
		if len(rewrites) == 0 {
			continue
		}
		explained, asked := p.explanation(step, step+1), p.asksForTime()
		for _, r := range rewrites[:min(len(rewrites), maxDifferences)] {
			message := fmt.Sprintf("the controller %s, %s into the wait", r.did, history.Span(r.at-p.h.Entries[p.start(step)].At))
			departures = append(departures, r.departure(message).perhaps(explained, asked))
		}
	}
	return departures, err
}
