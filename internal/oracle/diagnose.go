package oracle

import (
	"slices"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// Diagnose says what kept the controller or its objects from being healthy, and what would mend it. It keeps silent about
// a run that passed checks of the user's own, which may want an unhealthy object, unless that ends in a loop of errors.
func Diagnose(h *history.History, s *scenario.Scenario, logs []history.LogLine, passed bool) []string {
	loop := ErrorLoop(h, logs)
	if passed && loop == nil && (len(s.Invariants) > 0 || slices.ContainsFunc(s.Steps, func(step scenario.Step) bool { return step.Assert != nil })) {
		return nil
	}
	unhealthy := Unhealthy(h)
	if passed && loop == nil && unhealthy == nil {
		return nil // many controllers only try whether an optional kind or variable is there
	}
	return slices.Concat(MissingKinds(h, logs), MissingVariables(h, logs, func(name string) bool {
		return slices.ContainsFunc(s.Config.Controllers, func(c scenario.Controller) bool {
			return c.Env[name] != "" || s.Config.Install.Managers[c.Name].Env[name] != ""
		})
	}), unhealthy, loop)
}
