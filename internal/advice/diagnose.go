// Package advice has what to tell a user whose set-up is wrong.
package advice

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// Diagnose says what kept the controller or its objects from being healthy, and what would mend it. It keeps silent about
// a run that passed checks of the user's own, which may want an unhealthy object, unless that ends in a loop of errors.
func Diagnose(h *history.History, s *scenario.Scenario, logs []history.LogLine, passed bool) []string {
	return slices.Concat(Unanswered(h), diagnose(h, s, logs, passed))
}

// SetUp names what was run, for a user to check when that may be what is wrong.
func SetUp(config *scenario.Config) string {
	var programs, manifests []string
	for _, c := range config.Controllers {
		programs = append(programs, cmp.Or(strings.Join(c.Command, " "), scenario.Display(c.Build.Abs), c.Name))
	}
	for _, m := range config.Manifests {
		manifests = append(manifests, cmp.Or(strings.Join(m.Command, " "), scenario.Display(m.Path.Abs)))
	}
	return fmt.Sprintf("check the set-up: the program was %s, and the manifests were %s", strings.Join(programs, " and "), cmp.Or(strings.Join(manifests, ", "), "none"))
}

func diagnose(h *history.History, s *scenario.Scenario, logs []history.LogLine, passed bool) []string {
	loop := ErrorLoop(h, logs)
	if passed && loop == nil && (len(s.Invariants) > 0 || slices.ContainsFunc(s.Steps, func(step scenario.Step) bool { return step.Assert != nil })) {
		return nil
	}
	unhealthy := Unhealthy(h)
	if passed && loop == nil && unhealthy == nil {
		return nil // many controllers only try whether an optional kind or variable is there
	}
	return slices.Concat(oracle.MissingKinds(h, logs), MissingVariables(h, logs, func(name string) bool {
		return slices.ContainsFunc(s.Config.Controllers, func(c scenario.Controller) bool {
			return c.Env[name] != "" || s.Config.Install.Managers[c.Name].Env[name] != ""
		})
	}), unhealthy, loop)
}
