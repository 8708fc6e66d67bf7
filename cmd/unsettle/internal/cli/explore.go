package cli

import (
	"context"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/unsettle-k8s/unsettle/internal/explore"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/report"
	"github.com/unsettle-k8s/unsettle/internal/report/escape"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

type exploreFlags struct {
	common
	budget string
	shard  string
	seed   uint64
	masks  []string
}

func newExploreCommand() *cobra.Command {
	var flags exploreFlags
	cmd := &cobra.Command{
		Use:   "explore FILE...",
		Short: "Search for faults that break a passing scenario",
		Long: `explore runs each scenario as written to learn its fault points, and then tries
a fault at each. What fails is replayed, shrunk, and written to found/ under
--out as a scenario of its own.`,
		Example: `  unsettle explore scenarios/lifecycle.yaml
  unsettle explore scenarios/lifecycle.yaml --budget 20m --shard 2/3`,
		Args: needPaths,
		RunE: func(cmd *cobra.Command, paths []string) error {
			return flags.explore(cmd.Context(), paths, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	flags.register(cmd)
	cmd.Flags().StringVar(&flags.budget, "budget", "", "search for this `time` in all, going on to pairs of faults (default: every single fault)")
	cmd.Flags().StringVar(&flags.shard, "shard", "", "try only part `I/N` of the faults")
	cmd.Flags().Uint64Var(&flags.seed, "seed", 1, "the order in which pairs are tried")
	cmd.Flags().StringArrayVar(&flags.masks, "mask", nil, "do not compare this `path` or Kind.path; may be repeated")
	return cmd
}

func (f *exploreFlags) explore(ctx context.Context, paths []string, stdout, stderr io.Writer) error {
	began := time.Now()
	options := explore.Options{Seed: f.seed, Masks: f.masks}
	budget, err := durationFlag("budget", f.budget)
	if f.shard != "" && err == nil {
		if options.Shard, err = explore.ParseShard(f.shard); err != nil {
			err = fmt.Errorf("--shard: %w", err)
		}
	}
	if err != nil {
		return err
	}
	s, err := f.open(paths, stdout, stderr)
	if err != nil {
		return err
	}
	if err := s.startPool(ctx, runner.DefaultParallel()); err != nil {
		return err
	}
	defer s.pool.Close()
	if err := s.begin(); err != nil {
		return err
	}
	s.skip(func(source *load.Source) string {
		if known := source.Sample.KnownFailure; known != nil {
			return "only a passing scenario can be explored, and this is a known failure: " + known.Link
		}
		return s.pool.Skips(source)
	})

	var logged atomic.Int64
	options.LogDir = func(source *load.Source) string { return s.output.RunDir(int(logged.Add(1)), source) }
	searchTime := time.Duration(budget) - time.Since(began)
	for i, source := range s.sources {
		if ctx.Err() != nil {
			break
		}
		if f.failFast && s.failed() {
			s.report.NotRun = len(s.sources) - i
			break
		}
		progress := newProgress(stderr, source.ID())
		options.Progress = progress.show
		options.FoundFile = func(name string) string { return s.output.FoundFile(source, name) }
		if budget > 0 {
			options.Until = time.Now().Add(searchTime / time.Duration(len(s.sources)-i))
		}
		start := time.Now()
		x, err := explore.Explore(ctx, s.pool, source, options)
		progress.clear()
		if err != nil {
			// What the earlier scenarios gave is still to be saved.
			x = &explore.Exploration{Source: source, Blocked: &runner.Result{Job: runner.Job{Source: source}, Err: err}}
		}
		searchTime -= min(time.Since(start), options.Until.Sub(start))
		s.addExploration(x, options.Shard, time.Since(start))
	}
	took := time.Since(began)
	fmt.Fprintf(stdout, "%s in %.1fs, %.0f a minute\n", report.Count(s.report.Runs, "run"), took.Seconds(), float64(s.report.Runs)/took.Minutes())
	s.report.Interrupted = ctx.Err() != nil
	return s.finish(took)
}

// addExploration prints and saves what came of one scenario.
func (s *session) addExploration(x *explore.Exploration, shard explore.Shard, took time.Duration) {
	s.report.Runs += x.Runs
	if x.Blocked != nil {
		fmt.Fprintln(s.stdout, "The scenario must pass before it can be explored:")
		x.Blocked.Source = x.Source
		s.add(report.NewRun(x.Blocked, s.flags.replay(x.Source)))
		return
	}
	saved := report.NewExploration(x, shard)
	for _, f := range x.Findings {
		finding, run, err := s.output.SaveFinding(x, f, s.flags.replayFile(f.File, f.Draft.Uses))
		saved.Findings = append(saved.Findings, finding)
		if fmt.Fprint(s.stdout, finding); f.Replays > 0 {
			s.add(run)
		} else {
			fmt.Fprintln(s.stdout, escape.Terminal("  Replay: "+run.Replay))
		}
		s.checkpoint(err)
	}
	s.report.Explorations = append(s.report.Explorations, saved)

	// The scenario's own result says whether the search can be trusted.
	own := &runner.Result{Job: runner.Job{Source: x.Source}, Took: took}
	switch c := x.Coverage; {
	case len(x.Errors) > 0:
		own.Err = fmt.Errorf("%s failed, the first with: %w", report.Count(len(x.Errors), "run"), x.Errors[0])
	case len(x.Findings) > 0:
		own = nil
	case !anyJudged(x.Points) && (c.Elsewhere == 0 || c.Tried+c.Left > 0): // a shard may have no points
		own.Judgement = oracle.Judgement{Doubts: []string{"no fault was tried, fired and judged"}}
	}
	if own != nil {
		run := report.NewSearchRun(x, own)
		if s.report.Results = append(s.report.Results, run.Result); run.FailsBuild() {
			s.print(run)
		}
	}
	fmt.Fprint(s.stdout, saved)
	s.checkpoint(nil)
}

func anyJudged(points map[string]explore.Outcome) bool {
	for _, outcome := range points {
		if outcome == explore.Passed || outcome == explore.Suspect {
			return true
		}
	}
	return false
}
