package search

import (
	"testing"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

func TestPanicsAreToldApartByTheirPlace(t *testing.T) {
	of := func(detail string) coverage.Symptoms {
		r := &finished.Run{History: &history.History{}, Scenario: &scenario.Scenario{}}
		r.Violations = []oracle.Violation{{Invariant: string(scenario.NoCrash), Message: "the controller main panicked: " + detail, At: 1}}
		return symptomsOf(r, nil)
	}
	first := of("index out of range [3], at web/size.go:12")
	if !first.SameCause(of("index out of range [4], at web/size.go:12")) || first.SameCause(of("nil map, at web/size.go:40")) {
		t.Errorf("the symptoms are %v", first)
	}
}
