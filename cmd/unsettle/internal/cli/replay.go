package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"mvdan.cc/sh/v3/shell"

	"github.com/unsettle-k8s/unsettle/internal/campaign"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/report"
	"github.com/unsettle-k8s/unsettle/internal/report/escape"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

type replayFlags struct {
	common
	wait time.Duration
}

func newReplayCommand() *cobra.Command {
	var f replayFlags
	cmd := &cobra.Command{
		Use:   "replay [DIR]",
		Short: "Replay a hunt's findings on kind, and mark each in its report",
		Long: `replay runs each finding in a hunt's --out folder on a kind cluster, with stand-in
pods, and marks it as seen, not seen, or not possible there. The runs are saved
in DIR/kind. It exits with 3 if a finding was not seen.`,
		Example: `  unsettle replay
  unsettle replay .unsettle --wait 15m`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return f.replayAll(cmd.Context(), append(args, defaultOut)[0], cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	f.cluster = onKind
	f.registerKind(cmd, true)
	cmd.Flags().DurationVar(&f.wait, "wait", 30*time.Second, "the most real `time` that stands for an advance step")
	cmd.Flags().StringArrayVar(&f.set, "set", nil, setUsage)
	cmd.Flags().BoolVarP(&f.verbose, "verbose", "v", false, verboseUsage)
	return cmd
}

// A replay is one finding on its way to kind.
type replay struct {
	report.Finding
	flags  common
	source *load.Source
	// skipped is the longest advance that was cut.
	skipped scenario.Duration
}

func (f *replayFlags) replayAll(ctx context.Context, dir string, stdout, stderr io.Writer) error {
	if f.wait <= 0 {
		return fmt.Errorf("--wait %s: want a duration above zero", f.wait)
	}
	replays, err := f.read(dir)
	if err != nil {
		return printable(err)
	}
	if len(replays) == 0 {
		fmt.Fprintln(stdout, "There is no finding to replay in", scenario.Display(dir))
		return nil
	}
	var sources []*load.Source
	for _, r := range replays {
		sources = append(sources, r.source)
	}
	f.out = filepath.Join(dir, onKind)
	s, err := f.session(sources, stdout, stderr)
	if err != nil {
		return err
	}
	if err := s.startPool(ctx, 1); err != nil {
		return err
	}
	defer s.pool.Close()
	if err := s.begin(); err != nil {
		return err
	}
	defer s.output.Release()

	var summary string
	var outcome error
	for _, r := range replays {
		mark := r.perform(ctx, s)
		if ctx.Err() != nil {
			break
		}
		if err := report.MarkOnKind(dir, r.File, mark); err != nil {
			return environmental{fmt.Errorf("marking the finding: %w", printable(err))}
		}
		if summary += fmt.Sprintf("%s\n  %s\n", cmp.Or(r.Title, r.Name), mark); mark.Result == coverage.NotSeen {
			outcome = exitInconclusive
		}
	}
	fmt.Fprint(stdout, escape.Terminal(summary))
	s.report.Interrupted, s.report.Seconds = ctx.Err() != nil, report.Seconds(time.Since(s.began))
	if err := cmp.Or(s.output.SaveReport(s.report), s.unsaved); err != nil {
		return environmental{fmt.Errorf("saving the results: %w", printable(err))}
	}
	if s.report.Interrupted || s.erred() {
		return exitError
	}
	return outcome
}

// read loads each finding's file with the flags that its hunt had.
func (f *replayFlags) read(dir string) (replays []replay, err error) {
	saved, err := report.Read(dir)
	if err != nil {
		return nil, err
	}
	for _, finding := range saved.Findings() {
		r := replay{Finding: *finding, flags: f.common}
		words, err := shell.Fields(saved.ResultOf(*finding).Replay, func(string) string { return "" })
		if err == nil {
			own := pflag.NewFlagSet("", pflag.ContinueOnError)
			own.ParseErrorsAllowlist.UnknownFlags = true
			r.flags.registerLoading(own)
			err = own.Parse(words)
		}
		if err != nil {
			return nil, fmt.Errorf("the replay command of %s: %w", scenario.Display(r.File), err)
		}
		r.flags.set = slices.Concat(r.flags.set, f.set)
		sources, err := r.flags.load([]string{r.File})
		if err != nil {
			return nil, err
		}
		if r.source, r.skipped, err = campaign.OnRealClock(sources[0], scenario.Duration(f.wait)); err != nil {
			return nil, err
		}
		replays = append(replays, r)
	}
	return replays, nil
}

// perform gives a finding that shows only now and then a few runs.
func (r replay) perform(ctx context.Context, s *session) (mark coverage.OnKind) {
	const chances = 3
	for n := 0; n == 0 || n < chances && r.Reproduced < r.Replays && mark.Result == coverage.NotSeen; n++ {
		s.report.Runs++
		result := s.pool.Run(ctx, runner.Job{Source: r.source, Dir: s.output.RunDir(s.report.Runs, r.source)})
		if ctx.Err() != nil {
			break
		}
		run := report.NewRun(result, r.flags.replay(r.source))
		s.add(run)
		mark = campaign.OnKind(r.Finding, result, run.Result, r.skipped)
	}
	return mark
}
