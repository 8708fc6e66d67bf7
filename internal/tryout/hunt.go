package tryout

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/report/escape"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
	"github.com/unsettle-k8s/unsettle/internal/scenario/scaffold"
)

// An Obstacle is what keeps a project with no config from being hunted.
type Obstacle string

func (o Obstacle) Error() string {
	return "Cannot hunt yet: " + string(o) + "\nTo mend the set-up, have `unsettle init --try=false` write it to unsettle.yaml."
}

// IsNeeded reports whether a hunt of some paths, or with none of the working directory, has no config.
func IsNeeded(paths []string, options load.Options) bool {
	return options.Config == "" && !slices.ContainsFunc(paths, bringsConfig) && load.NearestConfig(scenario.Absolute(".")) == ""
}

// bringsConfig reports whether a path has a config above it, or scenarios, which may name theirs. A hunt reports one that does not exist.
func bringsConfig(path string) bool {
	_, err := os.Stat(path)
	return err != nil || load.NearestConfig(scenario.Absolute(path)) != "" || len(load.ScenarioFiles(path)) > 0
}

// ForHunt chooses a plan for the working directory, and says which and why. The error is an Obstacle if none reconciles.
func ForHunt(ctx context.Context, options Options) (scaffold.Plan, error) {
	plans, err := scaffold.Plans(".", scaffold.Options{Output: options.Load.Output})
	if err != nil {
		return scaffold.Plan{}, err
	}
	choice := Choose(ctx, ".", plans, options)
	if len(choice.Controllers) == 0 {
		return choice.Plan, errors.New("there is no unsettle.yaml here, and nothing shows how your controller is started; `unsettle init` writes one to fill in")
	}
	fmt.Fprint(options.Progress, escape.Terminal("\nThere is no unsettle.yaml, so this was chosen:\n- "+strings.Join(choice.Reasons(), "\n- ")+"\n"))
	if !choice.Reconciles {
		return choice.Plan, Obstacle(escape.Terminal(choice.Obstacle))
	}
	return choice.Plan, nil
}
