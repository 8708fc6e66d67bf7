package oracle

import (
	"errors"
	"slices"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

// restartTakes covers a start, and the wait for the old process's lease. What comes later is the work of a timer.
const restartTakes = 45 * time.Second

// restartChangesNothing finds a child that the controller rewrites only because it has been started again.
func restartChangesNothing(p *plot) (departures []Departure, err error) {
	err = errors.New("no `controller: restart` comes straight after a `settle` or an `advance`")
	for step := range p.starts {
		if !isRestart(p.s.Steps[step]) || !p.settledAt(step) {
			continue
		}
		err = nil
		end, began := p.undisturbedUntil(step), p.h.Entries[p.start(step)].At
		for _, r := range p.rewrites(step, end) {
			if r.at-began <= restartTakes {
				departures = append(departures, r.departure("the controller "+r.did).perhaps(
					p.explanation(step, end),
					when(p.rewrittenWhileIdle(step, r), "it also does that as time passes"),
				))
			}
		}
	}
	return departures, err
}

// rewrittenWhileIdle reports whether the same field was still changing in the wait just before a step.
func (p *plot) rewrittenWhileIdle(step int, r rewrite) bool {
	first := slices.IndexFunc(p.h.Entries, func(e history.Entry) bool { return e.At >= p.h.Entries[p.start(step-1)].At+time.Minute })
	if first < 0 || first >= p.start(step) {
		return false
	}
	return p.before(step).facts()[r.Key] != SceneOf(upTo(p.h, first)).facts()[r.Key]
}
