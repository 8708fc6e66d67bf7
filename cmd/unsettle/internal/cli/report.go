package cli

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/report"
	"github.com/unsettle-k8s/unsettle/internal/report/escape"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
	"github.com/unsettle-k8s/unsettle/internal/search/corpus"
)

type reportFlags struct {
	out        string
	filter     string
	invariants []string
	set        []string
	verbose    bool
}

func newReportCommand() *cobra.Command {
	var f reportFlags
	cmd := &cobra.Command{
		Use:   "report DIR...",
		Short: "Show saved results again, merge them, or judge them by new invariants",
		Long: `report needs no cluster. It prints the results in --out folders, and exits as one
command that had done it all would have. A missing shard is inconclusive.

Given one folder and no flag that changes the results, it draws report.html,
junit.xml, summary.md and report.sarif there again. Otherwise it writes only to --out.`,
		Example: `  unsettle report .unsettle -v
  unsettle report shard-1 shard-2 shard-3 --out merged
  unsettle report .unsettle --invariants stricter.yaml`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, dirs []string) error {
			return f.report(dirs, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.out, "out", "", "write the reports to this `folder`")
	flags.StringVar(&f.filter, "run", "", "take only runs whose scenario, folder/scenario or folder under runs/ fits this `regex`")
	flags.StringArrayVar(&f.invariants, "invariants", nil, "also judge each saved history by the invariants in this `file`; may be repeated")
	flags.StringArrayVar(&f.set, "set", nil, "set a variable for --invariants, as `NAME=VALUE`; may be repeated")
	flags.BoolVarP(&f.verbose, "verbose", "v", false, verboseUsage)
	return cmd
}

func (f *reportFlags) report(dirs []string, stdout, stderr io.Writer) error {
	r, err := f.read(dirs)
	if err != nil {
		return printable(err)
	}
	var output *report.Output
	if f.out != "" {
		if output, err = report.NewOutput(f.out); err != nil {
			return fmt.Errorf("--out: %w", err)
		}
	}
	c := newConsole(stdout, f.verbose)
	if len(f.invariants) > 0 {
		if err := f.judge(r.Results); err != nil {
			return printable(err)
		}
	}
	for i, result := range r.Results {
		run := &report.Run{Result: result}
		if c.tellsStory(result) {
			if run, err = result.Open(); err != nil {
				if _, newer := errors.AsType[report.NewerFormat](err); newer {
					return printable(err)
				}
				fmt.Fprintln(stderr, "Part of a run is missing:", printable(err))
			} else if run.History != nil {
				run.Retell()
				r.Results[i] = run.Result
			}
		}
		c.print(run)
	}
	var exits []exit
	for _, e := range r.Explorations {
		for _, finding := range e.Findings {
			fmt.Fprintf(stdout, "%s  %s\n", finding, escape.Terminal(scenario.Display(finding.File)))
		}
		if fmt.Fprint(stdout, e); len(e.MissingShards()) > 0 {
			exits = append(exits, exitInconclusive)
		}
	}
	if r.Hunt != nil {
		for _, finding := range r.Hunt.Findings {
			fmt.Fprintf(stdout, "%s  %s\n", finding.Headline(), escape.Terminal(scenario.Display(finding.File)))
		}
		fmt.Fprint(stdout, r.Hunt)
		if len(r.Hunt.MissingShards())+len(r.Hunt.Doubts()) > 0 {
			exits = append(exits, exitInconclusive)
		}
	}
	for _, gap := range r.Gaps() {
		fmt.Fprintln(stdout, escape.Terminal(gap))
	}
	fmt.Fprintf(stdout, "%s%s, from %s\n", r.FixedText(c.style), r.Tally(), report.Count(r.Runs, "run"))
	c.tellGitHub(r, stderr)

	if output != nil {
		defer output.Release()
		err := output.Claim(stderr)
		if err == nil {
			err = errors.Join(output.SaveReport(r), corpus.Gather(output.Dir(), dirs))
		}
		if err != nil {
			fmt.Fprintln(stderr, "--out:", printable(err))
			exits = append(exits, exitError)
		}
	} else if len(dirs) == 1 && f.filter == "" && len(f.invariants) == 0 {
		if output, err = report.NewOutput(dirs[0]); err == nil {
			err = output.Redraw(r)
		}
		if err != nil { // it may be read-only, which says nothing of the results
			fmt.Fprintln(stderr, "Cannot draw the report in place; give --out:", printable(err))
		}
	}
	return exitOf(r, exits...)
}

// read merges the folders' reports, and keeps the runs that --run selects.
func (f *reportFlags) read(dirs []string) (merged report.Report, err error) {
	filter, err := regexp.Compile(f.filter)
	if err != nil {
		return merged, fmt.Errorf("--run: %w", err)
	}
	if len(f.set) > 0 && len(f.invariants) == 0 {
		return merged, errors.New("--set goes only with --invariants")
	}
	reports := make([]report.Report, len(dirs))
	named := map[string]bool{}
	for i, dir := range dirs {
		path := scenario.Absolute(dir)
		if named[path] {
			return merged, fmt.Errorf("%s is named twice, and would be counted twice", dir)
		}
		named[path] = true
		if reports[i], err = report.Read(dir); err != nil {
			return merged, err
		}
	}
	if merged, err = report.Merge(reports); err != nil || f.filter == "" {
		return merged, err
	}
	found := len(merged.Results)
	unwanted := func(r report.Result) bool {
		return !filter.MatchString(r.Scenario) && !filter.MatchString(r.Name()) && (r.Dir == "" || !filter.MatchString(filepath.Base(r.Dir)))
	}
	merged.Results = slices.DeleteFunc(merged.Results, unwanted)
	if merged.Hunt != nil && len(merged.Results) == 0 { // it may want the run of a story or a note
		merged.Results, merged.Hunt = slices.DeleteFunc(merged.Hunt.Runs, unwanted), nil
	}
	merged.Explorations = slices.DeleteFunc(merged.Explorations, func(e report.Exploration) bool { return !filter.MatchString(e.Scenario) })
	if len(merged.Results) == 0 {
		return merged, fmt.Errorf("--run %s fits none of the %d results", f.filter, found)
	}
	return merged, nil
}

// judge replaces each result by what the new invariants make of it. One with no history cannot pass them.
func (f *reportFlags) judge(results []report.Result) error {
	set, problems := variables(f.set)
	if len(problems) > 0 {
		return errors.Join(problems...)
	}
	judged := 0
	for i, result := range results {
		if result.Verdict == oracle.Error || result.Verdict == oracle.Skipped {
			continue
		}
		run, err := result.Open()
		if run.History == nil && err != nil {
			return err
		}
		if run.History == nil {
			if result.Verdict == oracle.Pass {
				run.Verdict, run.Reasons = oracle.Inconclusive, []string{"no history was saved for the new invariants to judge"}
				run.Retell()
			}
		} else if err := judgeRun(run, f.invariants, set); err != nil {
			return err
		} else {
			judged++
		}
		results[i] = run.Result
	}
	if judged == 0 {
		return errors.New("--invariants: no run here has a saved history")
	}
	return nil
}

func judgeRun(run *report.Run, files []string, set map[string]string) error {
	s, err := load.Invariants(files, set, run.History)
	if err != nil {
		return fmt.Errorf("%w\nwhile judging %s; --run selects other runs", err, run.Name())
	}
	return run.Judge(s)
}
