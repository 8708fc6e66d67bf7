package cli

import (
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/report"
	"github.com/unsettle-k8s/unsettle/internal/report/escape"
	"github.com/unsettle-k8s/unsettle/internal/runner"
)

// runsPerWorker is about how many runs pay for starting another control plane.
const runsPerWorker = 3

type runFlags struct {
	common
	repeat       int
	untilFailure bool
	jitter       bool
	seed         uint64
}

func newRunCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "run PATH...",
		Short: "Run scenario files, or the scenarios in folders",
		Example: `  unsettle run scenarios/
  unsettle run scenarios/restart.yaml --set IMAGE=busybox
  unsettle run scenarios/create.yaml --repeat 200 --jitter --until-failure`,
		Args: needPaths,
		RunE: func(cmd *cobra.Command, paths []string) error {
			if flags.untilFailure && !cmd.Flags().Changed("repeat") {
				flags.repeat = math.MaxInt32
			}
			return flags.run(cmd.Context(), paths, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	flags.register(cmd)
	cmd.Flags().IntVar(&flags.repeat, "repeat", 1, "run each scenario this many times")
	cmd.Flags().BoolVar(&flags.untilFailure, "until-failure", false, "start no more runs once one has not passed; without --repeat, go on until then")
	cmd.Flags().BoolVar(&flags.jitter, "jitter", false, "add small legal delays to requests, watch events and pods")
	cmd.Flags().Uint64Var(&flags.seed, "seed", 0, "the seed of --jitter for the first repeat, going up by one (default: random)")
	return cmd
}

func (f *runFlags) run(ctx context.Context, paths []string, stdout, stderr io.Writer) error {
	began := time.Now()
	switch {
	case f.repeat < 1 || f.repeat > math.MaxInt32:
		return fmt.Errorf("--repeat %d: want a count of 1 or more", f.repeat)
	case f.seed != 0 && !f.jitter:
		return fmt.Errorf("--seed goes only with --jitter")
	case f.seed == 0:
		f.seed = 1 + rand.Uint64N(1_000_000)
	}
	s, err := f.open(paths, stdout, stderr)
	if err != nil {
		return err
	}
	if s.output, err = s.output.ForRunning(s.sources); err != nil {
		return fmt.Errorf("--out: %w", err)
	}
	total := len(s.sources) * f.repeat
	if err := s.startPool(ctx, min(runner.DefaultParallel(), (total+runsPerWorker-1)/runsPerWorker)); err != nil {
		return err
	}
	defer s.pool.Close()
	if err := s.begin(); err != nil {
		return err
	}
	s.skip(s.pool.Skips)
	if total = len(s.sources) * f.repeat; total > 0 {
		fmt.Fprintf(stderr, "Running %s on %s\n", report.Count(len(s.sources), "scenario"), report.Count(min(total, s.pool.Size()), "control plane"))
	}

	t := &tally{session: s, skipped: len(s.report.Results)}
	stops := func(r report.Result) bool {
		return (f.failFast && r.FailsBuild()) || (f.untilFailure && r.Verdict != oracle.Pass)
	}
	var stopped atomic.Bool
	over := func() bool { return ctx.Err() != nil || stopped.Load() }
	var runs errgroup.Group
	runs.SetLimit(s.pool.Size())
	for n := 0; n < total && !over(); n++ {
		source := s.sources[n%len(s.sources)]
		job := runner.Job{Source: source, Dir: s.output.RunDir(n+1, source), AsWritten: true}
		if f.jitter {
			job.Seed = f.seed + uint64(n/len(s.sources))
		}
		runs.Go(func() error {
			if over() { // it may have come to that during the wait for a worker
				return nil
			}
			if result := s.pool.Run(ctx, job); (result.Err == nil || ctx.Err() == nil) && stops(t.add(n, result)) {
				stopped.Store(true)
			}
			return nil
		})
	}
	_ = runs.Wait() // the runs return no errors
	s.report.Interrupted = ctx.Err() != nil && s.report.Runs < total
	if f.failFast && !f.untilFailure && stopped.Load() {
		s.report.NotRun = total - s.report.Runs
	}
	if f.repeat > 1 {
		fmt.Fprint(stdout, escape.Terminal(failureRates(s.report.Results[t.skipped:])))
	}
	fmt.Fprintf(stdout, "%s%s in %.1fs\n", s.report.FixedText(s.style), s.report.Tally(), time.Since(began).Seconds())
	return s.finish(time.Since(began))
}

// A tally prints results as they come, and keeps them in the order in which they began.
type tally struct {
	*session
	// skipped is how many results come before those of the runs.
	skipped int

	mu sync.Mutex
	// order has the number of each result's run.
	order []int
}

func (t *tally) add(n int, r *finished.Run) report.Result {
	replay := t.flags.replay(r.Source)
	if r.Seed != 0 {
		replay += " --jitter --seed " + strconv.FormatUint(r.Seed, 10)
	}
	run := report.NewRun(r, replay)
	run.DoubtSkip(t.flags.allowSkips)
	saved, err := t.output.SaveRun(run)

	t.mu.Lock()
	defer t.mu.Unlock()
	i, _ := slices.BinarySearch(t.order, n)
	t.order, t.report.Results = slices.Insert(t.order, i, n), slices.Insert(t.report.Results, t.skipped+i, saved)
	t.report.Runs++
	t.print(run)
	t.checkpoint(err)
	return saved
}

func failureRates(results []report.Result) string {
	var names []string
	runs, failures := map[string]int{}, map[string]int{}
	for _, r := range results {
		name := r.Scenario + " (" + r.File + ")"
		if runs[name]++; runs[name] == 1 {
			names = append(names, name)
		}
		if r.Verdict == oracle.Violated {
			failures[name]++
		}
	}
	var text strings.Builder
	for _, name := range names {
		fmt.Fprintf(&text, "Failure rate of %s: %d of %d, %.1f%%\n", name, failures[name], runs[name], 100*float64(failures[name])/float64(runs[name]))
	}
	return text.String()
}
