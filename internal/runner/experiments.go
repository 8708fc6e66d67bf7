package runner

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// keptExperiments bounds the memory that their histories take.
const keptExperiments = 48

// A lab makes the experiments that the oracle asks for, to judge one run.
type lab struct {
	pool *Pool
	job  Job
	// realClock is set once it is known that time cannot be skipped.
	realClock bool
	// failed is the first experiment that ended in an error, or that the guard of a cluster ended.
	failed *finished.Run
}

// runWithExperiments makes those that a run needs before it, and those that might excuse a violation after it.
func (p *Pool) runWithExperiments(ctx context.Context, job Job) *finished.Run {
	l := &lab{pool: p, job: job}
	run := func(experiment scenario.Scenario, n int) *history.History { return l.run(ctx, experiment, n) }
	evidence := &job.Evidence
	evidence.Runs = maps.Collect(maps.All(evidence.Runs))
	evidence.Written, evidence.Make = job.Source.Value, run
	evidence.Prepare(job.Source.Sample)
	if l.failed != nil {
		return l.inPlaceOf(job.Unmade(nil))
	}
	evidence.Make = nil // they would wait for the worker that the run has
	r := p.runAlone(ctx, job)
	if job.AsWritten && r.Verdict() == oracle.Pass {
		l.doubtUnhealthy(ctx, r)
	}
	if r.Verdict() != oracle.Violated {
		return r
	}
	l.realClock = r.History.RealClock != ""
	evidence.Make = run
	notes := r.Notes
	crashes := lists.Keep(r.Violations, oracle.Violation.IsCrash)
	r.Judgement, r.Err = evidence.Judge(r.History, r.Scenario)
	r.Notes = append(notes, slices.DeleteFunc(r.Notes, func(note string) bool { return slices.Contains(notes, note) })...)
	switch {
	case l.failed == nil:
	case len(crashes) > 0: // no experiment could have excused them
		r.Judgement = oracle.Judgement{Violations: crashes, Notes: notes}
	default:
		return l.inPlaceOf(r)
	}
	return r
}

// inPlaceOf gives a run the verdict of the experiment that it could not be judged without.
func (l *lab) inPlaceOf(r *finished.Run) *finished.Run {
	r.Judgement, r.Guarded, r.Skip, r.Forced = l.failed.Judgement, l.failed.Guarded, l.failed.Skip, l.failed.Forced
	if l.failed.Err != nil {
		r.Err = fmt.Errorf("making a run to compare with: %w", l.failed.Err)
	}
	return r
}

// run returns the nth run of an experiment, or nil if the server refuses its objects. Other jobs share it.
func (l *lab) run(ctx context.Context, experiment scenario.Scenario, n int) *history.History {
	like := l.job.Source
	if l.realClock {
		experiment.Steps = slices.Clone(experiment.Steps)
		for i, step := range experiment.Steps {
			if step.Comment == oracle.Rest(like.Sample).Comment {
				experiment.Steps[i] = scenario.Step{Settle: &scenario.Settle{}}
			}
		}
	}
	source, err := like.Derive(experiment, filepath.Join(filepath.Dir(like.File()), "experiment.yaml"))
	if err != nil {
		l.failed = cmp.Or(l.failed, l.job.Unmade(err))
		return nil
	}
	job := Job{Source: source.WithTiming(like.Timing()), Hasty: l.job.Hasty}
	if l.job.Link != nil {
		job.Link = &Link{Steps: experiment.Steps, Marks: experiment.Marks()[:1]}
		job.Evidence.Noise = l.job.Evidence.Noise
	}
	r := l.pool.shared(ctx, fmt.Sprint(source.File(), job.Hasty, job.Link != nil, like.Timing(), n, string(source.Text())), job)
	switch {
	case r.Skip != "" && !l.realClock:
		l.realClock = true
		return l.run(ctx, experiment, n)
	case r.BadFile():
		return nil
	case r.Skip != "" || r.Err != nil || r.Guarded:
		l.failed = cmp.Or(l.failed, r)
		return nil
	}
	return r.History
}

// shared makes a run once for all who ask by one key, unless it ends in an error.
func (p *Pool) shared(ctx context.Context, key string, job Job) *finished.Run {
	p.mu.Lock()
	run, known := p.experiments.Get(key)
	if !known {
		run = sync.OnceValue(func() *finished.Run { return p.Run(ctx, job) })
		p.experiments.Add(key, run)
	}
	p.mu.Unlock()
	r := run.(func() *finished.Run)()
	if r.Err != nil {
		p.experiments.Remove(key)
	}
	return r
}
