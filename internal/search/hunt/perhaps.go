package hunt

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

var protecting = regexp.MustCompile(`(?i)protect|prevent|delet|retain|terminat`)

// perhaps says why a run's violations are no finding, or is "".
func (s story) perhaps(r *finished.Run) string {
	d := s.write(s)
	only := func(names ...string) bool {
		return !slices.ContainsFunc(r.Violations, func(v oracle.Violation) bool { return !slices.Contains(names, v.Invariant) })
	}
	guess := slices.IndexFunc(s.edits, func(e edit) bool { return e.guess })
	heldOn := only(string(scenario.DeletionCompletes), oracle.Assertion)
	switch {
	case d.perhaps != "" && only(d.invariants[0].Name):
		return d.perhaps
	case guess >= 0 && !only(comparing...):
		return fmt.Sprintf("%s is a guess, which may make no sense for the field", s.edits[guess])
	case len(s.edits) > 0 && only(string(scenario.NoStuckWrite)):
		return "the input may be at fault, and the controller has no status in which to say so"
	case heldOn && slices.ContainsFunc(s.edits, func(e edit) bool { return protecting.MatchString(e.path.String()) }):
		return "the input may ask for that"
	case heldOn && (d.hindersDeletion || len(s.edits) > 0) && oracle.SceneOf(r.History).Obstacle() != "":
		return oracle.SceneOf(r.History).Obstacle()
	}
	return cmp.Or(realClock(r), s.tooLate(r))
}

// tooLate makes a note of a run in which the fake node finished a pod that the controller had yet to call.
func (h *hunt) tooLate(r *finished.Run) string {
	var brief [][]string
	h.change(func() { brief = h.briefPods })
	crashed := slices.ContainsFunc(r.Violations, func(v oracle.Violation) bool { return v.Invariant == string(scenario.NoCrash) })
	if len(brief) == 0 || crashed || !slices.ContainsFunc(brief, oracle.SceneOf(r.History).CameTooLate) {
		return ""
	}
	return "a Job's pod finished on the fake node before the controller had called it, and a real one may wait for that"
}

// comparing are the checks that hold for any input that the controller takes, whatever it means.
var comparing = []string{
	string(scenario.FollowsSpec), string(scenario.RestoresChildren), string(scenario.StartsAfresh), string(scenario.Deterministic),
	string(scenario.RestartChangesNothing), string(scenario.NeighboursApart),
}

// realClock makes a note of a run whose only fault is that something did not come, in a time that could not be skipped.
func realClock(r *finished.Run) string {
	if r.History.RealClock == "" || slices.ContainsFunc(r.Violations, func(v oracle.Violation) bool {
		waited := v.Invariant == string(scenario.DeletionCompletes) || v.Invariant == oracle.Assertion || v.Invariant == oracle.State
		return !waited
	}) {
		return ""
	}
	return oracle.RealClock
}
