package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/redact"
	"github.com/unsettle-k8s/unsettle/internal/report"
	"github.com/unsettle-k8s/unsettle/internal/report/escape"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

// checkpointShare keeps rewriting report.json to one part in this many of the time.
const checkpointShare = 50

// A session is what `run`, `explore` and `hunt` share: scenarios, workers, and a report to fill.
type session struct {
	*console
	flags   *common
	stderr  io.Writer
	sources []*load.Source
	output  *report.Output
	pool    *runner.Pool
	report  report.Report
	// halved is as the pool's option.
	halved bool

	began, nextCheckpoint time.Time
	// unsaved is the first failure to save. The runs go on, as the console still shows them.
	unsaved error
}

func (c *common) open(paths []string, stdout, stderr io.Writer) (*session, error) {
	sources, err := c.load(paths)
	if err != nil {
		return nil, printable(err)
	}
	return c.session(sources, stdout, stderr)
}

func (c *common) session(sources []*load.Source, stdout, stderr io.Writer) (s *session, err error) {
	s = &session{console: newConsole(stdout, c.verbose), flags: c, stderr: stderr, began: time.Now(), sources: sources}
	if s.output, err = report.NewOutput(c.out); err != nil {
		return nil, fmt.Errorf("--out: %w", err)
	}
	for _, pair := range c.set {
		if name, value, _ := strings.Cut(pair, "="); strings.HasPrefix(value, redact.Mark) {
			fmt.Fprintf(stderr, "--set %s has the mark of a hidden value. Give the true one, or the result may differ\n", escape.Terminal(name))
		}
	}
	return s, nil
}

// printable is for errors that quote a file.
func printable(err error) error { return errors.New(escape.Terminal(err.Error())) }

// begin claims --out until finish, and replaces an earlier command's report, whose runs are about to be overwritten.
func (s *session) begin() error {
	err := s.output.Claim(s.stderr)
	if err == nil {
		err = s.output.SaveReport(report.Report{Interrupted: true})
	}
	if err != nil {
		s.output.Release()
		return environmental{fmt.Errorf("saving the results: %w", err)}
	}
	return nil
}

// skip reports, and takes out, the scenarios for which why has a reason.
func (s *session) skip(why func(*load.Source) string) {
	s.sources = slices.DeleteFunc(s.sources, func(source *load.Source) bool {
		reason := why(source)
		if reason != "" {
			s.add(report.NewRun(runner.Job{Source: source}.Skipped(reason), ""))
		}
		return reason != ""
	})
}

// add saves a run, and prints it.
func (s *session) add(run *report.Run) {
	run.DoubtSkip(s.flags.allowSkips)
	saved, err := s.output.SaveRun(run)
	s.print(run)
	s.report.Results = append(s.report.Results, saved)
	s.checkpoint(err)
}

// checkpoint notes how saving went, and leaves a report that would survive the process being killed.
func (s *session) checkpoint(err error) {
	if start := time.Now(); start.After(s.nextCheckpoint) {
		soFar := s.report
		soFar.Seconds, soFar.Interrupted = report.Seconds(time.Since(s.began)), true
		_ = s.output.SaveJSON(soFar) // finish reports it, unless it has passed by then
		s.nextCheckpoint = start.Add(time.Since(start) * checkpointShare)
	}
	if err != nil && s.unsaved == nil {
		s.unsaved = err
		fmt.Fprintln(s.stderr, "Cannot save a run, but going on:", printable(err))
	}
}

func (s *session) failed() bool {
	return slices.ContainsFunc(s.report.Results, report.Result.FailsBuild)
}

func (s *session) erred() bool {
	return slices.ContainsFunc(s.report.Results, func(r report.Result) bool { return r.Verdict == oracle.Error })
}

// finish writes the report, and returns the exit code.
func (s *session) finish(took time.Duration) error {
	defer s.output.Release()
	s.report.Seconds = report.Seconds(took)
	var exits []exit
	if err := cmp.Or(s.output.SaveReport(s.report), s.unsaved); err != nil {
		fmt.Fprintln(s.stderr, "saving the results:", printable(err))
		exits = append(exits, exitError)
	} else if s.failed() {
		fmt.Fprintln(s.stderr, "Report:", scenario.Display(s.output.Page()))
	}
	s.tellGitHub(s.report, s.stderr)
	if s.report.Interrupted {
		fmt.Fprintln(s.stderr, "Interrupted; the results so far are in", scenario.Display(s.output.Dir()))
	}
	return exitOf(s.report, exits...)
}

// exitOf returns the most serious of a report's exit codes, or nil for a pass.
func exitOf(r report.Report, more ...exit) error {
	exits := more
	if r.Interrupted {
		exits = append(exits, exitError)
	}
	if len(r.Results) > 0 && !slices.ContainsFunc(r.Results, func(result report.Result) bool { return result.Verdict != oracle.Skipped }) {
		exits = append(exits, exitInconclusive)
	}
	for _, result := range r.Results {
		code := map[oracle.Verdict]exit{oracle.Violated: exitViolation, oracle.Inconclusive: exitInconclusive, oracle.Error: exitError}[result.Verdict]
		if result.BadFile {
			code = exitUsage
		}
		if result.FailsBuild() {
			exits = append(exits, code)
		}
	}
	for _, code := range []exit{exitViolation, exitUsage, exitError, exitInconclusive} {
		if slices.Contains(exits, code) {
			return code
		}
	}
	return nil
}
