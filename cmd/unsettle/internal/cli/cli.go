// Package cli is unsettle's command line.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/unsettle-k8s/unsettle/cmd/unsettle/internal/kind"
	"github.com/unsettle-k8s/unsettle/internal/backend/assets"
	"github.com/unsettle-k8s/unsettle/internal/version"
)

// An exit is an exit code, returned as an error by a command that has said all it has to.
type exit int

const (
	exitPass         exit = 0
	exitViolation    exit = 1
	exitUsage        exit = 2
	exitInconclusive exit = 3
	exitError        exit = 4
)

func (e exit) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// environmental marks an error that is not the user's doing.
type environmental struct{ error }

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "unsettle",
		Short: "Disturb a Kubernetes controller, and check that it still settles",
		Long: `unsettle runs an unmodified controller against a real API server, injects the
faults that a scenario scripts or that it thinks of itself, and judges the
recorded history.

Exit codes: 0 pass, 1 violation, 2 bad usage or a bad file, 3 inconclusive,
4 the harness or its environment failed.`,
		SilenceErrors: true, SilenceUsage: true,
	}
	root.AddCommand(newHuntCommand(), newRunCommand(), newExploreCommand(), newReplayCommand(), newReportCommand(),
		newRecordCommand(), newInitCommand(), newLintCommand(), newSchemaCommand(), newVersionCommand())
	for _, cmd := range root.Commands() {
		addCompletions(cmd)
	}
	return root
}

// Main runs a command line and returns its exit code.
func Main(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := newRootCommand()
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)

	err := root.ExecuteContext(ctx)
	if err == nil {
		return int(exitPass)
	}
	if code, ok := errors.AsType[exit](err); ok {
		return int(code)
	}
	fmt.Fprintln(stderr, err)
	if _, ok := errors.AsType[environmental](err); ok {
		return int(exitError)
	}
	return int(exitUsage)
}

// flagChoices has the values of the flags that take only a few.
var flagChoices = map[string][]string{
	"cluster":       {"envtest", "kind", "existing"},
	"kind-provider": kind.Providers,
}

// addCompletions goes by what the help calls each argument and value.
func addCompletions(cmd *cobra.Command) {
	yamlFiles := cobra.FixedCompletions([]string{"yaml", "yml", "json"}, cobra.ShellCompDirectiveFilterFileExt)
	folders := cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	switch {
	case strings.Contains(cmd.Use, "DIR"):
		cmd.ValidArgsFunction = folders
	case strings.Contains(cmd.Use, "PATH"), strings.Contains(cmd.Use, "FILE"):
		cmd.ValidArgsFunction = yamlFiles
	default:
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		complete := cobra.FixedCompletions(flagChoices[flag.Name], cobra.ShellCompDirectiveNoFileComp)
		switch value, _ := pflag.UnquoteUsage(flag); {
		case flag.Name == "config":
			complete = yamlFiles
		case value == "folder":
			complete = folders
		case value == "file":
			return // any file, which is the shell's default
		}
		_ = cmd.RegisterFlagCompletionFunc(flag.Name, complete) // a command's own comes first
	})
}

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) {
			fmt.Fprintf(cmd.OutOrStdout(), "unsettle %s, with Kubernetes %s by default\n", version.Own(), assets.DefaultVersion)
		},
	}
}
