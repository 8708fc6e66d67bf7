package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

func newLintCommand() *cobra.Command {
	var flags common
	cmd := &cobra.Command{
		Use:   "lint PATH...",
		Short: "Check scenarios and configs without running them",
		Long: `Check scenario files, folders of them, or configs, as run does before it starts:
keys, values, CEL, field names, and all that the files name.`,
		Args: needPaths,
		RunE: func(cmd *cobra.Command, paths []string) error { return lint(cmd, &flags, paths) },
	}
	// The other flags keep their defaults.
	all := &cobra.Command{}
	flags.register(all)
	cmd.Flags().AddFlag(all.Flag("config"))
	cmd.Flags().AddFlag(all.Flag("set"))
	return cmd
}

func lint(cmd *cobra.Command, flags *common, paths []string) error {
	paths, configs, err := splitConfigs(paths, flags.config)
	if err != nil {
		return err
	}
	var sources []*load.Source
	if len(paths) > 0 {
		sources, err = flags.load(paths)
	}
	// Scenarios may give a config's variables and fakes, so it is checked alone only if none uses it.
	configs = slices.DeleteFunc(configs, func(config string) bool {
		return slices.ContainsFunc(sources, func(s *load.Source) bool { return s.Sample.Config.Pos.File == config })
	})
	if len(configs) > 0 {
		flags.texts = map[string][]byte{}
		for _, config := range configs { // each is checked through a scenario that does nothing
			standIn := config + ".lint"
			flags.texts[standIn] = load.Stub(config)
			paths = append(paths, standIn)
		}
		sources, err = flags.load(paths)
	}
	if err != nil {
		return err
	}
	var checked []string
	for _, source := range sources {
		for _, notice := range source.Sample.Notices {
			fmt.Fprintln(cmd.ErrOrStderr(), notice)
		}
		if config := source.Sample.Config; !slices.Contains(checked, config.Pos.File) {
			checked = append(checked, config.Pos.File)
			for _, notice := range config.Install.Notices {
				fmt.Fprintf(cmd.ErrOrStderr(), "%s: %s\n", scenario.Display(config.Pos.File), notice)
			}
		}
	}
	fmt.Fprintf(cmd.OutOrStdout(), "No mistakes. Scenarios: %d. Configs: %d.\n", len(sources)-len(configs), len(checked))
	return nil
}

// splitConfigs picks out the files that hold a config and no scenario, with their absolute paths.
func splitConfigs(paths []string, configFlag string) (others, configs []string, err error) {
	for _, path := range paths {
		kinds := load.KindsIn(path)
		abs := scenario.Absolute(path)
		switch given := scenario.Absolute(configFlag); {
		case slices.Contains(kinds, "Scenario"):
			others = append(others, path)
		case slices.Contains(kinds, "Invariants"):
			err = errors.Join(err, fmt.Errorf("%s: invariants are checked with the scenarios that include them; name one of those", path))
		case !slices.Contains(kinds, "Config"):
			others = append(others, path)
		case configFlag != "" && given != abs:
			err = errors.Join(err, fmt.Errorf("%s: --config replaces this config; give only one of them", path))
		case !slices.Contains(configs, abs):
			configs = append(configs, abs)
		}
	}
	return others, configs, err
}

func newSchemaCommand() *cobra.Command {
	return &cobra.Command{
		Use: "schema", Short: "Print the JSON Schema of scenarios, configs and invariants, for editors", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if _, err := cmd.OutOrStdout().Write(load.Schema()); err != nil {
				return environmental{err}
			}
			return nil
		},
	}
}
