package search

import (
	"slices"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

const (
	// longestResync covers the periods that operators choose, and not controller-runtime's ten hours, which nobody counts on.
	longestResync = time.Hour
	// A controller that has sent a request so shortly before the end is polling.
	pollsWithin = 2 * time.Minute
)

// wantsAPassingState reports whether the state that a suspect missed does not last with no fault either.
// Nobody vouches that a hunt's own `settle` came after the controller's last timer.
func (s *Search) wantsAPassingState(t Trial, seen *finished.Run) bool {
	if seen.Mismatch == nil || t.Story.Subject.Unstructured == nil || seen.History.RealClock != "" {
		return false
	}
	rested := t.Story.WaitingLonger(oracle.Rest(t.Source.Sample).Advance)
	return s.control(t.With(rested), exact).Verdict() == oracle.Violated
}

// isMendedByATimer gives a hunt's suspect more time, unless the user has said how long a recovery may take.
func (s *Search) isMendedByATimer(t Trial, seen *finished.Run) bool {
	if !t.hunted() || setsItsOwnLimit(t.Source.Sample) || seen.History.RealClock != "" || !seen.Failures()[0].NeverCame() {
		return false
	}
	more := scenario.Duration(timeOwed(seen.History))
	return more > 0 && s.run(t.With(t.Story.WaitingLonger(more)), exact).Verdict() == oracle.Pass
}

func setsItsOwnLimit(s *scenario.Scenario) bool {
	return s.Patience != scenario.Duration(scenario.DefaultPatience) || slices.ContainsFunc(s.Steps, func(step scenario.Step) bool {
		return step.Assert != nil && (step.Assert.Within > 0 || step.Assert.For > 0)
	})
}

// timeOwed is how much longer a controller must have before what never came is held against it.
func timeOwed(h *history.History) time.Duration {
	polls := slices.ContainsFunc(h.Entries, func(e history.Entry) bool {
		r := e.Request
		return r != nil && r.Actor == history.Controller && r.Verb != "watch" && !r.IsElection() && h.End-e.At < pollsWithin
	})
	switch {
	case h.End < scenario.DefaultPatience: // so much happened that the run's real time was up first
		return scenario.DefaultPatience
	case polls: // it has had its chances, and an hour of them takes long
		return 0
	}
	return longestResync
}
