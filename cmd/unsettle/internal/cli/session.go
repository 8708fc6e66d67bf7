package cli

import (
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/report"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// A session is what `run` and `explore` share: scenarios, workers, and a report to fill.
type session struct {
	flags          *common
	stdout, stderr io.Writer
	sources        []*scenario.Source
	output         *report.Output
	pool           *runner.Pool
	report         report.Report
}

func (c *common) open(paths []string, stdout, stderr io.Writer) (s *session, err error) {
	s = &session{flags: c, stdout: stdout, stderr: stderr}
	if s.sources, err = c.load(paths); err != nil {
		return nil, err
	}
	if s.output, err = report.NewOutput(c.out); err != nil {
		return nil, fmt.Errorf("--out: %w", err)
	}
	return s, nil
}

// addResult prints text, and saves the result.
func (s *session) addResult(r *runner.Result, text string) error {
	fmt.Fprint(s.stdout, text)
	saved, err := s.output.SaveRun(r)
	s.report.Results = append(s.report.Results, saved)
	return err
}

// finish writes the report, and returns the exit code.
func (s *session) finish(took time.Duration) error {
	s.report.Seconds = report.Seconds(took)
	if err := s.output.SaveReport(s.report); err != nil {
		return environmental{fmt.Errorf("saving the results: %w", err)}
	}
	if s.report.Interrupted {
		fmt.Fprintln(s.stderr, "Interrupted; the results so far are in", s.flags.out)
	}
	return exitOf(s.report)
}

// exitOf returns the most serious of a report's exit codes, or nil for a pass.
func exitOf(r report.Report, more ...exit) error {
	exits := more
	if r.Interrupted {
		exits = append(exits, exitError)
	}
	for _, result := range r.Results {
		code := map[runner.Verdict]exit{runner.Violation: exitViolation, runner.Inconclusive: exitInconclusive, runner.Error: exitError}[result.Verdict]
		if result.BadFile {
			code = exitUsage
		}
		exits = append(exits, code)
	}
	for _, code := range []exit{exitViolation, exitUsage, exitError, exitInconclusive} {
		if slices.Contains(exits, code) {
			return code
		}
	}
	return nil
}
