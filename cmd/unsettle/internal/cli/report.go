package cli

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/unsettle-k8s/unsettle/internal/report"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

func newReportCommand() *cobra.Command {
	var out string
	cmd := &cobra.Command{
		Use:   "report DIR...",
		Short: "Merge and show the results in --out folders",
		Long: `report merges the results of runs or shards, and exits as one command that had
done it all would have. A missing shard is inconclusive.`,
		Example: "  unsettle report shard-1 shard-2 shard-3 --out merged",
		Args:    cobra.MinimumNArgs(1),
		RunE:    func(cmd *cobra.Command, dirs []string) error { return merge(dirs, out, cmd.OutOrStdout()) },
	}
	cmd.Flags().StringVar(&out, "out", "", "write the merged report.json to this `folder`")
	return cmd
}

func merge(dirs []string, out string, stdout io.Writer) (err error) {
	reports := make([]report.Report, len(dirs))
	named := map[string]bool{}
	for i, dir := range dirs {
		path, _ := filepath.Abs(dir) // without a working directory, reading reports it
		if named[path] {
			return fmt.Errorf("%s is named twice, and would be counted twice", dir)
		}
		named[path] = true
		if reports[i], err = report.Read(dir); err != nil {
			return err
		}
	}
	merged, err := report.Merge(reports)
	if err != nil {
		return err
	}

	var exits []exit
	for _, r := range merged.Results {
		if r.Verdict != runner.Pass {
			fmt.Fprint(stdout, r)
		}
	}
	for _, e := range merged.Explorations {
		for _, f := range e.Findings {
			fmt.Fprintf(stdout, "%s  %s\n", f, scenario.Display(f.File))
		}
		fmt.Fprint(stdout, e)
		if missing := e.MissingShards(); len(missing) > 0 {
			fmt.Fprintf(stdout, "  Missing: shard %s\n", strings.Join(missing, ", "))
			exits = append(exits, exitInconclusive)
		}
	}
	if merged.Interrupted {
		fmt.Fprintln(stdout, "Interrupted, so these results are incomplete")
	}
	fmt.Fprintf(stdout, "%s, from %s\n", verdicts(merged.Results), report.Count(merged.Runs, "run"))

	if out != "" {
		output, err := report.NewOutput(out)
		if err == nil {
			err = output.SaveMerged(merged)
		}
		if err != nil {
			return environmental{fmt.Errorf("--out: %w", err)}
		}
	}
	return exitOf(merged, exits...)
}
