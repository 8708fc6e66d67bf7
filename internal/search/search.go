// Package search is the loop that finds bugs: it tries stories, confirms and shrinks what
// fails, and hands back one small scenario for each cause. Explore and package hunt seed it.
package search

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unsettle-k8s/unsettle/internal/cover"
	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

// maxErrors, in a row, end a search whose environment keeps failing.
const maxErrors = 10

// Options steer one search.
type Options struct {
	// Pool makes runs, Size at a time.
	Pool interface {
		Run(context.Context, runner.Job) *finished.Run
		Size() int
		Waiting() sets.Set[scenario.Mark]
	}
	// StopAtFirst ends the search with its first finding.
	StopAtFirst bool
	// Until, unless it is zero, is when all of the search must be over. Only a suspect that a change seems to bring may take Overtime.
	Until    time.Time
	Overtime time.Duration
	Shard    coverage.Shard
	// Seed orders the stories. Masks are paths not to compare, beside the scenarios' own.
	Seed  uint64
	Masks history.Ignored
	// Base, if set, is the release that each story is compared with. Only what that does not have is a finding.
	Base *scenario.Base
	// FoundFile returns the path for the finding, or the note, of a given name.
	FoundFile func(source *load.Source, name string, note bool) string
	// LogDir returns a new folder for the logs of a run that may be shown.
	LogDir func(*load.Source) string
	// Found is told of each finding and note as it is made. No two calls overlap.
	Found func(*Finding)
}

// A Result is what came of a search.
type Result struct {
	// Findings and Noted have one for each cause. The second are the oddities that may be meant.
	Findings, Noted []*Finding
	// Outcomes has that of every trial that was tried, by its name.
	Outcomes map[string]coverage.Outcome
	// Accepted has the config's entries, with how often each fitted.
	Accepted []coverage.Accepted
	Notes    []string
	// Err is what made the search give up.
	Err  error
	Runs int
	// Passes counts the runs that passed, and Passing has the code that they ran.
	Passes  int
	Passing cover.Blocks
}

// A Search is the loop, as those that seed it see it.
type Search struct {
	Options
	ctx   context.Context
	stop  func()
	began time.Time
	// slots has an item for each trial that is being tried or confirmed.
	slots      chan struct{}
	confirming sync.WaitGroup
	// trying ends before ctx does, to leave the end of a budget for replays.
	trying context.Context
	// closing ends ctx at Until, or in Overtime.
	closing closing
	// effort shares the time between trials and confirming, and trust says whether trials go in chains.
	effort *effort
	trust  trust
	// known has the symptoms of the known failures.
	known coverage.Symptoms
	// controls has the runs of those that passed, by their text.
	controls sync.Map

	mu     sync.Mutex
	result Result
	causes []*cause
	// errors are of runs that the harness or its environment failed; the last inARow came with no other run between.
	errors []error
	inARow int
}

// Run calls seed, which tries stories on some sources, and waits for what they raised to be confirmed.
// When ctx ends or the time is up it returns what it has, with unconfirmed suspects among the findings.
func Run(ctx context.Context, options Options, sources []*load.Source, seed func(*Search)) *Result {
	s := &Search{Options: options, began: time.Now(), slots: make(chan struct{}, options.Pool.Size())}
	s.result.Outcomes = map[string]coverage.Outcome{}
	for _, source := range sources {
		for _, entry := range source.Sample.Config.Accept {
			if accepted := (coverage.Accepted{Cause: entry.Cause, Reason: entry.Reason}); !slices.Contains(s.result.Accepted, accepted) {
				s.result.Accepted = append(s.result.Accepted, accepted)
			}
		}
	}
	s.ctx, s.stop = context.WithCancel(ctx)
	defer s.stop()
	s.closing.stop = s.stop
	trying, stopTrying := context.WithCancel(s.ctx)
	defer stopTrying()
	s.trying, s.effort = trying, newEffort(s.Until, options.Pool.Size(), s.StopAtFirst)
	if budget := time.Until(s.Until); !s.Until.IsZero() {
		defer time.AfterFunc(budget, s.closing.expire).Stop()
		defer time.AfterFunc(budget+s.Overtime, s.stop).Stop()
		reserve := budget / 10
		if s.Base != nil {
			reserve *= 2 // a suspect is replayed on both releases
		}
		defer time.AfterFunc(budget-min(reserve, time.Minute), stopTrying).Stop()
	}
	seed(s)
	s.effort.endTrials()
	s.confirming.Wait()
	s.conclude()
	return &s.result
}

// Work takes a task whenever a worker is free, until there is none or no time. It returns when all are done.
func (s *Search) Work(tasks iter.Seq[func()]) {
	next, stop := iter.Pull(tasks)
	defer stop()
	var working sync.WaitGroup
	defer working.Wait()
	for {
		s.effort.awaitTurn()
		s.slots <- struct{}{}
		task, ok := next()
		if !ok || s.Stopped() {
			<-s.slots
			return
		}
		working.Go(func() {
			defer s.effort.try()()
			task()
			<-s.slots
		})
	}
}

// Try makes a quick run of a trial, and has what fails confirmed. The outcome is Left if the search ended first.
func (s *Search) Try(t Trial) (*finished.Run, coverage.Outcome) {
	name, onBase := t.Name(), s.Beside(t)
	t, r := s.runLinked(t)
	if outcomeOf(r) == coverage.Undecided && r.Err == nil && t.Quick.Deadline > 0 {
		r = s.run(t, exact) // a step may have given up only because of the short deadline
	}
	if paired := onBase(); t.Name() == name { // or else it has become a longer story
		r.OnBase = paired
	}
	s.pairFailure(t, r)
	isCut := func(r *finished.Run) bool { return r != nil && r.Err != nil && !r.BadFile() && s.trying.Err() != nil }
	if isCut(r) || isCut(r.OnBase) {
		return r, coverage.Left
	}
	return r, s.Weigh(t, r)
}

// Weigh notes the outcome of a trial's run, and has it confirmed if it failed.
func (s *Search) Weigh(t Trial, r *finished.Run) coverage.Outcome {
	s.pairFailure(t, r)
	outcome, suspicions := outcomeOf(r), s.suspicionsIn(t, r)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.result.Outcomes[t.Name()] = outcome
	for _, suspicion := range suspicions {
		s.suspect(suspicion)
	}
	return outcome
}

// Done closes when it is too late for another trial.
func (s *Search) Done() <-chan struct{} { return s.trying.Done() }

// Stopped reports whether it is too late for another trial.
func (s *Search) Stopped() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.trying.Err() != nil || s.inARow >= maxErrors
}

// conclude reports what is still open.
func (s *Search) conclude() {
	for _, c := range s.causes {
		s.close(c)
	}
	r := &s.result
	r.Noted = slices.DeleteFunc(r.Noted, func(note *Finding) bool {
		return !note.Origin.InBase() && slices.ContainsFunc(r.Findings, func(f *Finding) bool { return f.Symptoms.SameCause(note.Symptoms) })
	})
	slices.SortStableFunc(r.Findings, func(a, b *Finding) int { return a.Harm.Compare(b.Harm) })
	decided := slices.ContainsFunc(slices.Collect(maps.Values(r.Outcomes)), coverage.Outcome.Decided)
	switch {
	case len(s.errors) == 0:
	case s.inARow >= maxErrors || !decided && len(r.Outcomes) > 0 && len(r.Findings) == 0:
		r.Err = fmt.Errorf("%d runs failed, the last with: %w", len(s.errors), s.errors[len(s.errors)-1])
	default:
		r.Notes = append(r.Notes, fmt.Sprintf("the search went on after %d run(s) in error, the first with: %v", len(s.errors), s.errors[0]))
	}
}

func outcomeOf(r *finished.Run) coverage.Outcome {
	switch verdict := r.Verdict(); {
	case verdict == oracle.Violated:
		return coverage.Suspect
	case len(r.Oddities) > 0 && verdict == oracle.Pass:
		return coverage.Noted
	case verdict == oracle.Pass && oracle.Declined(r.History) != "":
		return coverage.Refused
	case verdict == oracle.Pass:
		return coverage.Passed
	case verdict == oracle.Inconclusive && hasUnfiredFault(r.History):
		return coverage.Unfired
	}
	return coverage.Undecided
}

func hasUnfiredFault(h *history.History) bool {
	states := map[string]history.FaultState{}
	for _, e := range h.Entries {
		if e.Fault != nil && e.Fault.State != history.Ended {
			states[e.Fault.Name] = e.Fault.State
		}
	}
	return slices.Contains(slices.Collect(maps.Values(states)), history.Armed)
}
