package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/unsettle-k8s/unsettle/internal/backend/gittree"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

// comparingBudget is that of a hunt with a base, which a pull request waits for. It begins after the builds.
const comparingBudget = 170 * time.Second

// comparingOvertime is for a failure that seems new. Left unconfirmed, it would stop the pull request just the same, with no answer.
const comparingOvertime = 7 * time.Minute

// baseFlags name the release that a hunt compares with.
type baseFlags struct{ ref, config, binary string }

func (b *baseFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&b.ref, "base", "", "compare with the controller and its manifests at this git `ref`, and fail only for what is new")
	cmd.Flags().StringVar(&b.config, "base-config", "", "compare with the controllers and the manifests of this config `file`")
	cmd.Flags().StringVar(&b.binary, "base-binary", "", "the base's `program`, where unsettle does not build it")
	cmd.MarkFlagsMutuallyExclusive("base", "base-config")
}

func (f *searchFlags) hasBase() bool {
	return f.given("base") || f.given("base-config") || f.given("base-binary")
}

// onBase returns a scenario on the base, with the config of another, or nil if no flag names one.
func (f *searchFlags) onBase(ctx context.Context, like *load.Source) (*load.Source, error) {
	b, base := f.base, &scenario.Base{}
	if !f.hasBase() {
		return nil, nil
	}
	if b == (baseFlags{}) {
		return nil, errors.New("--base is empty; name a commit, a branch or a tag")
	}
	if f.cluster != onEnvtest {
		return nil, errors.New("a hunt with a base replaces the cluster's manifests, and so needs --cluster envtest")
	}
	var err error
	if b.ref != "" {
		// A found file must replay when the branch has moved on.
		if base.Ref, err = gittree.Commit(ctx, like.Sample.Config.Dir, b.ref); err != nil {
			return nil, fmt.Errorf("--base %s: %w", b.ref, err)
		}
	}
	if b.config != "" {
		base.Config.Abs = scenario.Absolute(b.config)
	}
	if b.binary != "" {
		base.Binary.Abs = scenario.Absolute(b.binary)
	}
	source, err := like.Derive(scenario.Scenario{Name: "base", StartsOn: base, Steps: []scenario.Step{{Settle: &scenario.Settle{}}}}, like.File())
	if err != nil {
		return nil, fmt.Errorf("the base cannot be used:\n%w", err)
	}
	return source, nil
}

// buildBoth compiles the controllers of a scenario's base, and of its own config, before the end of a budget if there is one.
func (s *session) buildBoth(ctx context.Context, onBase *load.Source, end time.Time) error {
	if !end.IsZero() {
		var cancel func()
		ctx, cancel = context.WithDeadline(ctx, end)
		defer cancel()
	}
	own := *onBase.Sample
	own.Config = own.Own
	for _, release := range []*scenario.Scenario{&own, onBase.Sample} {
		err := s.pool.Build(ctx, release)
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			fmt.Fprintln(s.stderr, "The --budget ran out before the controllers were built")
			return exitInconclusive
		} else if err != nil {
			return environmental{printable(err)}
		}
	}
	return nil
}
