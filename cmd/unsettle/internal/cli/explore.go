package cli

import (
	"context"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/report"
	"github.com/unsettle-k8s/unsettle/internal/report/escape"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
	"github.com/unsettle-k8s/unsettle/internal/search"
	"github.com/unsettle-k8s/unsettle/internal/search/explore"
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
	cmd.Flags().StringVar(&flags.budget, "budget", "", "end the whole command within this `time`, going on to pairs of faults (default: every single fault)")
	cmd.Flags().StringVar(&flags.shard, "shard", "", "try only part `I/N` of the faults")
	cmd.Flags().Uint64Var(&flags.seed, "seed", 1, "the order in which pairs are tried")
	cmd.Flags().StringArrayVar(&flags.masks, "mask", nil, "do not compare this `path` or Kind.path; may be repeated")
	return cmd
}

func (f *exploreFlags) explore(ctx context.Context, paths []string, stdout, stderr io.Writer) error {
	began := time.Now()
	var options search.Options
	budget, err := durationFlag("budget", f.budget)
	if f.shard != "" && err == nil {
		if options.Shard, err = coverage.ParseShard(f.shard); err != nil {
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
	end, bounded := began.Add(time.Duration(budget)), ctx
	if budget > 0 {
		var cancel func()
		bounded, cancel = context.WithDeadline(ctx, end)
		defer cancel()
	}
	if err := s.startPool(bounded, runner.DefaultParallel()); err != nil {
		if ctx.Err() == nil && bounded.Err() != nil {
			fmt.Fprintln(stderr, "The --budget ran out before the cluster had started")
			return exitInconclusive
		}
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
	options.Pool, options.LogDir = s.pool, func(source *load.Source) string { return s.output.RunDir(int(logged.Add(1)), source) }
	for i, source := range s.sources {
		if ctx.Err() != nil {
			break
		}
		if f.failFast && s.failed() {
			s.report.NotRun = len(s.sources) - i
			break
		}
		if options.Source = source; budget > 0 {
			options.Until = time.Now().Add(time.Until(end) / time.Duration(len(s.sources)-i))
		}
		s.search(ctx, options, explore.Options{Seed: f.seed, Masks: f.masks}.Explore)
	}
	took := time.Since(began)
	fmt.Fprintf(stdout, "%s in %.1fs, %.0f a minute\n", report.Count(s.report.Runs, "run"), took.Seconds(), float64(s.report.Runs)/took.Minutes())
	s.report.Interrupted = ctx.Err() != nil
	return s.finish(took)
}

// search makes one search, and prints and saves what comes of it as it goes.
func (s *session) search(ctx context.Context, options search.Options, generate func(*search.Search)) {
	source, began, progress := options.Source, time.Now(), newProgress(s.stderr, options.Source.ID())
	options.Progress = progress.show
	options.FoundFile = func(name string) string { return s.output.FoundFile(source, name) }
	options.Found = func(f *search.Finding) {
		progress.clear()
		s.addFinding(f)
	}
	r := search.Run(ctx, options, generate)
	progress.clear()
	if s.report.Runs += r.Runs; r.Blocked != nil {
		fmt.Fprintln(s.stdout, "The scenario must pass before it can be explored:")
		r.Blocked.Source = source
		s.add(report.NewRun(r.Blocked, s.flags.replay(source)))
		return
	}

	e := report.Exploration{
		Scenario: source.Sample.Name, File: scenario.Display(source.File()),
		Plan: r.Plan, Coverage: r.Coverage, Points: r.Points, Grid: r.Grid, Masked: r.Masked, Notes: r.Notes,
	}
	if options.Shard.Count > 0 {
		e.Shards = []string{options.Shard.String()}
	}
	for _, f := range r.Findings {
		e.Findings = append(e.Findings, report.Finding(f.Finding))
	}
	e = e.Hiding(r.Secrets)
	s.report.Explorations = append(s.report.Explorations, e)

	// The scenario's own result says whether the search can be trusted.
	own := &runner.Result{Job: runner.Job{Source: source}, Err: r.Err, Took: time.Since(began)}
	for _, doubt := range r.Doubts {
		own.Doubts = append(own.Doubts, oracle.Doubt{Message: doubt})
	}
	if run := report.NewRunHiding(own, "", r.Secrets); run.FailsBuild() || len(r.Findings) == 0 {
		if s.report.Results = append(s.report.Results, run.Result); run.FailsBuild() {
			s.print(run)
		}
	}
	fmt.Fprint(s.stdout, e)
	s.checkpoint(nil)
}

func (s *session) addFinding(f *search.Finding) {
	replay := s.flags.replayFile(f.File, f.Result.Source.Uses)
	for _, name := range f.Needs {
		replay += " --set " + name + "=..."
	}
	shown := report.Finding(f.Finding)
	text, err := f.Text(replay)
	if err == nil {
		err = s.output.SaveFinding(shown, text)
	}
	if fmt.Fprint(s.stdout, shown); f.Replays == 0 {
		fmt.Fprintln(s.stdout, escape.Terminal("  Replay: "+f.Secrets.Text(replay)))
	} else {
		run := report.NewRunHiding(f.Result, replay, f.Secrets)
		if f.Reference != nil {
			run.Reference = f.Secrets.With(f.Reference.History).History(f.Reference.History)
		}
		s.add(run)
	}
	s.checkpoint(err)
}
