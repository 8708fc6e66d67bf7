package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/unsettle-k8s/unsettle/internal/backend/counters"
	"github.com/unsettle-k8s/unsettle/internal/campaign"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/report"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/scaffold"
	"github.com/unsettle-k8s/unsettle/internal/search"
	"github.com/unsettle-k8s/unsettle/internal/search/hunt"
	"github.com/unsettle-k8s/unsettle/internal/tryout"
)

// HuntOptions steer a [Hunt]. Found files go to Options.Out, which here is .unsettle by default.
type HuntOptions struct {
	Options
	// Budget is the time for the whole hunt. The default is ten minutes.
	Budget time.Duration
	// Seed orders the stories. The default is 1.
	Seed uint64
	// FailFast ends the hunt with its first finding.
	FailFast bool
	// Afresh leaves unread the corpus that earlier hunts left in Options.Out.
	Afresh bool
}

// A Finding is a bug that a scenario file reproduces, or, as a note, an oddity that may be meant.
type Finding struct {
	// Title says what was done and what came of it, and Check which rule that breaks.
	Title, Check string
	// File is the scenario. Give it to [Test] or [Load].
	File string
	// Known is the link of the knownFailure that covers it, if one does.
	Known string
}

// A HuntResult is what came of a hunt. It holds no Secret's value.
type HuntResult struct {
	Findings, Notes []Finding
	// Stories is how many were tried.
	Stories int

	summary  string
	failures []string
}

// Err tells of the findings that are not known, or why the hunt proves too little. It is nil if there is neither.
func (r HuntResult) Err() error {
	if len(r.failures) == 0 && r.summary != "" {
		return nil
	}
	return errors.New(cmp.Or(strings.Join(r.failures, "")+r.summary, "no hunt was made"))
}

// String is the summary that the command would print.
func (r HuntResult) String() string { return r.summary }

// Hunt looks for bugs as `unsettle hunt` does. A path is a file or a folder, of samples or of
// scenarios; with none, it takes those of the project. If ctx ends, it returns what it has.
func Hunt(ctx context.Context, options HuntOptions, paths ...string) (result HuntResult, err error) {
	if options.Budget < 0 {
		return result, errors.New("HuntOptions.Budget cannot be negative")
	}
	until := time.Now().Add(cmp.Or(options.Budget, campaign.DefaultBudget))
	options.Out = cmp.Or(options.Out, ".unsettle")
	loading, err := loadingBy(options.Options, map[string][]byte{})
	if err != nil {
		return result, err
	}
	if tryout.IsNeeded(paths, loading) {
		if err := writeConfig(ctx, until, tryout.Options{Load: loading, Subjects: paths, Progress: cmp.Or(options.Progress, io.Writer(os.Stderr))}); err != nil {
			return result, err
		}
	}
	starts, err := hunt.Find(paths, loading)
	if err != nil {
		return result, err
	}
	if len(starts.FromSamples)+len(starts.Scenarios) == 0 {
		return result, errors.New(strings.Join(append([]string{"there is no sample to start from"}, starts.LeftOut...), "\n"))
	}
	suite, err := newSuite(options.Options, starts.Sources())
	if err != nil {
		return result, err
	}
	pool, err := suite.start()
	if err != nil {
		return result, err
	}
	pool.Meter = &counters.Meter{}
	c := campaign.Campaign{
		Pool: pool, Afresh: options.Afresh,
		Loop:   search.Options{Until: until, StopAtFirst: options.FailFast, Seed: cmp.Or(options.Seed, 1)},
		Hunt:   hunt.Options{Starts: starts, Tried: func(coverage.Story) {}},
		Output: suite.output, Report: &suite.report, Replay: options.replay, AllowSkips: options.AllowSkips,
		Found: func(f report.Finding, run *report.Run) {
			if run.FailsBuild() {
				result.failures = append(result.failures, f.Headline()+run.Story)
			}
		},
	}
	failed, unsaved := c.Run(ctx)
	for _, run := range failed {
		result.failures = append(result.failures, run.Story)
	}
	if suite.report.Interrupted = ctx.Err() != nil; suite.report.Interrupted {
		result.failures = append(result.failures, "The hunt was interrupted\n")
	}
	h := suite.report.Hunt
	result.Findings, result.Notes, result.Stories, result.summary = findingsOf(h.Findings), findingsOf(h.Notes), len(h.Stories), h.String()
	return result, errors.Join(unsaved, suite.Close())
}

func (o HuntOptions) replay(file string, uses func(string) bool) string {
	if len(o.InProcess) > 0 {
		return fmt.Sprintf("harness.Test(t, options, %q)", scenario.Display(file))
	}
	words := []string{"unsettle", "run", scenario.Display(file)}
	for _, name := range slices.Sorted(maps.Keys(o.Set)) {
		if uses(name) {
			words = append(words, "--set", name+"="+o.Set[name])
		}
	}
	return shellescape.QuoteCommand(words)
}

func findingsOf(found []report.Finding) (findings []Finding) {
	for _, f := range found {
		findings = append(findings, Finding{Title: f.Title, Check: f.Check, File: f.File, Known: f.Known})
	}
	return findings
}

func writeConfig(ctx context.Context, until time.Time, options tryout.Options) error {
	ctx, cancel := context.WithDeadline(ctx, until)
	defer cancel()
	plan, err := tryout.ForHunt(ctx, options)
	if err != nil {
		return err
	}
	return scaffold.WriteConfig(".", plan)
}
