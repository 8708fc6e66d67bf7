package report

import (
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/redact"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// Judge adds what the invariants of s find in a saved run to what was found when it
// was made. An invariant replaces an earlier one of the same name.
func (r *Run) Judge(s *scenario.Scenario) error {
	judgement, err := oracle.Rejudge(r.History, s)
	if err != nil {
		return err
	}
	if len(judgement.Violations) > 0 {
		r.Replay = "" // the scenario does not have these invariants
	}
	// Saved descriptions stay with their violations.
	known := &scenario.Scenario{Invariants: slices.Clone(s.Invariants)}
	isNew := func(name string) bool {
		return slices.ContainsFunc(s.Invariants, func(i scenario.Invariant) bool { return i.Name == name })
	}
	for _, v := range r.Violations {
		if !isNew(v.Invariant) {
			judgement.Violations = append(judgement.Violations, oracle.Violation{Invariant: v.Invariant, Message: v.Message, At: v.At})
			known.Invariants = append(known.Invariants, scenario.Invariant{Name: v.Invariant, Description: v.Description})
		}
	}
	var kept []oracle.Doubt
	for _, doubt := range slices.Concat(r.Reasons, r.Doubts) {
		if about := r.about(doubt, s); !isNew(about) {
			kept = append(kept, oracle.Doubt{Invariant: about, Message: doubt})
		}
	}
	judgement.Doubts = append(kept, judgement.Doubts...)
	r.setJudgement(judgement, known, redact.In(s, nil).Unnumbered())
	r.Notes = append(slices.DeleteFunc(r.Notes, func(note string) bool { return slices.Contains(judgement.Notes, note) }), judgement.Notes...)
	r.Retell()
	return nil
}

// about names the invariant that a saved doubt is about. Earlier releases saved that only as its first words.
func (r *Run) about(doubt string, s *scenario.Scenario) string {
	for _, i := range s.Invariants {
		if r.About == nil && (strings.HasPrefix(doubt, i.Name+" checked nothing") || strings.HasPrefix(doubt, i.Name+": the cluster has no")) {
			return i.Name
		}
	}
	return r.About[doubt]
}
