package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/unsettle-k8s/unsettle/internal/report"
	"github.com/unsettle-k8s/unsettle/internal/runner"
)

type runFlags struct {
	common
	repeat int
}

func newRunCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "run PATH...",
		Short: "Run scenario files, or the scenarios in folders",
		Example: `  unsettle run scenarios/
  unsettle run scenarios/restart.yaml --repeat 20 --set IMAGE=busybox`,
		Args: needPaths,
		RunE: func(cmd *cobra.Command, paths []string) error {
			return flags.run(cmd.Context(), paths, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	flags.register(cmd)
	cmd.Flags().IntVar(&flags.repeat, "repeat", 1, "run each scenario this many times")
	return cmd
}

func (f *runFlags) run(ctx context.Context, paths []string, stdout, stderr io.Writer) error {
	began := time.Now()
	if f.repeat < 1 {
		return fmt.Errorf("--repeat %d: want 1 or more", f.repeat)
	}
	sources, err := f.load(paths)
	if err != nil {
		return err
	}
	output, err := report.NewOutput(f.out)
	if err != nil {
		return fmt.Errorf("--out: %w", err)
	}
	total := len(sources) * f.repeat
	parallel := min(f.parallel, total)
	pool, err := runner.NewPool(parallel, stderr)
	if err != nil {
		return environmental{err}
	}
	defer pool.Close()
	fmt.Fprintf(stderr, "Starting %s for %s\n", count(parallel, "control plane"), count(total, "run"))

	tally := &tally{stdout: stdout, output: output, flags: &f.common, results: map[int]report.Result{}, told: map[string]bool{}}
	var runs errgroup.Group
	runs.SetLimit(parallel)
	for n := 0; n < total && ctx.Err() == nil; n++ {
		source := sources[n/f.repeat]
		runs.Go(func() error {
			result := pool.Run(ctx, runner.Job{Source: source, Dir: output.RunDir(n+1, source)})
			if result.Err != nil && ctx.Err() != nil {
				return nil // interrupted, which is no result
			}
			return tally.add(n, result)
		})
	}
	if err := errors.Join(runs.Wait(), tally.finish(time.Since(began))); err != nil {
		return environmental{fmt.Errorf("saving the results: %w", err)}
	}
	if len(tally.results) < total {
		fmt.Fprintf(stderr, "Interrupted after %d of %s\n", len(tally.results), count(total, "run"))
		tally.exits = append(tally.exits, exitError)
	}
	return worst(tally.exits)
}

// A tally prints and saves results as they come.
type tally struct {
	stdout io.Writer
	output *report.Output
	flags  *common

	mu      sync.Mutex
	results map[int]report.Result
	exits   []exit
	// told has the failures whose story has been printed.
	told map[string]bool
}

func (t *tally) add(n int, r *runner.Result) error {
	saved, err := t.output.SaveRun(r)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.results[n], t.exits = saved, append(t.exits, exitOf(r))
	if key := fmt.Sprint(r.Source.File(), r.Source.ID(), r.Verdict(), report.Broken(r), r.Err); t.told[key] {
		fmt.Fprint(t.stdout, report.Brief(r))
	} else {
		t.told[key] = true
		fmt.Fprint(t.stdout, report.Full(r, t.flags.replay(r.Source)))
	}
	return err
}

func (t *tally) finish(took time.Duration) error {
	saved := report.Report{Seconds: report.Seconds(took), Runs: len(t.results)}
	verdicts := map[runner.Verdict]int{}
	for _, n := range slices.Sorted(maps.Keys(t.results)) {
		saved.Results = append(saved.Results, t.results[n])
		verdicts[t.results[n].Verdict]++
	}
	parts := []string{fmt.Sprintf("%d passed", verdicts[runner.Pass]), fmt.Sprintf("%d failed", verdicts[runner.Violation])}
	if n := verdicts[runner.Inconclusive]; n > 0 {
		parts = append(parts, fmt.Sprintf("%d inconclusive", n))
	}
	if n := verdicts[runner.Error]; n > 0 {
		parts = append(parts, count(n, "error"))
	}
	fmt.Fprintf(t.stdout, "%s in %.1fs\n", strings.Join(parts, ", "), took.Seconds())
	return t.output.SaveReport(saved)
}

func exitOf(r *runner.Result) exit {
	if r.BadFile() {
		return exitUsage
	}
	return map[runner.Verdict]exit{
		runner.Violation: exitViolation, runner.Inconclusive: exitInconclusive, runner.Error: exitError,
	}[r.Verdict()]
}

func worst(exits []exit) error {
	for _, code := range precedence {
		if slices.Contains(exits, code) {
			return code
		}
	}
	return nil
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
