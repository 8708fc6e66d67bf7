package hunt

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// nudges is how often the controller is made to look again. An order that is left to chance repeats itself now and then.
const nudges = 8

// passing is what time does to the sample.
func passing(b *base) {
	if b.isReferred() {
		return
	}
	from := story{base: b}
	stories := timeStories(from, b.plain)
	if len(b.plain.Pods) > 0 && !b.realClock {
		stories = append(stories, from.as(coverage.Time, "a slow pod", 1, func(s story) draft {
			slow := scenario.Step{Inject: &scenario.Fault{Name: "slow-start", Match: scenario.Match{Pod: everyPod}, Do: "pending", Times: scenario.All}}
			return draft{
				did: "after its pods take ten minutes to start", checks: []scenario.Check{scenario.OrderFree}, endsElsewhere: true,
				steps: then(then([]scenario.Step{slow}, s.create(s.subject)...), scenario.Step{Advance: scenario.Duration(10*time.Minute + 30*time.Second)}, scenario.Step{Heal: "slow-start"}),
			}
		}))
	}
	if b.hasStatus {
		stories = append(stories, from.as(coverage.Time, "a needless write", 2, func(s story) draft {
			return draft{
				did: "after it is created and the controller restarts", steps: then(s.create(s.subject), s.pause(), restart), perhaps: "many controllers write a status whether or not it has changed",
				invariants: []scenario.Invariant{{
					Name: "no-needless-write", Description: "A status is written only when it has changed.",
					Never: &scenario.Match{Verb: scenario.Write, Resource: b.resourceOf(b.subject.Unstructured) + "/status", Where: expr("request.code == 200 && !request.changed")},
				}},
			}
		}))
	}
	b.share(stories...)
}

// timeStories leave an input as it is, and make the controller look at it again.
func timeStories(from story, scene *oracle.Scene) []story {
	if len(scene.Children) == 0 {
		return nil
	}
	stories := []story{from.as(coverage.Time, "a restart", 0, func(s story) draft {
		return draft{did: s.after("the controller restarts"), steps: then(then(s.create(s.input()), s.rest(), restart), s.finish()...), checks: []scenario.Check{scenario.RestartChangesNothing}}
	})}
	if !from.realClock {
		stories = append(stories, from.as(coverage.Time, "an hour", 2*min(1, len(from.edits)), func(s story) draft {
			return draft{did: s.after("an hour passes"), steps: then(s.create(s.input()), s.rest(), scenario.Step{Advance: scenario.Duration(time.Hour)}), checks: []scenario.Check{scenario.IdleChangesNothing}, endsElsewhere: true}
		}))
	}
	// A controller watches the children that it owns, and its workloads most surely.
	owned := filter(scene.Children, func(child *unstructured.Unstructured) bool {
		return len(child.GetOwnerReferences()) > 0 && child.GetKind() != "Job"
	})
	if len(owned) == 0 {
		return stories
	}
	workload := max(0, slices.IndexFunc(owned, func(child *unstructured.Unstructured) bool { return (path{"spec", "template"}).in(child.Object) != nil }))
	if ref, ok := from.refToChild(scene, owned[workload]); ok {
		stories = append(stories, from.as(coverage.Time, "more reconciles", 0, func(s story) draft {
			steps := then(s.create(s.input()), s.rest())
			for i := range nudges {
				steps = append(steps, scenario.Step{Patch: &scenario.Patch{Ref: ref, Merge: object{"metadata": object{"annotations": object{"example.com/nudge": fmt.Sprint(i + 1)}}}}}, s.moment())
			}
			return draft{did: s.after("the controller is made to look at it again"), steps: steps, checks: []scenario.Check{scenario.Deterministic}}
		}))
	}
	return stories
}

// moment is long enough for a timestamp to change.
func (b *base) moment() scenario.Step {
	if b.realClock {
		return settle
	}
	return scenario.Step{Advance: scenario.Duration(max(2*time.Second, b.slowness/2))}
}
