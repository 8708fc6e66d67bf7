package moves

import (
	"fmt"
	"slices"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/search/story"
	"github.com/unsettle-k8s/unsettle/internal/values"
)

// reconciles is how often the controller is made to look again. An order that is left to chance repeats itself now and then.
const reconciles = 8

func restarts(w World) []story.Move {
	if !w.HasWork() && len(w.Children) == 0 {
		return nil
	}
	judging := story.Judging{Checks: []scenario.Check{scenario.RestartChangesNothing}, EndsHealthy: true}
	return []story.Move{{Name: "the controller restarts", Steps: append(w.Rest(), story.Control(scenario.Restart)), Judging: judging}}
}

func hours(w World) []story.Move {
	if w.Patience == 0 || !w.HasWork() && len(w.Children) == 0 {
		return nil
	}
	return []story.Move{{Name: "an hour passes", Steps: append(w.Rest(), scenario.Step{Advance: scenario.Duration(time.Hour)}), Judging: by(scenario.IdleChangesNothing)}}
}

// nudges touch a child again and again. A controller watches the children that it owns, and its workloads most surely.
func nudges(w World) []story.Move {
	owned := slices.DeleteFunc(w.children(), func(c child) bool { return len(c.GetOwnerReferences()) == 0 })
	if len(owned) == 0 {
		return nil
	}
	workload := max(0, slices.IndexFunc(owned, func(c child) bool { return (values.Path{"spec", "template"}).In(c.Object.Object) != nil }))
	moment := story.Settle
	if w.Patience > 0 {
		moment = scenario.Step{Advance: max(scenario.Duration(2*time.Second), w.Slowness/2)} // long enough for a timestamp to change
	}
	m := story.Move{Name: "the controller is made to look at it again", Steps: w.Rest(), Judging: story.Judging{Checks: []scenario.Check{scenario.Deterministic}, EndsHealthy: true}}
	for i := range reconciles {
		m.Steps = append(m.Steps, patch(owned[workload].ref, object{"metadata": object{"annotations": object{"example.com/nudge": fmt.Sprint(i + 1)}}}), moment)
	}
	return []story.Move{m}
}

func needlessWrites(w World) []story.Move {
	if w.subject().Object["status"] == nil || len(w.Story.Names(story.Disturbance)) > 0 {
		return nil
	}
	invariant := scenario.Invariant{
		Name: "no-needless-write", Description: "A status is written only when it has changed.",
		Never: &scenario.Match{Verb: scenario.Write, Resource: w.resourceOf(w.subject()) + "/status", Where: story.Expr("request.code == 200 && !request.changed")},
	}
	return []story.Move{{
		Name: "the controller starts again", Steps: steps(story.Control(scenario.Restart)),
		Judging: story.Judging{Invariants: []scenario.Invariant{invariant}, Doubtful: "many controllers write a status whether or not it has changed", Final: true, EndsHealthy: true},
	}}
}
