package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/report"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/search"
)

// searchFlags are those of explore and of hunt.
type searchFlags struct {
	common
	budget string
	shard  string
	seed   uint64
	masks  []string
	afresh bool
	base   baseFlags
}

func (f *searchFlags) register(cmd *cobra.Command, budget, budgetUsage, trials, seedUsage string) {
	f.common.register(cmd)
	cmd.Flags().StringVar(&f.budget, "budget", budget, budgetUsage)
	cmd.Flags().StringVar(&f.shard, "shard", "", "try only part `I/N` of the "+trials)
	cmd.Flags().Uint64Var(&f.seed, "seed", 1, seedUsage)
	cmd.Flags().StringArrayVar(&f.masks, "mask", nil, "do not compare this `path` or Kind.path; may be repeated")
}

// loop has the shard, and the end of a budget that began at a time.
func (f *searchFlags) loop(began time.Time) (options search.Options, err error) {
	budget, err := durationFlag("budget", f.budget)
	options.Seed, options.Masks = f.seed, f.masks
	if budget > 0 {
		options.Until = began.Add(time.Duration(budget))
	}
	if f.shard != "" && err == nil {
		if options.Shard, err = coverage.ParseShard(f.shard); err != nil {
			err = fmt.Errorf("--shard: %w", err)
		}
	}
	return options, err
}

// startWithin starts the pool before the end of a budget, if there is one, and begins the report.
func (s *session) startWithin(ctx context.Context, end time.Time) error {
	bounded := ctx
	if !end.IsZero() {
		var cancel func()
		bounded, cancel = context.WithDeadline(ctx, end)
		context.AfterFunc(bounded, cancel) // --pause waits on it for as long as the command runs
	}
	if err := s.startPool(bounded, runner.SearchParallel(s.sources, s.halved)); err != nil {
		if ctx.Err() == nil && bounded.Err() != nil {
			fmt.Fprintln(s.stderr, "The --budget ran out before the cluster had started")
			return exitInconclusive
		}
		return err
	}
	err := s.begin()
	if err != nil {
		s.pool.Close()
	}
	return err
}

func (s *session) finishSearch(ctx context.Context, began time.Time) error {
	took := time.Since(began)
	line := fmt.Sprintf("%s in %.1fs, %.0f a minute", report.Count(s.report.Runs, "run"), took.Seconds(), float64(s.report.Runs)/took.Minutes())
	if skips := s.report.ForcedSkips(); skips != "" {
		line += "; " + skips
	}
	fmt.Fprintln(s.stdout, line)
	s.report.Interrupted = ctx.Err() != nil
	return s.finish(took)
}
