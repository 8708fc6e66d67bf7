package search

import (
	"cmp"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/search/story"
)

const (
	replays = 3
	// A crash that does not come every time gets more replays, for its rate, and more tries of each shorter story.
	moreReplays, crashTries = 9, 3
)

// confirm shrinks a suspect, and replays it as `unsettle run` would. seen is the run that raised it.
// It returns no finding if the suspect is dismissed, and one with no replays if the runs gave no answer.
func (s *Search) confirm(t Trial, seen *finished.Run, seems coverage.Origin) (*Finding, coverage.Outcome) {
	f, outcome := s.reproduce(t, seen, seems)
	if f == nil || seems == "" {
		return f, outcome
	}
	if f.Origin = seems; f.Perhaps == "" && (f.isSure() || seems == coverage.New && f.Reproduced > 0) {
		f = s.attribute(f, seems)
	}
	return f, outcome
}

func (s *Search) reproduce(t Trial, seen *finished.Run, seems coverage.Origin) (*Finding, coverage.Outcome) {
	if s.wantsAPassingState(t, seen) {
		return nil, coverage.Undecided
	}
	small, shrunk := s.shrink(t, seen, seems)
	var perhaps string
	if len(seen.Violations) == 0 {
		perhaps = shrunk.Oddity().Excuse
	} else if seems == "" && s.isMendedByATimer(small, shrunk) {
		perhaps = oracle.MendedByATimer
	}
	if perhaps != "" {
		note := s.finding(small, shrunk, perhaps)
		note.Reproduced, note.Replays = 1, 1
		return note, coverage.Noted
	}
	f, outcome := s.replay(small, shrunk)
	if shrunk == seen || f != nil && f.isSure() {
		return f, outcome
	}
	if whole, outcome := s.replay(t, seen); f == nil || whole != nil && whole.Reproduced > f.Reproduced {
		return whole, outcome
	}
	return f, outcome
}

// shrink returns the smallest story that shows the first symptom of a run, and a run of that. A new bug is not shrunk into an old one that looks like it.
func (s *Search) shrink(t Trial, seen *finished.Run, seems coverage.Origin) (Trial, *finished.Run) {
	first, symptom, last := seen.Failures()[0], seen.Symptoms()[0], seen
	// What never comes may be missing only because a sample was taken out. A check, or a control, would tell.
	needsSamples := first.At == 0 && scenario.Check(first.Invariant).Rule() == "" || first.Invariant == oracle.Assertion
	tries := 1
	if first.IsCrash() {
		tries = crashTries
	}
	if len(seen.Violations) == 0 && len(t.Story.Names(story.Disturbance, story.Fault)) <= 1 {
		return t, seen // a note on one move says enough
	}
	small := story.Shrink(t.Story, func(candidate story.Story) bool {
		isControl := len(candidate.Names(story.Fault)) == 0 && len(t.Story.Names(story.Fault)) > 0
		if needsSamples && !candidate.HasSamples() || isControl && !first.IsCrash() || t.With(candidate).upgrades() != t.upgrades() {
			return false
		}
		for range tries {
			r := s.run(t.With(candidate), quick)
			if outcomeOf(r) == outcomeOf(seen) && r.Symptoms()[0] == symptom && (first.IsCrash() || s.control(t.With(candidate), quick).Verdict() == oracle.Pass) {
				if seems == coverage.New && s.shares(t.With(candidate), r, s.run(s.Across(t.With(candidate)), quick)) {
					return false
				}
				last = r
				return true
			}
		}
		return false
	})
	return t.With(small), last
}

// control runs a story without its faults, unless that has been done. One that passed in a short time needs no longer run.
func (s *Search) control(t Trial, how mode) *finished.Run {
	faults := t.Story.Names(story.Fault)
	t.Story = t.Story.Without(faults...)
	source, err := s.derive(t.Source, t.Story.Scenario(), false)
	if len(faults) == 0 || err != nil {
		return &finished.Run{Err: err}
	}
	if r, done := s.controls.Load(string(source.Text())); done {
		return r.(*finished.Run)
	}
	r := s.run(t, how)
	if r.Verdict() == oracle.Pass {
		s.controls.Store(string(source.Text()), r)
	}
	return r
}

// replay runs the very scenario that would be handed over. A failure proves nothing unless its control passes.
func (s *Search) replay(t Trial, seen *finished.Run) (*Finding, coverage.Outcome) {
	once := func() *finished.Run { return s.runAs(t, named(t, seen), shown, nil) }
	runs := repeat(replays, once)
	if seen.Failures()[0].IsCrash() {
		return s.crash(t, seen, runs, once), coverage.Suspect
	}
	failures, made := alike(runs, cmp.Or(having(runs, oracle.Violated)...))
	control := &finished.Run{}
	if len(failures) > 0 {
		control = s.control(t, exact)
	}
	switch {
	case len(having(runs, oracle.Pass)) > 0 && len(failures) == 0:
		return nil, coverage.Passed
	case len(failures) == 0 && runs[0].BadFile(), control.Verdict() == oracle.Violated:
		return nil, coverage.Undecided
	case len(failures) == 0 || control.Verdict() != oracle.Pass:
		return s.finding(t, seen, ""), coverage.Suspect
	}
	f := s.finding(t, failures[0], "")
	f.count(failures, made)
	if control.Source != nil {
		f.Reference = control
	}
	return f, coverage.Suspect
}

// crash is a finding however seldom it comes. If no replay shows it, the run that did counts as one.
func (s *Search) crash(t Trial, seen *finished.Run, runs []*finished.Run, once func() *finished.Run) *Finding {
	if failures, made := alike(runs, seen); len(failures) < made {
		runs = append(runs, repeat(moreReplays, once)...)
	}
	failures, made := alike(runs, seen)
	if len(failures) == 0 {
		failures, made = alike(append(runs, seen), seen)
	}
	f := s.finding(t, failures[0], "")
	f.count(failures, made)
	return f
}

// alike returns the runs that failed as another did, and counts those that were judged.
func alike(runs []*finished.Run, like *finished.Run) (failures []*finished.Run, made int) {
	for _, r := range having(runs, oracle.Violated) {
		if r.Failures()[0].Invariant == like.Failures()[0].Invariant || r.Symptoms().SameCause(like.Symptoms()) {
			failures = append(failures, r)
		}
	}
	return failures, len(runs) - len(having(runs, oracle.Error))
}
