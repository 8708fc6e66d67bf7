package search

import (
	"slices"
	"strings"
	"sync"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/search/story"
)

// A failure is blamed on the change once it has come so often in as many runs as the base has had without it.
// If both fail at the same rate, whatever that is, chance does so less than once in a hundred times.
const failuresToBlame, mostPairs = 8, 48

// Across returns the trial on the other release. That of an upgrade puts the base in again, as a mere restart would.
func (s *Search) Across(t Trial) Trial {
	if t.upgrades() {
		t.Story = t.Story.Rewritten(func(step scenario.Step) scenario.Step {
			if step.Switches() {
				return scenario.Step{Rollback: &scenario.Rollback{}}
			}
			return step
		})
		return t
	}
	t.Side, t.Other = t.Other, t.Side
	if t.Story.Base.StartsOn == nil {
		t.Story.Base.StartsOn = s.Base
	} else {
		t.Story.Base.StartsOn = nil
	}
	return t
}

func (t Trial) upgrades() bool {
	return t.Story.Base.StartsOn != nil && new(t.Story.Scenario()).Switches()
}

// Beside begins a run of a story on the base, and returns what waits for it. That gives nil in a search
// with no base, and for a story that has a fault or an upgrade: those are run there only if they fail.
func (s *Search) Beside(t Trial) func() *finished.Run {
	if s.Base == nil || t.Story.Base.StartsOn != nil || len(t.Story.Names(story.Fault)) > 0 {
		return func() *finished.Run { return nil }
	}
	run := sync.OnceValue(func() *finished.Run {
		_, r := s.runLinked(s.Across(t))
		return r
	})
	go run()
	return run
}

// pairFailure gives a run that did not pass its OnBase, if it has none.
func (s *Search) pairFailure(t Trial, r *finished.Run) {
	if outcome := outcomeOf(r); s.Base != nil && r.OnBase == nil && (outcome == coverage.Suspect || outcome == coverage.Noted) {
		r.OnBase = s.run(s.Across(t.asFile(r)), quick)
	}
}

// A suspicion is a failed trial, with the release that it seems to come from.
type suspicion struct {
	Trial
	run    *finished.Run
	origin coverage.Origin
}

// suspicionsIn sorts out what a paired run shows. One story may show an old bug, and a new one behind it.
func (s *Search) suspicionsIn(t Trial, r *finished.Run) []suspicion {
	base, outcome := r.OnBase, outcomeOf(r)
	switch {
	case outcome != coverage.Suspect && outcome != coverage.Noted:
		if base != nil && outcome == coverage.Passed && outcomeOf(base) == coverage.Suspect {
			return []suspicion{{s.Across(t), base, coverage.Fixed}}
		}
		return nil
	case base == nil:
		return []suspicion{{t, r, ""}}
	case !s.shares(t, r, base):
		return []suspicion{{t, r, coverage.New}}
	}
	var all []suspicion
	if outcome == coverage.Suspect && !t.upgrades() {
		all = append(all, suspicion{t, r, coverage.Old})
	}
	isNew := func(symptom string) bool { return !base.ShowsInAnyRelease(symptom) }
	if outcome == coverage.Suspect && !r.Failures()[0].IsCrash() && slices.ContainsFunc(r.AllSymptoms(), isNew) {
		t.Excused = base.AllSymptoms()
		if rest := s.run(t, quick); outcomeOf(rest) == coverage.Suspect {
			all = append(all, suspicion{t, rest, coverage.New})
		}
	}
	return all
}

// shares reports whether a run on the other release went wrong as one on this did.
func (s *Search) shares(t Trial, own, other *finished.Run) bool {
	return other.Err == nil && other.ShowsInAnyRelease(own.Symptoms()[0]) && s.holdsWithoutFaults(t)
}

// holdsWithoutFaults is false if the other release never comes to the state that a story's faults are judged by.
func (s *Search) holdsWithoutFaults(t Trial) bool {
	return s.control(s.Across(t), quick).Verdict() != oracle.Violated
}

// attribute runs a finding's file on both releases until it is clear which has the bug. Only what the change brings stays a finding.
func (s *Search) attribute(f *Finding, seems coverage.Origin) *Finding {
	t, other, enough := f.trial, s.Across(f.trial), failuresToBlame
	if f.Origin = coverage.New; seems == coverage.Fixed {
		f.Origin, enough = coverage.Fixed, replays
	}
	failures, runs, others := f.Reproduced, f.Replays, 0
	for {
		// One run is mostly enough for what both seem to have.
		batch := runs - others
		if seems == coverage.Old && others == 0 {
			batch = 1
		}
		across := repeat(batch, func() *finished.Run { return s.run(other, exact) })
		if slices.ContainsFunc(across, func(r *finished.Run) bool { return s.shares(t, f.Result, r) }) {
			if seems == coverage.Fixed || t.upgrades() {
				return nil // it comes and goes, or a restart does the same
			}
			f.Origin = coverage.Old
			return s.asNote(f, "the base has it too")
		}
		if slices.ContainsFunc(across, func(r *finished.Run) bool { return r.Err != nil && !r.BadFile() }) {
			f.Origin, f.Reproduced, f.Replays = seems, 0, 0
			return f
		}
		if why := whyNoWitness(other, across); why != "" {
			return s.asNote(f, "it cannot be told whether the base has it too: "+why)
		}
		switch others += batch; {
		case others < runs:
		case failures >= enough && seems == coverage.Fixed:
			return s.asNote(f, "only the base has it")
		case failures >= enough:
			f.isBlamed = true
			return f
		case runs >= mostPairs:
			return s.asNote(f, "it is too rare to tell whether the base has it too")
		default:
			more := failuresToBlame - replays
			again, _ := alike(repeat(more, func() *finished.Run { return s.run(t, exact) }), f.Result)
			failures, runs = failures+len(again), runs+more
		}
	}
}

// whyNoWitness says why some runs on the other release, which did not show a failure, may have had no chance to.
// One that has no such field, child or request is a good witness: the change has brought those.
func whyNoWitness(t Trial, runs []*finished.Run) string {
	for _, r := range runs {
		switch {
		case t.Unfit != "":
			return t.Unfit
		case r.History == nil || r.BadFile():
		case r.Verdict() == oracle.Violated && r.History.Ending != history.Quiet:
			return "the story ends early there, as it breaks " + r.Failures()[0].Invariant
		case outcomeOf(r) == coverage.Unfired && writesWhereStruck(r):
			return "the fault does not strike there"
		}
	}
	return ""
}

// writesWhereStruck reports whether the controller wrote to a resource that a fault of the run is for.
func writesWhereStruck(r *finished.Run) bool {
	for request := range r.History.Requests(history.Controller) {
		if request.IsWrite() && request.Resource != "" && slices.ContainsFunc(r.Scenario.Steps, func(step scenario.Step) bool {
			return step.Inject != nil && strings.HasPrefix(step.Inject.Match.Resource, request.Resource)
		}) {
			return true
		}
	}
	return false
}
