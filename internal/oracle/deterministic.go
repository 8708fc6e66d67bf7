package oracle

import (
	"errors"
	"fmt"
	"slices"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// againAndAgain is how many rewrites of one field are not just the last steps of some work.
const againAndAgain = 2

// deterministic finds a field that the controller keeps rewriting while the user's objects stay as they are.
func deterministic(p *plot) (departures []Departure, err error) {
	rest := slices.IndexFunc(p.s.Steps[:len(p.starts)], func(s scenario.Step) bool { return s.Settle != nil || s.Advance > 0 })
	if last, ok := p.lastWrite(func(w userWrite) bool { return w.own }); ok {
		for rest = last.step + 1; rest < len(p.starts) && !p.settledAt(rest); {
			rest++
		}
	}
	if rest < 0 || rest >= len(p.starts) {
		return nil, errors.New("no step follows the wait after the user's last write, to make the controller look again")
	}
	end := p.undisturbedUntil(rest - 1)
	rewrites := p.rewrites(rest, end)
	for i, r := range rewrites {
		same := filter(rewrites, func(other rewrite) bool { return other.Key == r.Key })
		if len(same) < againAndAgain || slices.IndexFunc(rewrites, func(other rewrite) bool { return other.Key == r.Key }) != i {
			continue
		}
		d := r.departure(fmt.Sprintf("the controller rewrites the same field %d times with the same input; first it %s", len(same), r.did))
		_, counts := r.Have.(int64)
		departures = append(departures, d.perhaps(p.explanation(rest, end), when(counts, "it may be going a step at a time")))
	}
	return departures, nil
}
