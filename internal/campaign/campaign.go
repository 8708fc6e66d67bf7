// Package campaign makes a hunt, and puts what comes of it into a report. The command and the Go API share it.
package campaign

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/report"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
	"github.com/unsettle-k8s/unsettle/internal/search"
	"github.com/unsettle-k8s/unsettle/internal/search/corpus"
	"github.com/unsettle-k8s/unsettle/internal/search/hunt"
)

// DefaultBudget is the time that a hunt takes unless it is given another.
const DefaultBudget = 10 * time.Minute

// A Campaign is one hunt.
type Campaign struct {
	// Pool must have a Meter, and have made no run. Loop needs only its Until, Shard, Seed, Masks and StopAtFirst, and Hunt its Starts, OnBase and Tried.
	Pool *runner.Pool
	Loop search.Options
	Hunt hunt.Options
	// Afresh leaves unread the corpus that earlier hunts have left in the Output.
	Afresh bool
	// AllowSkips accepts, in CI too, that a sample or a scenario cannot be run on this machine.
	AllowSkips bool

	Output *report.Output
	// Report is filled as the hunt goes.
	Report *report.Report
	// Replay returns the command that runs a file, which uses the variables for which uses is true.
	Replay func(file string, uses func(name string) bool) string
	// Found is told of each finding once it has been saved. It may read the Report.
	Found func(report.Finding, *report.Run)

	mu      sync.Mutex
	folders int
	unsaved error
}

// Run hunts. It returns the results that fail a build though they are no findings, and the first failure to save.
func (c *Campaign) Run(ctx context.Context) (failed []*report.Run, unsaved error) {
	began, h := time.Now(), &report.Hunt{Seed: c.Loop.Seed}
	if c.Report.Hunt = h; c.Loop.Shard.Count > 0 {
		h.Shards = []string{c.Loop.Shard.String()}
	}
	if base := c.Hunt.OnBase; base != nil {
		h.Comparison = &coverage.Comparison{Base: base.Sample.StartsOn.String()}
	}
	c.Loop.FoundFile, c.Loop.LogDir, c.Loop.Found, c.Hunt.Keep = c.Output.FoundFile, c.folder, c.found, c.keep
	c.Loop.Pool = c.Pool
	changed := sync.OnceValue(c.diff)
	c.Hunt.Diff = func() hunt.Diff { return changed().Diff }
	c.Hunt.Corpus, h.Remarks = corpus.Open(c.Output.Dir(), c.Loop.Shard, c.build(ctx), c.Afresh)
	r := hunt.Run(ctx, c.Loop, c.Hunt)
	c.closeCorpus(r)

	h.Subjects, h.Hunt = r.Subjects, r.Hunt
	if h.Comparison != nil {
		h.Comparison.Lines = changed().reachedBy(h.Profile.Reached)
	}
	c.blame(r, changed)
	h.Findings, h.Notes = accounts(r.Findings), accounts(r.Noted)
	for _, why := range c.Hunt.LeftOut {
		h.Remarks = append(h.Remarks, "left out "+why)
	}
	h.Remarks = append(h.Remarks, r.Notes...)
	c.Report.Runs += r.Runs

	for _, skipped := range r.Skipped {
		run := report.NewRun(skipped, "")
		run.DoubtSkip(c.AllowSkips)
		failed, c.Report.Results = append(failed, run), append(c.Report.Results, run.Result)
	}
	own := c.verdict(r, time.Since(began))
	if own.FailsBuild() || len(h.Findings) == 0 {
		failed, c.Report.Results = append(failed, own), append(c.Report.Results, own.Result)
	}
	return slices.DeleteFunc(failed, func(run *report.Run) bool { return !run.FailsBuild() }), c.unsaved
}

// verdict is the hunt's own result, which says whether it can be trusted.
func (c *Campaign) verdict(r hunt.Result, took time.Duration) *report.Run {
	source := c.Hunt.Sources()[0]
	result := &finished.Run{Source: source, Err: r.Err, Took: took}
	for _, doubt := range r.Doubts {
		result.Doubts = append(result.Doubts, oracle.Doubt{Message: doubt})
	}
	own := report.NewRun(result, "")
	own.Scenario, own.ID, own.File, own.Line = "hunt", "", scenario.Display(source.Sample.Config.Pos.File), 0
	own.Description, own.Labels, own.KnownFailure = "", nil, nil
	own.Retell()
	return own
}

func accounts(findings []*search.Finding) (list []report.Finding) {
	for _, f := range findings {
		list = append(list, shown(f))
	}
	return list
}

func (c *Campaign) folder(source *load.Source) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.folders++
	return c.Output.RunDir(c.folders, source)
}

// keep saves a run that coverage leads to.
func (c *Campaign) keep(r *finished.Run) {
	r.Dir = c.folder(r.Source)
	run := report.NewRun(r, "")
	run.File, run.Line = "", 0 // it is never written
	citeSteps(run)
	saved, err := c.Output.SaveRun(run)
	c.mu.Lock()
	defer c.mu.Unlock()
	r.Dir, c.Report.Hunt.Runs, c.unsaved = saved.Dir, append(c.Report.Hunt.Runs, saved), cmp.Or(c.unsaved, err)
}

// found saves a finding or a note: its file, unless that is the user's own, and its run.
func (c *Campaign) found(f *search.Finding) {
	run, unwritten := SaveFinding(c.Output, f, c.Replay)
	saved, err := c.Output.SaveRun(run)
	f.Run = saved.Dir

	c.mu.Lock()
	defer c.mu.Unlock()
	h := c.Report.Hunt
	if c.unsaved = cmp.Or(c.unsaved, unwritten, err, c.remember(f)); f.Perhaps != "" {
		h.Notes, h.Runs = append(h.Notes, shown(f)), append(h.Runs, saved)
		return
	}
	h.Findings, c.Report.Results = append(h.Findings, shown(f)), append(c.Report.Results, saved)
	c.Found(shown(f), run)
}
