package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/unsettle-k8s/unsettle/internal/backend/process"
	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/record"
	"github.com/unsettle-k8s/unsettle/internal/record/convert"
	"github.com/unsettle-k8s/unsettle/internal/report"
	"github.com/unsettle-k8s/unsettle/internal/report/escape"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

type recordFlags struct {
	common
	to string
}

func newRecordCommand() *cobra.Command {
	var flags recordFlags
	cmd := &cobra.Command{
		Use:   "record [flags] [-- COMMAND...]",
		Short: "Turn what a command does with the cluster into scenarios",
		Long: `record starts the cluster and the controller, and runs a command, or else your
shell, with a KUBECONFIG that leads there. What it does is judged by the built-in
invariants, replayed, and written to --to as a scenario for each namespace.

The command's input, output and exit code pass through. If it succeeds and an
invariant is broken, the exit code is 1.`,
		Example: `  unsettle record -- chainsaw test tests/e2e
  unsettle record -- go test -count=1 ./test/e2e
  unsettle record --to scenarios/bug-123`,
		RunE: func(cmd *cobra.Command, args []string) error {
			return flags.record(cmd.Context(), args, process.Streams{In: cmd.InOrStdin(), Out: cmd.OutOrStdout(), Err: cmd.ErrOrStderr()})
		},
	}
	flags.register(cmd)
	cmd.Flags().SetInterspersed(false)
	cmd.Flags().StringVar(&flags.to, "to", filepath.Join("scenarios", "recorded"), "the `folder` for the scenarios")
	cmd.Flag("config").Usage = "the config `file` (default: the nearest unsettle.yaml at or above --to, or the working folder)"
	for _, name := range choosingFlags {
		cmd.Flag(name).Hidden = true
	}
	return cmd
}

// choosingFlags pick among scenarios, which record does not have yet.
var choosingFlags = []string{"run", "selector", "fail-fast"}

func (f *recordFlags) record(ctx context.Context, args []string, streams process.Streams) error {
	// Ctrl-C ends the command and leaves time for the replays. These end both.
	outer, stop := signal.NotifyContext(context.WithoutCancel(ctx), syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	command := process.Attached{Command: args, Streams: streams, Stop: syscall.SIGTERM}
	if len(args) == 0 {
		command.Command, command.Stop = []string{cmp.Or(os.Getenv("SHELL"), "/bin/sh")}, syscall.SIGHUP // a shell ignores SIGTERM
	}
	dir, stub, err := f.prepare(command.Command[0])
	if err != nil {
		return printable(err)
	}
	// Standard output is the command's alone.
	s, err := f.open([]string{stub}, streams.Err, streams.Err)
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

	r := record.Run(ctx, s.pool, runner.Job{Source: s.sources[0], Dir: s.output.RunDir(1, s.sources[0])}, command, func(namespace string) {
		if fmt.Fprintf(s.stderr, "Recording, with %s as the namespace\n", namespace); len(args) == 0 {
			fmt.Fprintln(s.stderr, "Use kubectl as usual, and leave this shell to finish")
		}
	})
	interrupted := ctx.Err() != nil
	s.report.Interrupted = interrupted
	replaying, stopReplays := signal.NotifyContext(outer, os.Interrupt)
	defer stopReplays()
	s.tellEnd(r, interrupted, f.again(args))
	var unsaved error
	if r.Ran {
		unsaved = s.keep(replaying, dir, r)
	}
	verdict := s.finish(time.Since(s.began))
	switch {
	case unsaved != nil:
		return environmental{printable(unsaved)}
	case interrupted || replaying.Err() != nil:
		return exitError
	case r.Code != 0 && !r.Stopped:
		return exit(r.Code)
	}
	return verdict
}

// prepare refuses what would fail only later. It returns the folder to write to, and a scenario that stands for the session.
func (f *recordFlags) prepare(program string) (dir, stub string, err error) {
	for _, name := range choosingFlags {
		if f.given(name) {
			return "", "", fmt.Errorf("--%s does not go with record; put the command's own flags after it", name)
		}
	}
	if _, err := exec.LookPath(program); err != nil {
		return "", "", fmt.Errorf("cannot run %s: %w", program, errors.Unwrap(err))
	}
	if dir, err = filepath.Abs(f.to); err == nil {
		err = record.CheckDir(dir)
	}
	if err != nil {
		return "", "", fmt.Errorf("--to %s: %w", f.to, err)
	}
	here, _ := os.Getwd() // without it, --to has failed or is enough
	config := cmp.Or(f.config, load.NearestConfig(dir), load.NearestConfig(here))
	if config == "" {
		return "", "", fmt.Errorf("there is no unsettle.yaml in %s or above it; write one with `unsettle init`, or give --config", f.to)
	}
	stub = filepath.Join(dir, "session")
	f.texts = map[string][]byte{stub: load.Stub(config)}
	return dir, stub, nil
}

// again is the command that makes the same recording.
func (f *recordFlags) again(args []string) string {
	words := []string{"unsettle", "record"}
	for _, name := range []string{"config", "to", "deadline"} {
		if f.given(name) {
			words = append(words, "--"+name, f.command.Flag(name).Value.String())
		}
	}
	for _, pair := range f.set {
		words = append(words, "--set", pair)
	}
	if words = append(words, f.replayFlags()...); len(args) > 0 {
		words = append(append(words, "--"), args...)
	}
	return shellescape.QuoteCommand(words)
}

// tellEnd says how the command ended, and what the invariants make of the session.
func (s *session) tellEnd(r *record.Recording, interrupted bool, again string) {
	program := escape.Terminal(r.Program)
	switch {
	case interrupted && !r.Ran:
		fmt.Fprintf(s.stderr, "Interrupted before %s had started\n", program)
	case interrupted:
		fmt.Fprintf(s.stderr, "\nInterrupted; keeping what %s did until then. Ctrl-C again skips the replays\n", program)
	case r.Stopped:
		fmt.Fprintf(s.stderr, "The run ended early, so %s was stopped; keeping what it did until then\n", program)
	case r.Code != 0:
		fmt.Fprintf(s.stderr, "%s failed with exit code %d; keeping what it did\n", program, r.Code)
	}
	if !interrupted {
		s.report.Runs++
		s.add(report.NewRun(r.Result, again))
	}
}

// keep replays and writes the session's scenarios, and says what became of each.
func (s *session) keep(ctx context.Context, dir string, r *record.Recording) error {
	var drafts []convert.Draft
	for _, draft := range convert.Scenarios(r.Session) {
		if len(draft.Scenario.Steps) > 0 {
			drafts = append(drafts, draft)
		} else {
			tellOmitted(s.stderr, draft)
		}
	}
	if len(drafts) == 0 {
		fmt.Fprintf(s.stderr, "Nothing to keep: %s changed nothing through $KUBECONFIG\n", escape.Terminal(r.Program))
		return nil
	}
	fmt.Fprintf(s.stderr, "Replaying %s\n", report.Count(len(drafts), "scenario"))
	writer := record.Writer{Source: s.sources[0], Session: r.History, Dir: dir, Replay: func(ctx context.Context, source *load.Source) *finished.Run {
		if ctx.Err() != nil {
			return &finished.Run{Source: source, Err: ctx.Err()}
		}
		return s.pool.Run(ctx, runner.Job{Source: source, AsWritten: true})
	}}
	var mu sync.Mutex
	var passed, apart int
	var replays errgroup.Group
	replays.SetLimit(min(s.pool.Size(), cmp.Or(s.flags.parallel, (len(drafts)+runsPerWorker-1)/runsPerWorker)))
	for _, draft := range drafts {
		replays.Go(func() error {
			kept, err := writer.Keep(ctx, draft)
			if err != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			if tellKept(s.stderr, kept, draft); kept.Reason == "" {
				passed++
			} else {
				apart++
			}
			return nil
		})
	}
	err := replays.Wait()
	summary := fmt.Sprintf("Wrote %s to %s", report.Count(passed, "scenario"), scenario.Display(dir))
	if apart > 0 {
		summary += fmt.Sprintf(", and set %d apart in %s", apart, scenario.Display(filepath.Join(dir, record.ApartDir)))
	}
	fmt.Fprintln(s.stderr, escape.Terminal(summary))
	return err
}

func tellKept(out io.Writer, kept record.Kept, draft convert.Draft) {
	text := fmt.Sprintf("KEPT %s  %s\n", scenario.Display(kept.File), report.Count(kept.Steps, "step"))
	if kept.Reason != "" {
		text = fmt.Sprintf("APART %s  %s\n", scenario.Display(kept.File), kept.Reason)
	}
	for _, assertion := range kept.Refuted {
		text += "  Left out, as a replay did not bear it out: " + assertion + "\n"
	}
	fmt.Fprint(out, escape.Terminal(text))
	tellOmitted(out, draft)
}

func tellOmitted(out io.Writer, draft convert.Draft) {
	for _, what := range draft.Omitted {
		fmt.Fprintln(out, escape.Terminal("  Not replayed: "+what))
	}
}
