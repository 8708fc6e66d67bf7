package cli

import (
	"fmt"
	"io"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/unsettle-k8s/unsettle/internal/backend/process"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/report/escape"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
	"github.com/unsettle-k8s/unsettle/internal/scenario/scaffold"
	"github.com/unsettle-k8s/unsettle/internal/tryout"
)

func newInitCommand() *cobra.Command {
	options, try := scaffold.Options{Output: process.Output}, true
	cmd := &cobra.Command{
		Use:   "init [DIR]",
		Short: "Write a config and the first scenarios",
		Long: `Read the project's Dockerfile and Makefile, and find the controller's program,
its manifests and its samples. Build and start it, and keep what reconciles.
Then write a config, and a scenario for each sample that was chosen. What cannot
be found gets a template to fill in. A file that exists is left as it is.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir, out := append(args, ".")[0], cmd.OutOrStdout()
			plan, err := planFor(cmd, dir, options, try)
			if err != nil {
				return err
			}
			result, err := scaffold.Write(dir, plan, options)
			fmt.Fprintln(out)
			for _, path := range result.Written {
				fmt.Fprintln(out, "Wrote", path)
			}
			for _, path := range result.Kept {
				fmt.Fprintf(out, "Kept %s, which exists\n", path)
			}
			if err != nil {
				return err
			}
			if len(result.Written) > 0 {
				printList(out, "Left out:", result.LeftOut)
				printList(out, "To do:", result.ToDo)
			}
			scenarios := shellescape.Quote(result.Scenarios)
			fmt.Fprintf(out, "\nNext, see that the controller comes up healthy, and then look for bugs:\n  unsettle run %s\n  unsettle hunt\n", scenarios)
			fmt.Fprintln(out, "Commit the files above, and add .unsettle/ to .gitignore.")
			return nil
		},
	}
	cmd.Flags().BoolVar(&options.Schema, "schema", false, "also write "+scaffold.SchemaFile+", and point editors at it from the new files")
	cmd.Flags().BoolVar(&options.Workflow, "workflow", false, "also write a GitHub workflow that hunts each pull request against its base")
	cmd.Flags().BoolVar(&try, "try", true, "build and start the controller, to see what works; --try=false only reads the files")
	return cmd
}

// planFor works out how to set a project up, unless it has a config.
func planFor(cmd *cobra.Command, dir string, options scaffold.Options, try bool) (scaffold.Plan, error) {
	if load.ConfigIn(dir) != "" {
		return scaffold.Plan{}, nil
	}
	if !try {
		plan, err := scaffold.Likeliest(dir, options)
		printList(cmd.OutOrStdout(), "Chosen:", plan.Reasons())
		return plan, err
	}
	plans, err := scaffold.Plans(dir, options)
	if err != nil {
		return scaffold.Plan{}, err
	}
	choice := tryout.Choose(cmd.Context(), dir, plans, tryout.Options{Load: load.Options{Output: options.Output}, Progress: cmd.ErrOrStderr()})
	if cmd.Context().Err() != nil {
		return scaffold.Plan{}, errNothingWritten
	}
	printList(cmd.OutOrStdout(), "Chosen:", choice.Reasons())
	if len(choice.Controllers) > 0 && choice.Obstacle != "" {
		choice.ToDo = lists.Add(choice.ToDo, choice.Obstacle)
	}
	return choice.Plan, nil
}

func printList(out io.Writer, title string, lines []string) {
	if len(lines) > 0 {
		fmt.Fprint(out, escape.Terminal(fmt.Sprintf("\n%s\n- %s\n", title, strings.Join(lines, "\n- "))))
	}
}
