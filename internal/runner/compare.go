package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

const (
	// Two fresh runs show which values the controller makes up.
	freshRuns = 2
	// keptComparisons bounds the memory that their histories take.
	keptComparisons = 32
)

// compare makes the runs that a job's checks need and that it was not given.
func (p *Pool) compare(ctx context.Context, job *Job) (err error) {
	source, c := job.Source, &job.Comparisons
	needs := oracle.Needs(source.Sample)
	if needs == (oracle.Needed{}) {
		return nil
	}
	value := source.Value()
	if needs.Fresh && c.Fresh == nil {
		c.Fresh, err = p.comparisonRuns(ctx, source, value.Fresh(source.Sample.Kinds), freshRuns)
	}
	if needs.Before > 0 && c.Before == nil && err == nil {
		earlier := value
		earlier.Steps = value.Steps[:needs.Before]
		c.Before, err = p.comparisonRuns(ctx, source, earlier.Fresh(source.Sample.Kinds), 1)
	}
	if needs.Contrast && c.Contrast == nil && err == nil {
		if contrast, ok := oracle.Contrast(value, c.Fresh[0]); ok {
			c.Contrast, err = p.comparisonRuns(ctx, source, contrast, 1)
		}
	}
	if err != nil {
		return fmt.Errorf("making a run to compare with: %w", err)
	}
	return nil
}

// comparisonRuns gives the controller's timers their turn in each run, so that the end is really the end.
func (p *Pool) comparisonRuns(ctx context.Context, like *load.Source, value scenario.Scenario, n int) ([]*history.History, error) {
	patient := value
	patient.Steps = append(slices.Clone(value.Steps), scenario.Step{Advance: max(like.Sample.Patience, like.Sample.Deadline)})
	source, err := like.Derive(patient, filepath.Join(filepath.Dir(like.File()), "fresh.yaml"))
	if err != nil {
		return nil, err
	}
	return p.compared.get(source.File()+string(source.Text()), func() ([]*history.History, error) {
		histories, errs := make([]*history.History, n), make([]error, n)
		var group sync.WaitGroup
		for i := range n {
			group.Go(func() {
				r := p.Run(ctx, Job{Source: source})
				if r.Skip != "" { // the clock is real
					plain, _ := like.Derive(value, source.File()) // it is part of what was just derived
					r = p.Run(ctx, Job{Source: plain})
				}
				if histories[i], errs[i] = r.History, r.Err; r.Skip != "" {
					errs[i] = errors.New(r.Skip)
				} else if r.Guarded {
					errs[i] = &guardedRun{*r}
				} else if r.BadFile() {
					errs[i] = nil // the server refuses the objects, so the checks have nothing to compare with
				}
			})
		}
		group.Wait()
		return histories, cmp.Or(errs...)
	})
}

// A comparisonCache has the latest runs that were made for comparing, by their scenario.
type comparisonCache struct {
	mu      sync.Mutex
	entries []*comparison
}

type comparison struct {
	key  string
	runs func() ([]*history.History, error)
}

func (c *comparisonCache) get(key string, run func() ([]*history.History, error)) ([]*history.History, error) {
	entry := &comparison{key, sync.OnceValues(run)}
	c.mu.Lock()
	if i := slices.IndexFunc(c.entries, func(e *comparison) bool { return e.key == key }); i >= 0 {
		entry = c.entries[i]
		c.entries = slices.Delete(c.entries, i, i+1)
	}
	c.entries = append(c.entries[max(0, len(c.entries)+1-keptComparisons):], entry)
	c.mu.Unlock()

	histories, err := entry.runs()
	if err != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.entries = slices.DeleteFunc(c.entries, func(e *comparison) bool { return e == entry })
	}
	return histories, err
}
