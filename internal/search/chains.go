package search

import (
	"sync/atomic"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/search/story"
)

// Chains are given up once they have misled more than this often, and in more than one trial of so many.
const misleadings = 5

// trust counts the trials that took up an earlier run, and those of them that a clean start did not bear out.
type trust struct{ resumed, misled atomic.Int64 }

func (t *trust) isLost() bool {
	return t.misled.Load() > misleadings && t.misled.Load()*misleadings > t.resumed.Load()
}

// runLinked makes a quick run of a hunt's trial, as a link in a chain. What looks wrong there is tried from a
// clean start: alone, and then with the moves that came before it. It returns the trial that the run is of.
func (s *Search) runLinked(t Trial) (Trial, *finished.Run) {
	if !t.Chained || s.trust.isLost() {
		return t, s.run(t, quick)
	}
	r := s.run(t, linked)
	if r.Resumed {
		s.trust.resumed.Add(1)
	}
	if s.trying.Err() != nil || !s.needsCleanStart(t, r) {
		return t, r
	}
	isSuspect := outcomeOf(r) == coverage.Suspect
	if isSuspect {
		defer s.effort.check()()
	}
	clean := s.run(t, quick)
	switch {
	case clean.Err != nil && isSuspect:
		return t, r
	case outcomeOf(clean) == coverage.Suspect || outcomeOf(clean) == outcomeOf(r) && hasActed(clean) == hasActed(r):
		return t, clean
	case isSuspect && r.Resumed:
		if whole, again := s.runChain(t, r); again != nil {
			return whole, again
		}
	}
	if isSuspect && r.Failures()[0].IsCrash() {
		return t, r
	}
	s.trust.misled.Add(1)
	return t, clean
}

func (s *Search) needsCleanStart(t Trial, r *finished.Run) bool {
	switch outcomeOf(r) {
	case coverage.Suspect, coverage.Noted:
		return !s.hasSeen(r)
	case coverage.Unfired:
		return r.Resumed && len(t.Story.Names(story.Fault)) > 0 // it did fire in the runs that it was learned from
	case coverage.Passed:
		return r.Resumed && !hasActed(r) // the controller may have stopped working
	}
	return r.Resumed && r.Err != nil
}

func hasActed(r *finished.Run) bool {
	return r.History != nil && r.History.HasActed()
}

// runChain takes all the steps that led to a suspect, from a clean start. It returns no run unless that fails too.
func (s *Search) runChain(t Trial, suspect *finished.Run) (Trial, *finished.Run) {
	value := t.Story.Scenario()
	if len(suspect.Taken) <= len(value.Steps) {
		return t, nil
	}
	value.Steps = suspect.Taken
	source, err := s.derive(t.Source, value, false)
	if err != nil {
		return t, nil // two of its faults have one name
	}
	whole := t.With(story.Retold(source, len(t.Story.Names(story.Given))))
	whole.Baselines = nil
	if r := s.run(whole, quick); outcomeOf(r) == coverage.Suspect {
		return whole, r
	}
	return t, nil
}
