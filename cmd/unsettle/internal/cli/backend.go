package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// backend has the flags that say where scenarios run.
type backend struct {
	cluster  string
	parallel int
}

func (b *backend) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&b.cluster, "cluster", "envtest", "the back `end`: envtest")
	flags.IntVar(&b.parallel, "parallel", 0, "the most runs at a time, each on a control plane of its own (default: from cores and memory)")
}

// configure checks the flags, and tells the loader what the back end can do.
func (b *backend) configure(*scenario.Options) (problems []error) {
	if b.cluster != "envtest" {
		problems = append(problems, fmt.Errorf("--cluster %s: this release runs only on envtest", b.cluster))
	}
	if b.parallel < 0 {
		problems = append(problems, fmt.Errorf("--parallel %d: want 1 or more", b.parallel))
	}
	return problems
}

// replayFlags are those that a replay needs too.
func (b *backend) replayFlags() []string { return nil }

// startPool takes --parallel workers, or else the given number.
func (s *session) startPool(_ context.Context, workers int) (err error) {
	options := runner.Options{Parallel: cmp.Or(s.flags.parallel, workers), Progress: s.stderr}
	options.FitTo(s.sources)
	if s.pool, err = runner.NewPool(options); err != nil {
		return environmental{err}
	}
	return nil
}
