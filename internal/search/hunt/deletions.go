package hunt

import (
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// emptying is the time that Kubernetes may take over a namespace: it deletes the pods first, and waits for them.
const emptying = scenario.Duration(time.Minute)

// namespaceStories delete the namespace with all that is in it.
func namespaceStories(from story) []story {
	if live := from.live(from.subject); live.GetNamespace() != from.history.Namespace {
		return nil
	}
	return []story{from.as(coverage.World, "the namespace is deleted", 1, func(s story) draft {
		steps := then(s.create(s.subject), s.pause(), scenario.Step{Delete: &scenario.Delete{Ref: scenario.Ref{Kind: "Namespace", Name: "${NAMESPACE}"}}})
		if !s.realClock {
			steps = append(steps, scenario.Step{Advance: emptying})
		}
		return draft{
			did: "after its namespace is deleted", steps: steps, endsElsewhere: true, hindersDeletion: true,
			// Nothing can be created in it any more, which the controller has no way to mend.
			disable: []scenario.BuiltIn{scenario.NoStuckWrite},
		}
	})}
}

// foregroundStories delete the subject while a slow pod keeps it there. The controller hears that a
// child has gone only after it has heard why, so a lagging cache is no excuse for making it again.
func foregroundStories(from story) []story {
	live := from.live(from.subject)
	i := slices.IndexFunc(from.plain.Children, func(child *unstructured.Unstructured) bool {
		goesAtOnce := slices.Contains([]string{"Service", "ConfigMap", "Secret"}, child.GetKind())
		ref, named := from.refToChild(from.plain, child)
		return goesAtOnce && named && !strings.Contains(ref.Name, "*") && metav1.IsControlledBy(child, live) && from.watches(child)
	})
	if i < 0 || len(from.plain.Pods) == 0 {
		return nil
	}
	child := from.plain.Children[i]
	ref, _ := from.refToChild(from.plain, child)
	kind, _ := from.history.Kinds.ForObject(child)
	slow := &scenario.Fault{Name: "slow-to-stop", Match: scenario.Match{Pod: everyPod}, Do: "stuck-terminating", Times: scenario.All}
	late := &scenario.Fault{Name: "late", Match: scenario.Match{Verb: scenario.Watch, Resource: kind.Resource}, Do: scenario.Hold}
	deletion := &scenario.Delete{Ref: from.refTo(from.subject), Propagation: scenario.Propagation(metav1.DeletePropagationForeground)}
	invariant := scenario.Invariant{
		Name: "no-child-while-terminating", Description: "A child is not made again for an object that is being deleted, which can keep that from ever going.",
		Each: deletion.Kind, When: expr("has(self.metadata.deletionTimestamp)"),
		Never: &scenario.Match{Verb: "create", Resource: kind.Resource, Where: expr(fmt.Sprintf("request.name == '%s'", ref.Name))},
	}
	return []story{from.as(coverage.World, "it is deleted in the foreground", 0, func(s story) draft {
		return draft{
			did: "after it is deleted in the foreground", invariants: []scenario.Invariant{invariant}, endsElsewhere: true,
			steps: then(s.create(s.subject), s.pause(), scenario.Step{Inject: slow}, scenario.Step{Inject: late},
				scenario.Step{Delete: deletion, MayBeRefused: true}, settle, scenario.Step{Heal: late.Name}, settle),
		}
	})}
}

func (b *base) watches(o *unstructured.Unstructured) bool {
	kind, _ := b.history.Kinds.ForObject(o)
	return slices.ContainsFunc(b.history.Entries, func(e history.Entry) bool { return e.Watch != nil && e.Watch.Resource == kind.Resource })
}
