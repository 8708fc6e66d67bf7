package search

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/oracle"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/redact"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

// maxErrors, in a row, end a search whose environment keeps failing.
const maxErrors = 10

// RunOnce makes a quick run that is no trial, for a generator to learn from.
func (s *Search) RunOnce(g *Ground, value scenario.Scenario, job runner.Job) *finished.Run {
	return s.run(g, value, g.Quick, job, false)
}

// run makes a run, with the given times or else the scenario's own. One that may be shown gets a folder, and the rest are hasty.
func (s *Search) run(g *Ground, value scenario.Scenario, timing load.Timing, job runner.Job, shown bool) *finished.Run {
	source, err := s.derive(g, value, false)
	if err != nil {
		return &finished.Run{Source: g.Source, Err: err}
	}
	if job.Source, job.Hasty = source.WithTiming(timing), !shown; shown {
		job.Dir = s.LogDir(source)
	}
	return s.runJob(job)
}

// derive keeps room for a finding's opening comment, so that the lines which messages cite stay right.
func (s *Search) derive(g *Ground, value scenario.Scenario, note bool) (*load.Source, error) {
	value.Comment = make([]string, commentLines)
	return g.Source.Derive(value, s.FoundFile(g.Source, value.Name, note))
}

// runJob makes a second run if the harness or its environment failed the first.
func (s *Search) runJob(job runner.Job) (r *finished.Run) {
	for range 2 {
		if r = s.Pool.Run(s.ctx, job); r.Err != nil && s.ctx.Err() != nil {
			break
		}
		// A step that the server refuses only because it came early is no error of the environment.
		failed := r.Err != nil && !r.BadFile()
		s.update(func() {
			if s.Runs++; failed {
				s.errors, s.inARow = append(s.errors, r.Err), s.inARow+1
			} else if s.inARow < maxErrors {
				s.inARow = 0
			}
		})
		if !failed {
			break
		}
	}
	return r
}

// Repeat makes n runs at once, any of which may be shown.
func (s *Search) Repeat(n int, g *Ground, value scenario.Scenario, job func(i int) runner.Job) []*finished.Run {
	results := make([]*finished.Run, n)
	var group sync.WaitGroup
	for i := range n {
		group.Go(func() { results[i] = s.run(g, value, load.Timing{}, job(i), true) })
	}
	group.Wait()
	return results
}

// Learn runs an undisturbed trial n times. Unless they all pass it returns nil: they are then a finding, or block the search.
func (s *Search) Learn(t Trial, n int, job func(i int) runner.Job) []*finished.Run {
	source, results := t.Ground().Source, s.Repeat(n, t.Ground(), t.Scenario(), job)
	s.Secrets = redact.In(source.Sample, results[0].History)
	failures, passes, errors := having(results, oracle.Violated), having(results, oracle.Pass), having(results, oracle.Error)
	switch {
	case len(passes) == n:
		return results
	case len(failures) > 0:
		f := s.finding(t, symptomsOf(failures[0], nil), failures[0], "")
		if f.Reproduced, f.Replays = len(failures), n-len(errors); len(passes) > 0 {
			f.Reference = passes[0]
		}
		s.announce(f)
	case s.ctx.Err() == nil:
		s.Blocked = cmp.Or(slices.Concat(having(results, oracle.Inconclusive), errors, results)...)
		if s.Blocked.Err == nil || s.Blocked.BadFile() {
			// Its messages cite lines of a file that is never saved, so the user's own is run.
			if r := s.runJob(runner.Job{Source: source, Dir: s.Blocked.Dir}); r.Verdict() == s.Blocked.Verdict() && s.ctx.Err() == nil {
				s.Blocked = r
			}
		}
	}
	return nil
}

func having(results []*finished.Run, verdict oracle.Verdict) []*finished.Run {
	return slices.DeleteFunc(slices.Clone(results), func(r *finished.Run) bool { return r.Verdict() != verdict })
}

func outcomeOf(r *finished.Run) coverage.Outcome {
	switch verdict := r.Verdict(); {
	case verdict == oracle.Violated:
		return coverage.Suspect
	case len(r.Departures) > 0:
		return coverage.Noted
	case verdict == oracle.Pass && oracle.Declined(r.History) != "":
		return coverage.Refused
	case verdict == oracle.Pass:
		return coverage.Passed
	case verdict == oracle.Inconclusive:
		states := map[string]history.FaultState{}
		for _, e := range r.History.Entries {
			if e.Fault != nil && e.Fault.State != history.Ended {
				states[e.Fault.Name] = e.Fault.State
			}
		}
		if slices.Contains(slices.Collect(maps.Values(states)), history.Armed) {
			return coverage.Unfired
		}
	}
	return coverage.Undecided
}
