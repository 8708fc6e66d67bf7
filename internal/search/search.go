// Package search is the loop that finds bugs: it tries what generators give it, confirms
// and shrinks what fails, and hands back one small scenario for each cause.
package search

import (
	"context"
	"fmt"
	"hash/crc32"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/redact"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

// A Trial is one scenario to try.
type Trial interface {
	// Name says what it tries, in the same words in every shard.
	Name() string
	Ground() *Ground
	Scenario() scenario.Scenario
	// Try makes a run of the Scenario, and judges it.
	Try(run func(runner.Job) *finished.Run) Attempt
	// Control is the Scenario with nothing disturbed. Unless it passes, a failure proves nothing.
	// It has no steps if the Scenario needs none.
	Control() scenario.Scenario
	// Shrink returns the smallest form of the trial that still fails, by breaking the given invariant.
	Shrink(invariant string, fails func(Trial) bool) Trial
}

// A Ground is what trials are built on.
type Ground struct {
	// Source lends them its config and its variables.
	Source *load.Source
	// Quick shortens the runs for trying and shrinking. Nothing is confirmed with it.
	Quick load.Timing
}

// An Attempt is what came of trying a Trial.
type Attempt struct {
	Result *finished.Run
	// Suspect is the trial that failed, with what it was compared to written into its scenario.
	Suspect Trial
	// Fields are those in which it differed from other runs, the most telling first.
	Fields []string
	// Perhaps, if it is set, is why a failure may be meant. It is then only a note.
	Perhaps string
}

// Options steer one search.
type Options struct {
	// Pool makes runs, Size at a time.
	Pool interface {
		Run(context.Context, runner.Job) *finished.Run
		Size() int
	}
	// Command is the one that found files name.
	Command string
	// Wary makes a note of a failure that does not repeat every time, or that there was no time to confirm.
	Wary bool
	// StopAtFirst ends the search with its first finding.
	StopAtFirst bool
	// Until, unless it is zero, is when all of the search must be over.
	Until time.Time
	Shard coverage.Shard
	// FoundFile returns the path for the finding, or the note, of a given name.
	FoundFile func(source *load.Source, name string, note bool) string
	// LogDir returns a new folder for the logs of a run that may be shown.
	LogDir func(*load.Source) string
	// Progress is told of every run, and Found of each finding as it is made. No two calls overlap.
	Progress func(stage string, counts coverage.Counts, suspects int)
	Found    func(*Finding)
}

// A Result is what came of a search.
type Result struct {
	// Blocked is the reference run that did not pass, if that is no finding.
	Blocked  *finished.Run
	Coverage coverage.Counts
	// Grid places the planned trials of every shard, and Points has the outcomes of this one's.
	Grid   []coverage.Cell
	Points map[string]coverage.Outcome
	// Plan is equal for shards that planned the same trials.
	Plan     string
	Findings []*Finding
	// Noted are the oddities that may be meant, one for each cause.
	Noted []*Finding
	// Outcomes has that of every trial that was tried, by its name.
	Outcomes map[string]coverage.Outcome
	// Masked lists what differs between the reference runs, and so was not compared.
	Masked, Notes []string
	// Doubts are reasons why the search proves too little, and Err is what made it give up.
	Doubts []string
	Err    error
	Runs   int
	// Secrets are those of a reference run and its scenario. Any text above may quote them.
	Secrets *redact.Secrets
}

// A Search is the loop, as generators see it. They may touch its Result only while no trial runs.
type Search struct {
	Options
	Result

	ctx        context.Context
	stop       func()
	began      time.Time
	confirming sync.WaitGroup
	// slots has an item for each trial that is being tried or confirmed.
	slots chan struct{}
	// lastTrial leaves the end of a budget for confirming.
	lastTrial time.Time

	mu    sync.Mutex
	stage string
	// toldWhy is set once a note says why a trial was undecided.
	toldWhy bool
	causes  []*cause
	// controls are those that passed, by their text.
	controls map[string]*finished.Run
	// errors are of runs that the harness or its environment failed; the last inARow came with no other run between.
	errors []error
	inARow int
}

// Run calls generate, which gives trials to Try, and waits for what they raised to be confirmed.
// When ctx ends or the time is up it returns what it has, with unconfirmed suspects among the findings.
func Run(ctx context.Context, options Options, generate func(*Search)) *Result {
	s := &Search{Options: options, ctx: ctx, slots: make(chan struct{}, options.Pool.Size()), stage: "learning", controls: map[string]*finished.Run{}}
	s.Points, s.Outcomes, s.Secrets, s.began = map[string]coverage.Outcome{}, map[string]coverage.Outcome{}, redact.In(&scenario.Scenario{Config: &scenario.Config{}}, nil), time.Now()
	s.ctx, s.stop = context.WithCancel(ctx)
	defer s.stop()
	if !s.Until.IsZero() {
		var cancel func()
		s.ctx, cancel = context.WithDeadline(s.ctx, s.Until)
		defer cancel()
		s.lastTrial = s.Until.Add(-min(time.Until(s.Until)/10, time.Minute))
	}
	s.update(func() {})
	generate(s)
	if len(s.causes) > 0 {
		s.update(func() { s.stage = "confirming" })
	}
	s.confirming.Wait()
	s.conclude()
	return &s.Result
}

// Expect names the trials that coverage counts one by one.
func (s *Search) Expect(grid []coverage.Cell, pruned int) {
	var plan uint32
	for _, cell := range grid {
		if plan += crc32.ChecksumIEEE([]byte(cell.Point)); s.Shard.Has(cell.Point) {
			s.Points[cell.Point] = coverage.Left
		}
	}
	s.update(func() {
		s.stage, s.Grid, s.Plan = "searching", grid, fmt.Sprintf("%08x", plan)
		s.Coverage = coverage.Counts{Found: len(grid) + pruned, Pruned: pruned, Left: len(s.Points), Elsewhere: len(grid) - len(s.Points)}
	})
}

// Try tries this shard's part of a generator's trials while there is time, and returns
// their outcomes by name. What fails is confirmed meanwhile, and afterwards.
func (s *Search) Try(trials iter.Seq[Trial]) map[string]coverage.Outcome {
	next, stop := iter.Pull(trials)
	defer stop()
	outcomes := map[string]coverage.Outcome{}
	s.TryEach(func() (Trial, bool) {
		for {
			if t, ok := next(); !ok || s.Shard.Has(t.Name()) {
				return t, ok
			}
		}
	}, func(t Trial, _ Attempt, outcome coverage.Outcome) { outcomes[t.Name()] = outcome })
	return outcomes
}

// TryEach asks for a trial whenever a worker is free, until there is none or no time. It tells
// tried of each that came to an end, never of two at once, and returns when all have.
func (s *Search) TryEach(next func() (Trial, bool), tried func(Trial, Attempt, coverage.Outcome)) {
	var trying sync.WaitGroup
	defer trying.Wait()
	for {
		s.slots <- struct{}{}
		t, ok := Trial(nil), !s.Stopped()
		if ok {
			t, ok = next()
		}
		if !ok {
			<-s.slots
			return
		}
		trying.Go(func() {
			defer func() { <-s.slots }()
			if a := s.attempt(t); a.Result.Err == nil || s.ctx.Err() == nil {
				s.update(func() { tried(t, a, s.record(t, a)) })
			}
		})
	}
}

// Over reports whether no more runs can be made.
func (s *Search) Over() bool { return s.ctx.Err() != nil }

// Done closes when no more runs can be made.
func (s *Search) Done() <-chan struct{} { return s.ctx.Done() }

func (s *Search) attempt(t Trial) Attempt {
	g := t.Ground()
	try := func(timing load.Timing) Attempt {
		return t.Try(func(job runner.Job) *finished.Run { return s.run(g, t.Scenario(), timing, job, false) })
	}
	a := try(g.Quick)
	if outcomeOf(a.Result) == coverage.Undecided && a.Result.Err == nil && g.Quick.Deadline > 0 {
		return try(load.Timing{}) // a step may have given up only because of the short deadline
	}
	return a
}

// Stopped reports whether it is too late for another trial.
func (s *Search) Stopped() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ctx.Err() != nil || s.inARow >= maxErrors || (!s.lastTrial.IsZero() && time.Now().After(s.lastTrial))
}

func (s *Search) record(t Trial, a Attempt) coverage.Outcome {
	name, outcome, c := t.Name(), outcomeOf(a.Result), &s.Coverage
	if outcome == coverage.Suspect && a.Perhaps != "" {
		outcome = coverage.Noted
	}
	switch outcome {
	case coverage.Suspect:
		s.suspect(name, a)
	case coverage.Noted:
		s.note(a)
	}
	if s.Outcomes[name] = outcome; s.Points[name] == "" {
		c.Pairs++
		return outcome
	}
	if s.Points[name], c.Tried, c.Left = outcome, c.Tried+1, c.Left-1; outcome == coverage.Unfired {
		c.Unfired++
	} else if len(a.Result.Doubts) > 0 && outcome == coverage.Undecided && !s.toldWhy {
		why, _, _ := strings.Cut(a.Result.Doubts[0].Message, " ("+scenario.Display(a.Result.Source.File())) // that file is never saved
		s.Notes, s.toldWhy = append(s.Notes, fmt.Sprintf("%q was undecided: %s", name, why)), true
	}
	return outcome
}

// update changes the shared state, and shows it.
func (s *Search) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	s.Progress(s.stage, s.Coverage, len(s.causes))
}

// conclude reports what is still open, and says whether the search can be trusted.
func (s *Search) conclude() {
	for _, c := range s.causes {
		s.close(c)
	}
	s.Noted = slices.DeleteFunc(s.Noted, func(note *Finding) bool {
		return slices.ContainsFunc(s.Findings, func(f *Finding) bool { return f.Symptoms.SameCause(note.Symptoms) })
	})
	decided := slices.ContainsFunc(slices.Collect(maps.Values(s.Outcomes)), coverage.Outcome.Decided)
	emptyShard := len(s.Points) == 0 && len(s.Grid) > 0
	switch {
	case s.inARow >= maxErrors || (len(s.errors) > 0 && !decided && !emptyShard && len(s.Findings) == 0):
		s.Err = fmt.Errorf("%d runs failed, the last with: %w", len(s.errors), s.errors[len(s.errors)-1])
	case len(s.errors) > 0:
		s.Notes = append(s.Notes, fmt.Sprintf("the search went on after %d run(s) in error, the first with: %v", len(s.errors), s.errors[0]))
	}
	switch {
	case slices.ContainsFunc(s.Findings, func(f *Finding) bool { return f.Replays > 0 && f.Known == "" }):
		s.Doubts = nil
	case len(s.Findings) > 0 && !s.Wary:
		s.Doubts = []string{"a suspect could be neither confirmed nor dismissed; run " + scenario.Display(s.Findings[0].File) + ", or give a larger --budget"}
	case decided || emptyShard:
	case s.Coverage.Tried == 0 && s.Stopped():
		s.Doubts = []string{"the search ended before any fault was tried"}
	default:
		s.Doubts = []string{"no fault was tried, fired and judged"}
	}
}
