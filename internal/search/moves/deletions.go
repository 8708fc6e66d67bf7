package moves

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/search/story"
)

// deletions delete the subject.
func deletions(w World) []story.Move {
	deletion, gone := Removal(w.Story.Ref)
	m := story.Move{Name: "it is deleted", Steps: steps(deletion), Waits: append(steps(gone), w.Pause()...), Judging: story.Judging{Final: true}}
	if w.HasWork() {
		m.Checks = []scenario.Check{scenario.LeavesNothing}
	}
	return []story.Move{m}
}

// namespaceDeletions delete the namespace with all that is in it.
func namespaceDeletions(w World) []story.Move {
	if w.subject().GetNamespace() != w.History.Namespace {
		return nil
	}
	// Kubernetes begins after five seconds, with the pods, and waits for them. That has nothing to do with the controller's patience.
	emptying := lateBy
	if w.Patience == 0 {
		emptying = scenario.Duration(10 * time.Second)
	}
	return []story.Move{{
		Name: "its namespace is deleted", Steps: steps(scenario.Step{Delete: &scenario.Delete{Ref: scenario.Ref{Kind: "Namespace", Name: "${NAMESPACE}"}}}),
		Waits: waitFor(emptying),
		// Nothing can be created in it any more, which the controller has no way to mend.
		Judging: story.Judging{Disable: []scenario.BuiltIn{scenario.NoStuckWrite}, Final: true, HindersDeletion: true},
	}}
}

// foregroundDeletions delete the subject while a slow pod keeps it there. The controller hears that a
// child has gone only after it has heard why, so a lagging cache is no excuse for making it again.
func foregroundDeletions(w World) []story.Move {
	children := w.children()
	i := slices.IndexFunc(children, func(c child) bool {
		goesAtOnce := slices.Contains([]string{"Service", "ConfigMap", "Secret"}, c.GetKind())
		return goesAtOnce && !strings.Contains(c.ref.Name, "*") && metav1.IsControlledBy(c, w.subject()) && w.watches(c.Object)
	})
	if i < 0 || len(w.Pods) == 0 {
		return nil
	}
	resource := w.resourceOf(children[i].Object)
	slow := inject(scenario.Fault{Name: "slow-to-stop", Match: scenario.Match{Pod: everyPod}, Do: "stuck-terminating", Times: scenario.All})
	late := inject(scenario.Fault{Name: "late", Match: scenario.Match{Verb: scenario.Watch, Resource: resource}, Do: scenario.Hold})
	deletion := scenario.Step{Delete: &scenario.Delete{Ref: w.Story.Ref, Propagation: "Foreground"}, MayBeRefused: true}
	invariant := scenario.Invariant{
		Name: "no-child-while-terminating", Description: "A child is not made again for an object that is being deleted, which can keep that from ever going.",
		Each: w.Story.Ref.Kind, When: story.Expr("has(self.metadata.deletionTimestamp)"),
		Never: &scenario.Match{Verb: "create", Resource: resource, Where: story.Expr("request.name == '%s' && request.code < 300", children[i].ref.Name)},
	}
	return []story.Move{{
		Name: "it is deleted in the foreground", Steps: steps(slow, late, deletion, story.Settle, scenario.Step{Heal: late.Inject.Name}, story.Settle),
		Judging: story.Judging{Invariants: []scenario.Invariant{invariant}, Final: true},
	}}
}
