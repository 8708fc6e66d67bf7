package cli

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/unsettle-k8s/unsettle/internal/backend/gittree"
	"github.com/unsettle-k8s/unsettle/internal/backend/process"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
	"github.com/unsettle-k8s/unsettle/internal/scenario/scaffold"
)

const (
	verboseUsage = "show every event, changed field and log line of every run"
	setUsage     = "set a variable, as `NAME=VALUE`; may be repeated"
	defaultOut   = ".unsettle"
)

// common are the flags of every command that runs scenarios.
type common struct {
	config   string
	set      []string
	deadline string
	clock    string
	filter   string
	selector string
	out      string
	failFast bool
	verbose  bool
	// allowSkips accepts, in CI too, the skips that the machine forces.
	allowSkips bool
	// texts stand in for files.
	texts map[string][]byte
	backend
}

func (c *common) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	c.registerLoading(flags)
	flags.StringVar(&c.clock, "clock", "", "the clock's `mode`: skip passes over idle time, real waits (default: the scenario's, or skip)")
	flags.StringVar(&c.filter, "run", "", "take only scenarios whose name or folder/name fits this `regex`")
	flags.StringVar(&c.out, "out", defaultOut, "the `folder` for the report, histories and logs")
	flags.StringVarP(&c.selector, "selector", "l", "", "take only scenarios whose labels fit this `selector`, such as smoke or tier=1,!slow")
	flags.BoolVar(&c.failFast, "fail-fast", false, "start nothing more after a result that fails the build")
	flags.BoolVar(&c.allowSkips, "allow-skips", false, "in CI too, accept scenarios that are skipped for lack of user namespaces or of a movable clock")
	flags.BoolVarP(&c.verbose, "verbose", "v", false, verboseUsage)
	c.backend.register(cmd)
}

// registerLoading adds the flags that change what a file means.
func (c *common) registerLoading(flags *pflag.FlagSet) {
	flags.StringVar(&c.config, "config", "", "the config `file` (default: the nearest unsettle.yaml at or above each scenario)")
	flags.StringArrayVar(&c.set, "set", nil, setUsage)
	flags.StringVar(&c.deadline, "deadline", "", "the `time` that a controller has to recover (default: the scenario's; or 15m on a skipped clock, 30s on the real one)")
}

func needPaths(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return fmt.Errorf("name a scenario file or a folder of them: %s", cmd.UseLine())
	}
	return nil
}

// load checks the flags, and reads the scenarios that they select.
func (c *common) load(paths []string) ([]*load.Source, error) {
	options, selected, err := c.loading()
	if err != nil {
		return nil, err
	}
	sources, err := load.Load(paths, options)
	if err != nil {
		return nil, err
	}
	return selected(sources)
}

// loading checks the flags. selected keeps the scenarios that they select, and fails if that is none.
func (c *common) loading() (options load.Options, selected func([]*load.Source) ([]*load.Source, error), err error) {
	set, problems := variables(c.set)
	options = load.Options{Config: c.config, Set: set, Output: process.Output, Export: gittree.Export, Texts: c.texts, MissingConfig: scaffold.Options{Output: process.Output}.ConfigAt}
	if options.Deadline, err = durationFlag("deadline", c.deadline); err != nil {
		problems = append(problems, err)
	}
	if options.Clock = scenario.ClockMode(c.clock); c.clock != "" && !slices.Contains(options.Clock.Choices(), c.clock) {
		problems = append(problems, fmt.Errorf("--clock: want skip or real, not %q", c.clock))
	}
	problems = append(problems, c.configure(&options)...)
	filter, err := regexp.Compile(c.filter)
	if err != nil {
		problems = append(problems, fmt.Errorf("--run: %w", err))
	}
	selector, err := labels.Parse(c.selector)
	if err != nil {
		problems = append(problems, fmt.Errorf("--selector: %w", err))
	}
	return options, func(sources []*load.Source) ([]*load.Source, error) { return c.selected(sources, filter, selector) }, errors.Join(problems...)
}

func (c *common) selected(sources []*load.Source, filter *regexp.Regexp, selector labels.Selector) ([]*load.Source, error) {
	found := len(sources)
	sources = slices.DeleteFunc(sources, func(s *load.Source) bool {
		return !filter.MatchString(s.ID()) && !filter.MatchString(s.Sample.Name)
	})
	if len(sources) == 0 {
		return nil, fmt.Errorf("--run %s fits none of the %d scenarios", c.filter, found)
	}
	found = len(sources)
	if sources = slices.DeleteFunc(sources, func(s *load.Source) bool { return !selector.Matches(labels.Set(s.Sample.Labels)) }); len(sources) == 0 {
		return nil, fmt.Errorf("--selector %s fits none of the %d scenarios", c.selector, found)
	}
	return sources, nil
}

// variables reads the values of --set.
func variables(pairs []string) (set map[string]string, problems []error) {
	set = map[string]string{}
	for _, pair := range pairs {
		name, value, ok := strings.Cut(pair, "=")
		if !ok || name == "" {
			problems = append(problems, fmt.Errorf("--set %s: want NAME=VALUE", pair))
		}
		set[name] = value
	}
	return set, problems
}

// durationFlag returns 0 for a flag that was not given.
func durationFlag(name, text string) (scenario.Duration, error) {
	value, err := scenario.ParseDuration(text)
	if text != "" && (err != nil || value <= 0) {
		return 0, fmt.Errorf("--%s %s: want a duration above zero, such as 30s", name, text)
	}
	return value, nil
}

// replay is the command that runs a scenario again.
func (c *common) replay(source *load.Source) string {
	if source.SharesFile() {
		return c.replayFile(source.File(), source.Uses, "--run", "^"+regexp.QuoteMeta(source.Sample.Name)+"$")
	}
	return c.replayFile(source.File(), source.Uses)
}

// replayFile is the command that runs a file with the same flags, but only the variables that it uses.
func (c *common) replayFile(file string, uses func(name string) bool, more ...string) string {
	words := append([]string{"unsettle", "run", scenario.Display(file)}, more...)
	if c.config != "" {
		words = append(words, "--config", c.config)
	}
	for _, pair := range c.set {
		if name, _, _ := strings.Cut(pair, "="); uses(name) {
			words = append(words, "--set", pair)
		}
	}
	if c.deadline != "" {
		words = append(words, "--deadline", c.deadline)
	}
	if c.clock != "" {
		words = append(words, "--clock", c.clock)
	}
	return shellescape.QuoteCommand(append(words, c.replayFlags()...))
}
