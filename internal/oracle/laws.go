package oracle

import (
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// A law holds for a sound controller whatever it is for. It judges a run as one of its checks.
type law func(*trace) ruling

// laws has the one that each check is a case of, in the order in which they are reported.
var laws = []struct {
	check scenario.Check
	law   law
}{
	{scenario.SurvivesUpgrade, itSurvivesTheUpgrade},
	{scenario.BecomesHealthy, itBecomesHealthy},
	{scenario.Deterministic, restIsRest},
	{scenario.RestartChangesNothing, restIsRest},
	{scenario.IdleChangesNothing, restIsRest},
	{scenario.NeighboursApart, noNeedlessHarm},
	{scenario.SparesTheHealthy, theHealthyAreSpared},
	{scenario.SharesChildren, childrenAreShared},
	{scenario.RestoresChildren, sameInputsSameState},
	{scenario.TellsTheUser, theUserIsTold},
	{scenario.FollowsSpec, sameInputsSameState},
	{scenario.OrderFree, sameInputsSameState},
	{scenario.StartsAfresh, sameInputsSameState},
	{scenario.LeavesNothing, nothingIsLeft},
	{scenario.PodsAreCurrent, thePodsAreCurrent},
	{scenario.StatusIsTrue, theStatusIsTrue},
	{scenario.UsesItsFields, everyFieldCounts},
	{scenario.ServesAll, allAreServed},
	{scenario.Scales, restScales},
}

// A ruling is a law's answer. It holds if neither field is set.
type ruling struct {
	// departure is how it is broken, and notJudged why it had nothing to compare.
	departure *Departure
	notJudged string
}

var holds ruling

// isCertain reports whether it is broken, with no excuse.
func (r ruling) isCertain() bool { return r.departure != nil && r.departure.Excuse == "" }

func notJudged(why string) ruling { return ruling{notJudged: why} }

// broken takes the first departure that is certain, or else the first. With none, the law holds.
func (t *trace) broken(departures ...Departure) ruling {
	if len(departures) == 0 {
		return holds
	}
	for i := range departures {
		departures[i].Invariant = string(t.check)
		departures[i] = t.weighListed(departures[i], t.s)
	}
	certain := slices.IndexFunc(departures, func(d Departure) bool { return d.Excuse == "" })
	return ruling{departure: &departures[max(0, certain)]}
}

// unless gives a certain departure the first reason why it may be meant. Later reasons are not asked for, as they may take a run.
func (r ruling) unless(reasons ...func() string) ruling {
	for _, reason := range reasons {
		if r.isCertain() {
			r.departure.Excuse = reason()
		}
	}
	return r
}

// when returns a reason if it applies.
func when(applies bool, reason string) string {
	if applies {
		return reason
	}
	return ""
}

// rulings yields those of the scenario's checks.
func (j *judge) rulings() iter.Seq2[scenario.Check, ruling] {
	return func(yield func(scenario.Check, ruling) bool) {
		trace := sync.OnceValue(func() *trace { return newTrace(j.h, j.s, j.evidence) })
		for _, row := range laws {
			if !slices.Contains(j.s.Checks, row.check) {
				continue
			}
			trace().check = row.check
			if !yield(row.check, row.law(trace())) {
				return
			}
		}
	}
}

func (j *judge) checks() {
	for check, r := range j.rulings() {
		if r.notJudged != "" {
			j.doubtAbout(string(check), "%s checked nothing: %s", check, r.notJudged)
		}
		if r.departure != nil {
			j.depart(*r.departure)
		}
	}
}

// unmetChecks lists the reactions that have yet to come. Those that may be meant are waited for too, as the reason may pass.
func (j *judge) unmetChecks() {
	for check, r := range j.rulings() {
		if d := r.departure; d != nil && d.At == 0 {
			j.violatef(string(check), 0, "%s", d.Message)
		}
	}
}

// depart keeps a violation or, if it may be meant, a note.
func (j *judge) depart(d Departure) {
	if d.Excuse == "" {
		j.Violations = append(j.Violations, d.Violation)
		return
	}
	j.Oddities = append(j.Oddities, d)
	j.Notes = append(j.Notes, fmt.Sprintf("%s: %s; but %s", d.Invariant, d.Message, d.Excuse))
}
