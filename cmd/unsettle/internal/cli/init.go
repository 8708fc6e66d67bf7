package cli

import (
	"fmt"
	"io"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/unsettle-k8s/unsettle/internal/backend/process"
	"github.com/unsettle-k8s/unsettle/internal/report/escape"
	"github.com/unsettle-k8s/unsettle/internal/scenario/scaffold"
)

func newInitCommand() *cobra.Command {
	options := scaffold.Options{Output: process.Output}
	cmd := &cobra.Command{
		Use:   "init [DIR]",
		Short: "Write a config and the first scenarios",
		Long: `Find the controller's program, its kustomization, Helm chart or plain manifests,
and its samples. Write a config, and a scenario for each sample that the CRDs
allow. What cannot be found gets a template to fill in. A file that exists is
left as it is.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			result, err := scaffold.Write(append(args, ".")[0], options)
			out := cmd.OutOrStdout()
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
			return nil
		},
	}
	cmd.Flags().BoolVar(&options.Schema, "schema", false, "also write "+scaffold.SchemaFile+", and point editors at it from the new files")
	cmd.Flags().BoolVar(&options.Workflow, "workflow", false, "also write a GitHub workflow that hunts each pull request against its base")
	return cmd
}

func printList(out io.Writer, title string, lines []string) {
	if len(lines) > 0 {
		fmt.Fprint(out, escape.Terminal(fmt.Sprintf("\n%s\n- %s\n", title, strings.Join(lines, "\n- "))))
	}
}
