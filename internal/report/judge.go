package report

import (
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/redact"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// Judge adds what the invariants of s find in a saved run to what was found when it
// was made. An invariant replaces an earlier one of the same name.
func (r *Run) Judge(s *scenario.Scenario) error {
	judgement, err := oracle.Judge(r.History, s)
	if err != nil {
		return err
	}
	isNew := func(name string) bool {
		return slices.ContainsFunc(s.Invariants, func(i scenario.Invariant) bool { return i.Name == name })
	}
	// A doubt about an invariant begins with its name.
	aboutNew := func(doubt string) bool {
		return slices.ContainsFunc(s.Invariants, func(i scenario.Invariant) bool {
			return strings.HasPrefix(doubt, i.Name+" ") || strings.HasPrefix(doubt, i.Name+":")
		})
	}
	// The built-ins were judged then, by settings that were not saved.
	found := slices.DeleteFunc(judgement.Violations, func(v oracle.Violation) bool { return !isNew(v.Invariant) })
	kept := slices.DeleteFunc(slices.Clone(r.Violations), func(v Violation) bool { return isNew(v.Invariant) })
	r.Violations = append(append([]Violation{}, violations(found, s, redact.In(nil, nil))...), kept...)

	doubts := slices.DeleteFunc(slices.Concat(r.Reasons, r.Doubts), aboutNew)
	doubts = append(doubts, slices.DeleteFunc(judgement.Doubts, func(doubt string) bool { return !aboutNew(doubt) })...)
	for _, i := range s.Invariants {
		if r.History.Ending == history.CutShort && (i.Eventually != nil || i.FollowedBy != nil) {
			doubts = append(doubts, i.Name+" was not judged, as the run was cut short")
		}
	}
	switch r.Reasons, r.Doubts = nil, nil; {
	case len(r.Violations) > 0:
		r.Verdict, r.Doubts = runner.Violation, doubts
	case len(doubts) > 0:
		r.Verdict, r.Reasons = runner.Inconclusive, doubts
	default:
		r.Verdict = runner.Pass
	}
	if len(found) > 0 {
		r.Replay = "" // the scenario does not have these invariants
	}
	r.Retell()
	return nil
}
