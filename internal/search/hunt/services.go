package hunt

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// longOutage outlasts the usual time limits of an hour.
const longOutage = scenario.Duration(2 * time.Hour)

// serviceStories take away, for a while, each fake that the controller calls.
func serviceStories(from story) (stories []story) {
	if from.realClock {
		return nil
	}
	called, checks := map[string]bool{}, []scenario.Check{scenario.OrderFree}
	for _, e := range from.history.Entries {
		if r := e.Request; r != nil && r.Fake != "" {
			called[r.Fake] = true
		}
	}
	for _, fake := range slices.Sorted(maps.Keys(called)) {
		stories = append(stories, from.as(coverage.World, "a service comes late", 1, func(s story) draft {
			away, back := outage(fake, lateBy)
			return draft{did: "after " + fake + " is down for its first five minutes", steps: slices.Concat(away, s.create(s.subject), back), checks: checks, endsElsewhere: true}
		}))
	}
	if len(from.ground.Source.Sample.Fakes) == 0 {
		return stories
	}
	// Only what time alone does not change can be put down to an outage.
	idle := from.as(coverage.Time, "two hours", 0, func(s story) draft {
		return draft{did: "after two hours pass", steps: then(s.create(s.subject), s.rest(), scenario.Step{Advance: longOutage}), checks: []scenario.Check{scenario.IdleChangesNothing}, endsElsewhere: true}
	})
	idle.then = func(r *finished.Run) {
		if r.Verdict() != oracle.Pass {
			return
		}
		for _, fake := range polledIn(r, from.slowness) {
			lasts, words := longOutage, "two hours"
			if len(r.Departures) > 0 {
				lasts, words = lateBy, "five minutes"
			}
			from.plan(from.as(coverage.World, "a service is away", 0, func(s story) draft {
				away, back := outage(fake, lasts)
				return draft{did: "after " + fake + " is down for " + words, steps: slices.Concat(then(s.create(s.subject), s.pause()), away, back), checks: checks, endsElsewhere: true}
			}))
		}
	}
	return append(stories, idle)
}

func outage(fake string, lasts scenario.Duration) (away, back []scenario.Step) {
	fault := &scenario.Fault{Name: "outage", Match: scenario.Match{Fake: fake}, Do: scenario.Reject, Code: 503, Times: scenario.All}
	return []scenario.Step{{Inject: fault}}, []scenario.Step{{Advance: lasts}, {Heal: fault.Name}}
}

// polledIn names the fakes that the controller still calls once it has had its time.
func polledIn(r *finished.Run, slowness time.Duration) (fakes []string) {
	for _, e := range r.History.Entries {
		if call := e.Request; call != nil && call.Fake != "" && r.History.Skips.Between(0, e.At) > slowness+time.Minute {
			fakes = append(fakes, call.Fake)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(fakes)))
}

// specifications hold the controller to the protocol of each fake that can tell a breach of it.
func specifications(fakes []scenario.Fake) (invariants []scenario.Invariant) {
	for _, fake := range fakes {
		if fake.Broker != nil {
			invariants = append(invariants, scenario.Invariant{
				Name: fake.Name + "-specification", Description: "Calls to a broker keep to the Open Service Broker API.",
				When: expr(fmt.Sprintf("has(fakes['%s'].breaches)", fake.Name)), Always: expr(fmt.Sprintf("fakes['%s'].breaches == []", fake.Name)),
			})
		}
	}
	return invariants
}
