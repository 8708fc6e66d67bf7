package cli

import (
	"fmt"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/unsettle-k8s/unsettle/internal/scenario/scaffold"
)

func newInitCommand() *cobra.Command {
	var options scaffold.Options
	cmd := &cobra.Command{
		Use:   "init [DIR]",
		Short: "Write a config and a first scenario",
		Long: `In a kubebuilder or operator-sdk project, write a config for its manager and a
scenario from its samples. Elsewhere, write templates to fill in. A file that
exists is left as it is.`,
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
			if len(result.ToDo) > 0 && len(result.Written) > 0 {
				fmt.Fprintf(out, "\n- %s\n", strings.Join(result.ToDo, "\n- "))
			}
			path := result.Scenario
			path = shellescape.Quote(path)
			fmt.Fprintf(out, "\nNext:\n  unsettle run %s      # it must pass as written\n  unsettle explore %[1]s  # then search for faults that break it\n", path)
			return nil
		},
	}
	cmd.Flags().BoolVar(&options.Schema, "schema", false, "also write "+scaffold.SchemaFile+", and point editors at it from the new files")
	return cmd
}
