package oracle

import (
	"slices"
	"testing"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/state"
)

func TestAnOutcomeNamesKindsAndFields(t *testing.T) {
	for _, c := range []struct {
		state.Difference
		want Outcome
	}{
		{state.Difference{Key: "fakes.broker instances.db-1.planId", Have: "small"}, Outcome{"Controller orphans instances in the external broker"}},
		{state.Difference{Key: "Pod/a times created", Have: int64(2), Want: int64(1)}, Outcome{"Pod is created too often"}},
		{state.Difference{Key: "Site/a status.conditions[Ready].status", Have: "False", Want: "True"}, Outcome{"Site has the wrong Ready condition", "Site has the wrong conditions"}},
		{state.Difference{Key: "Job/a spec.template.spec.containers[b].resources.limits", Want: "1"}, Outcome{"Job lacks its resources.limits", "Job lacks its resources"}},
	} {
		if got := stateOutcome(c.Difference); !slices.Equal(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestACauseHasNoNameOfAnObjectThatHasGone(t *testing.T) {
	h := timeline{action, by(history.User, app("")), gone(by(history.User, app("")))}.history(load(t, ""), history.Quiet)
	if got := causeOf(state.Difference{Key: "ConfigMap/a-settings times created"}, state.Take(h)); got != "ConfigMap/*-settings times created" {
		t.Errorf("got %q", got)
	}
}
