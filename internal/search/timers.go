package search

import (
	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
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

// isMendedByATimer gives a hunt's suspect the time that it is owed.
func (s *Search) isMendedByATimer(t Trial, seen *finished.Run) bool {
	if !t.hunted() || !seen.Failures()[0].NeverCame() {
		return false
	}
	more := oracle.TimeOwed(t.Source.Sample, seen.History)
	return more > 0 && s.run(t.With(t.Story.WaitingLonger(more)), exact).Verdict() == oracle.Pass
}
