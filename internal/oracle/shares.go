package oracle

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/state"
)

// childrenAreShared finds a controller that undoes what another writer rightly did to a child, or that cannot live with it.
func childrenAreShared(t *trace) ruling {
	if w := t.lastWrite(func(w userWrite) bool { return !w.input && len(w.changes()) > 0 }); w != nil {
		return t.undoes(*w)
	}
	if len(t.s.Admission) == 0 {
		return notJudged("no step changes a child, and there is no `admission`")
	}
	trouble := t.end.Trouble()
	if trouble == "" {
		return holds
	}
	if alone := t.stateOf(t.withoutAdmission()); alone != nil && alone.Trouble() != "" {
		return notJudged("it is not healthy without `admission` either: " + alone.Trouble())
	}
	return t.broken(Departure{Violation: Violation{
		Message: "it does not become healthy while an admission webhook adds to its children: " + trouble, Cause: "admission",
		Differences: []state.Difference{{Key: t.end.Label(cmp.Or(t.end.Inputs...)) + " health", Have: trouble, Want: Words("healthy")}},
		Outcome:     neverHealthy(t.end),
	}})
}

func (t *trace) undoes(w userWrite) ruling {
	now, label := t.end.Now(w.after), t.end.Label(w.after)
	if now == nil {
		return notJudged(label + " has gone")
	}
	var departures []Departure
	for _, theirs := range w.changes() {
		later := history.Changes(w.after, now, nil)
		i := slices.IndexFunc(later, func(c history.Change) bool { return c.Path == theirs.Path })
		if i < 0 || !t.end.Touched(now) {
			continue
		}
		d := state.Difference{Key: label + " " + theirs.Path, Have: later[i].To, Want: theirs.To}
		departure := Departure{Excuse: "many controllers keep a child just as they made it", Violation: Violation{
			Message: fmt.Sprintf("the controller sets %s back to %s, after another writer set it to %s", d.Key, history.Show(d.Have), history.Show(d.Want)),
			Cause:   causeOf(d, t.end), Differences: []state.Difference{d}, At: t.h.End, Outcome: fieldOutcome("Controller resets the %s's %s", d),
		}}
		if scaler := t.end.ScalerOf(now); scaler != nil && theirs.Path == "spec.replicas" {
			departure.Excuse, departure.Outcome = "", Outcome{"Controller undoes the autoscaler's work"}
			departure.Message = fmt.Sprintf("the controller sets %s back to %s, though %s chose %s", d.Key, history.Show(d.Have), t.end.Label(scaler), history.Show(d.Want))
		}
		departures = append(departures, departure)
	}
	return t.broken(departures...)
}

func (e *Evidence) withoutAdmission() *history.History {
	return e.variant("without admission", 0, func(s *scenario.Scenario) { s.Admission = nil })
}
