package proxy

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/expr"
)

// goStale arms a stale list when a and b exist, and then deletes a and creates c.
func (r *rig) goStale() (version string) {
	r.create("a")
	version = must(r.proxied.Create(r.ctx, configMap("b", ""), metav1.CreateOptions{})).ResourceVersion
	r.inject(scenario.Watch, scenario.Fault{Do: scenario.StaleList})
	if err := r.direct.Delete(r.ctx, "a", metav1.DeleteOptions{}); err != nil {
		r.Fatal(err)
	}
	r.create("c")
	return version
}

func (r *rig) listNames(options metav1.ListOptions) (names, version string) {
	list := must(r.proxied.List(r.ctx, options))
	for _, item := range list.Items {
		names += item.Name
	}
	return names, list.ResourceVersion
}

func TestStaleListIsAPastStateThatTheWatchCatchesUpFrom(t *testing.T) {
	onEachWire(t, func(r *rig) {
		past := r.goStale()
		// The server ignores a limit at version 0, and so must its stand-in.
		names, version := r.listNames(metav1.ListOptions{ResourceVersion: "0", Limit: 1})
		if names != "ab" || version != past {
			r.Fatalf("listed %q at %s, want ab at %s", names, version, past)
		}
		r.awaitFiring()
		events := r.watch(version)
		r.engine.Heal("fault")
		r.expect(events, "DELETED a", "ADDED c")
	})
}

func TestStaleListSparesConsistentReads(t *testing.T) {
	r := newRig(t, wires[0])
	r.expect(r.watch(r.goStale()), "DELETED a", "ADDED c")
	if names, _ := r.listNames(metav1.ListOptions{}); names != "bc" {
		t.Errorf("listed %q, want bc", names)
	}
	for _, e := range r.log.History(history.Quiet).Entries {
		if e.Fault != nil && e.Fault.State == history.Fired {
			t.Errorf("the fault fired at %s", e.Fault.Target)
		}
	}
}

func TestStaleListGoesBackToJustBeforeTheEventThatItPicks(t *testing.T) {
	const picksB = "request.object.metadata.name == 'b'"
	for name, match := range map[string]scenario.Match{
		"name":  {Name: "b"},
		"where": {Where: &scenario.Expr{Program: must(expr.Compile(picksB))}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, wires[0])
			r.inject(scenario.Watch, scenario.Fault{Do: scenario.StaleList, Match: match})
			_, start := r.listNames(metav1.ListOptions{})
			events := r.watch(start)
			r.create("a")
			r.expect(events, "ADDED a")
			if names, _ := r.listNames(metav1.ListOptions{ResourceVersion: "0"}); names != "a" || !r.engine.Pending() {
				t.Fatalf("listed %q before the event, want a from a fault that has not fired", names)
			}
			r.create("b")
			r.create("c")
			r.expect(events, "ADDED b", "ADDED c")
			if names, _ := r.listNames(metav1.ListOptions{ResourceVersion: "0"}); names != "a" {
				t.Errorf("listed %q, want a", names)
			}
			r.awaitFiring()
		})
	}
}
