package search

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
	"github.com/unsettle-k8s/unsettle/internal/search/story"
	"github.com/unsettle-k8s/unsettle/internal/state"
)

// A Setting is what trials are built on.
type Setting struct {
	// Source lends them its config and its variables.
	Source *load.Source
	// Quick shortens the runs for trying and shrinking. Nothing is confirmed with it.
	Quick load.Timing
	// Label names the subject of a hunt. It is empty for a scenario that is explored.
	Label string
	// Chained lets a trial take up the run of another.
	Chained bool
	// Side is what is known of the release that they run on, and Other of the one that they are compared with.
	Side
	Other Side
}

// A Side has runs of one release. Healthy is of the subject as it is written, and Recall is as the oracle's Evidence has it.
type Side struct {
	Healthy *history.History
	Recall  func(fresh scenario.Scenario) *history.History
	// Unfit, if set, says why it cannot show whether it has a bug.
	Unfit string
}

// A Trial is a story, with what its runs are judged by.
type Trial struct {
	Setting
	Story story.Story
	Noise state.Noise
	// Baselines has what fault-free runs agree on, by the story's moments.
	Baselines map[string]*state.Expected
	// Excused has the symptoms that the base shows in the same story.
	Excused coverage.Symptoms
}

// Name says what it tries, in the same words in every shard.
func (t Trial) Name() string {
	if !t.hunted() {
		return strings.Join(t.Story.Names(story.Fault), " + ")
	}
	return t.Label + ": " + t.Story.String()
}

func (t Trial) hunted() bool { return t.Label != "" }

// With returns the trial of another story.
func (t Trial) With(s story.Story) Trial {
	t.Story = s
	return t
}

func (t Trial) evidence() oracle.Evidence {
	e := oracle.Evidence{Noise: t.Noise, Baselines: map[int]*oracle.Baseline{}, Runs: map[string]*history.History{}}
	hurried := t.Story.Has(func(m story.Move) bool { return m.Role == story.Fault && m.AtOnce })
	_, places := t.Story.Layout()
	for i, place := range places {
		if expected := t.Baselines[t.Story.Moment(place)]; expected != nil {
			e.Baselines[i] = &oracle.Baseline{Expected: expected, Hurried: hurried}
		}
	}
	if !t.hunted() {
		return e
	}
	e.Runs[oracle.Healthy] = t.Healthy
	e.Generated = &oracle.Generated{Edits: t.Story.Edits(), Doubtful: map[string]string{}}
	for _, m := range t.Story.Moves {
		e.Generated.HindersDeletion = e.Generated.HindersDeletion || m.HindersDeletion
		for _, invariant := range m.Invariants {
			e.Generated.Doubtful[invariant.Name] = m.Doubtful
		}
	}
	return e
}

// asFile returns the trial as a file must have it: it ends where a run failed, and says itself which state is wanted.
func (t Trial) asFile(r *finished.Run) Trial {
	_, places := t.Story.Layout()
	if failed, failure := r.History.Failure(); r.Mismatch != nil {
		t.Story = t.Story.Expecting(places[r.Mismatch.Step], r.Mismatch.Wanted, r.Mismatch.Late)
	} else if failure != nil && failed < len(places) { // the runner may add steps at the end
		t.Story = t.Story.Until(places[failed])
	}
	if t.hunted() {
		t.Story = t.Story.JudgedBy(r.Failures()[0].Invariant)
	}
	t.Baselines = nil
	return t
}

// A mode is how a run is made.
type mode int

const (
	// quick has the setting's short times, and exact those of `unsettle run`. linked is quick, and one of a chain.
	linked mode = iota
	quick
	exact
	// shown is exact, and keeps its logs. reference also waits at each `settle` as at the end of a run.
	shown
	reference
)

// Look makes a quick run that is no trial, and calls then after its steps.
func (s *Search) Look(t Trial, then func(context.Context, runner.Stage)) *finished.Run {
	return s.runAs(t, t.Story.Scenario(), quick, then)
}

func (s *Search) run(t Trial, how mode) *finished.Run {
	return s.runAs(t, t.Story.Scenario(), how, nil)
}

func (s *Search) runAs(t Trial, value scenario.Scenario, how mode, then func(context.Context, runner.Stage)) *finished.Run {
	source, err := s.derive(t.Source, value, false)
	if err != nil {
		return &finished.Run{Source: t.Source, Err: err}
	}
	job := runner.Job{Source: source, Evidence: t.evidence(), Then: then, Hasty: how <= exact || how == reference && t.hunted(), Patient: how == reference}
	job.Evidence.Known, job.AsWritten = s.known.With(t.Excused...), how == reference && !t.hunted()
	if how == linked {
		job.Link = &runner.Link{Steps: value.Steps, Marks: value.Marks()}
	}
	if how == reference && t.Chained && !s.trust.isLost() {
		job.Source, job.Link = source.WithTiming(t.Quick), &runner.Link{Steps: value.Steps, Marks: value.Marks()[:1]}
	}
	if how <= quick {
		job.Source, job.Evidence.Recall = source.WithTiming(t.Quick), t.Recall
		return s.runJob(s.trying, job)
	}
	if how >= shown {
		job.Dir = s.LogDir(source)
	}
	return s.runJob(s.ctx, job)
}

// derive keeps room for a finding's opening comment, so that the lines which messages cite stay right.
func (s *Search) derive(like *load.Source, value scenario.Scenario, note bool) (*load.Source, error) {
	value.Comment = make([]string, commentLines)
	value.Mask = slices.Concat(value.Mask, s.Masks)
	return like.Derive(value, s.FoundFile(like, value.Name, note))
}

// runJob makes a second run if the harness or its environment failed the first.
func (s *Search) runJob(ctx context.Context, job runner.Job) (r *finished.Run) {
	for range 2 {
		r = s.Pool.Run(ctx, job)
		if r.Err != nil && ctx.Err() != nil || s.count(r) {
			break
		}
	}
	return r
}

// count reports whether the environment did its part. A step that the server refuses only because it came early is no error of that.
func (s *Search) count(r *finished.Run) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.result.Runs++
	if r.Err != nil && !r.BadFile() {
		s.errors = append(s.errors, r.Err)
		s.inARow++
		return false
	}
	if s.inARow < maxErrors {
		s.inARow = 0
	}
	if r.Verdict() == oracle.Pass && len(r.Oddities) == 0 {
		s.result.Passes++
		s.result.Passing = s.result.Passing.With(r.Reached)
	}
	return true
}

// repeat makes n runs at once.
func repeat(n int, run func() *finished.Run) []*finished.Run {
	results := make([]*finished.Run, n)
	var group sync.WaitGroup
	for i := range n {
		group.Go(func() { results[i] = run() })
	}
	group.Wait()
	return results
}

func having(results []*finished.Run, verdict oracle.Verdict) []*finished.Run {
	return slices.DeleteFunc(slices.Clone(results), func(r *finished.Run) bool { return r.Verdict() != verdict })
}
