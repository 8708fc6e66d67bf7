package proxy

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

var configMaps = corev1.SchemeGroupVersion.WithResource("configmaps")

func (r *rig) watch(version string) watch.Interface {
	events := must(r.proxied.Watch(r.ctx, metav1.ListOptions{ResourceVersion: version}))
	r.Cleanup(events.Stop)
	return events
}

// next describes the next event but a bookmark, or the end of the stream.
func (r *rig) next(events watch.Interface) string {
	for event := range events.ResultChan() {
		switch event.Type {
		case watch.Bookmark:
		case watch.Error:
			return "ERROR " + string(apierrors.ReasonForError(apierrors.FromObject(event.Object)))
		default:
			return string(event.Type) + " " + event.Object.(metav1.Object).GetName()
		}
	}
	return "end"
}

func (r *rig) expect(events watch.Interface, want ...string) {
	r.Helper()
	for _, want := range want {
		if got := r.next(events); got != want {
			r.Fatalf("the watch gave %q, want %q", got, want)
		}
	}
}

func TestWatchFaults(t *testing.T) {
	for name, test := range map[string]struct {
		fault scenario.Fault
		state history.WatchState
		want  []string
	}{
		"hold":       {scenario.Fault{Do: scenario.Hold}, history.Established, []string{"ADDED b", "ADDED c"}},
		"delay":      {scenario.Fault{Do: scenario.Delay, By: scenario.Duration(time.Hour)}, history.Delivered, []string{"ADDED b", "ADDED c"}},
		"close":      {scenario.Fault{Do: scenario.Close}, history.Broken, []string{"end"}},
		"close skip": {scenario.Fault{Do: scenario.Close, Skip: 1}, history.Broken, []string{"ADDED b", "end"}},
		"expire":     {scenario.Fault{Do: scenario.Expire}, history.Broken, []string{"ERROR Expired", "end"}},
	} {
		t.Run(name, func(t *testing.T) {
			onEachWire(t, func(r *rig) {
				r.create("a")
				list := must(r.proxied.List(r.ctx, metav1.ListOptions{}))
				if len(list.Items) != 1 {
					r.Fatalf("listed %v", list.Items)
				}
				events := r.watch(list.ResourceVersion)
				r.inject(scenario.Watch, test.fault)
				r.create("b")
				r.create("c")
				r.awaitFiring()
				r.engine.Heal("fault")
				r.expect(events, test.want...)
				r.awaitWatch(test.state)
			})
		})
	}
}

func TestHoldSurvivesReconnects(t *testing.T) {
	r := newRig(t, wires[0])
	version := r.create("a").ResourceVersion
	r.inject(scenario.Watch, scenario.Fault{Do: scenario.Hold})
	first := r.watch(version)
	r.create("b")
	r.awaitFiring()
	first.Stop()

	// The hold comes first, so this strikes only an event that it has let go.
	r.engine.Inject(&scenario.Fault{Name: "probe", Do: scenario.Expire, Match: scenario.Match{Verb: scenario.Watch, Resource: "configmaps"}})
	second := r.watch(version)
	r.create("c")
	r.engine.Heal("probe")
	r.engine.Heal("fault")
	r.expect(second, "ADDED b", "ADDED c")
}

func TestWatchListStartsUntouched(t *testing.T) {
	onEachWire(t, func(r *rig) {
		r.create("a")
		r.inject(scenario.Watch, scenario.Fault{Do: scenario.Expire})
		events := must(r.proxied.Watch(r.ctx, metav1.ListOptions{
			SendInitialEvents: new(true), ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan, AllowWatchBookmarks: true,
		}))
		defer events.Stop()
		r.expect(events, "ADDED a")
		r.awaitWatch(history.Established)
		r.create("b")
		r.expect(events, "ERROR Expired", "end")

		var states []history.WatchState
		for _, e := range r.log.History(history.Quiet).Entries {
			if e.Watch != nil {
				states = append(states, e.Watch.State)
			}
		}
		if want := []history.WatchState{history.Syncing, history.Established, history.Broken}; !slices.Equal(states, want) {
			r.Errorf("recorded %v, want %v", states, want)
		}
	})
}

func TestMetadataOnlyWatch(t *testing.T) {
	r := newRig(t, wires[0])
	client := must(metadata.NewForConfig(r.config)).Resource(configMaps).Namespace(r.namespace)
	events := must(client.Watch(r.ctx, metav1.ListOptions{ResourceVersion: r.create("a").ResourceVersion}))
	defer events.Stop()
	r.inject(scenario.Watch, scenario.Fault{Do: scenario.Expire, Match: scenario.Match{Name: "c"}})
	r.create("b")
	r.create("c")
	r.expect(events, "ADDED b", "ERROR Expired", "end")
}
