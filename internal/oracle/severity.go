package oracle

import (
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/state"
)

// harms has that of the invariants which do one sort. The others go by what differs.
var harms = map[string]coverage.Harm{
	string(scenario.NoCrash):           coverage.Outage,
	string(scenario.NoRace):            coverage.Outage,
	string(scenario.SingleLeader):      coverage.Outage,
	string(scenario.SparesTheHealthy):  coverage.Outage,
	string(scenario.NeighboursApart):   coverage.Outage,
	string(scenario.RestoresChildren):  coverage.Outage,
	string(scenario.SharesChildren):    coverage.Outage,
	string(scenario.DeletionCompletes): coverage.Stuck,
	string(scenario.NoStuckWrite):      coverage.Stuck,
	string(scenario.NoForbidden):       coverage.Stuck,
	string(scenario.Settles):           coverage.Stuck,
	string(scenario.ServesAll):         coverage.Stuck,
	string(scenario.PodsAreCurrent):    coverage.Stuck,
	string(scenario.ConditionsValid):   coverage.WrongStatus,
	string(scenario.TellsTheUser):      coverage.WrongStatus,
	string(scenario.StatusIsTrue):      coverage.WrongStatus,
	string(scenario.LeavesNothing):     coverage.Leak,
	string(scenario.Scales):            coverage.Leak,
}

// Harm says what a violation in a history would do to a user.
func (v Violation) Harm(h *history.History) coverage.Harm {
	var first state.Difference
	if len(v.Differences) > 0 {
		first = v.Differences[0]
	}
	rewrites, harm := slices.Contains(restChecks, v.Invariant), harms[v.Invariant]
	deletes := first.Path() == state.TimesDeleted || first.Path() == "" && first.Want != nil && v.At != 0
	switch {
	case first.Kind() == claimKind && deletes, first.Have == dropped, first.Kind() == "Secret" && rewrites,
		v.Invariant == string(scenario.DeletionCompletes) && v.Cause == claimKind:
		return coverage.DataLoss
	case harm != "":
		return harm
	case deletes || (rewrites || v.Cause == podsRoll) && inPodTemplate(first.Path()):
		return coverage.Outage
	case first.InStatus():
		return coverage.WrongStatus
	case first.Key == "" || state.Take(h).Trouble() != "":
		return coverage.Stuck
	case first.Want == nil && (first.Path() == "" || first.InFake()), first.IsCount():
		return coverage.Leak
	case rewrites || strings.Contains(first.Path(), "metadata."):
		return coverage.Cosmetic
	}
	return coverage.Stuck
}
