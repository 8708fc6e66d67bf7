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

// isMendedByATimer gives a hunt's suspect more time, unless the user has said how long a recovery may take.
func (s *Search) isMendedByATimer(t Trial, seen *finished.Run) bool {
	isDefault := t.Source.Sample.Patience == scenario.Duration(scenario.DefaultPatience)
	if !t.hunted() || !isDefault || seen.History.RealClock != "" || !seen.Failures()[0].NeverCame() {
		return false
	}
	more := scenario.Duration(timeOwed(seen.History))
	return more > 0 && s.run(t.With(t.Story.WaitingLonger(more)), exact).Verdict() == oracle.Pass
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
