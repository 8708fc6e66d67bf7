package proxy

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// lastName is the object whose creation ends a trial.
const lastName = "last"

// A sighting is an event, a bookmark, or a list.
type sighting struct {
	kind    watch.EventType
	name    string
	version uint64
	// listed has the version of each object, for a list.
	listed map[string]uint64
}

func sightingOf(event watch.Event) sighting {
	object := event.Object.(*corev1.ConfigMap)
	return sighting{kind: event.Type, name: object.Name, version: history.ParseVersion(object.ResourceVersion)}
}

func TestWatchesKeepTheirGuarantees(t *testing.T) {
	for seed := range uint64(16) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := newRig(t, wires[seed%uint64(len(wires))])
			start := must(r.direct.List(r.ctx, metav1.ListOptions{})).ResourceVersion
			undisturbed := must(r.direct.Watch(r.ctx, metav1.ListOptions{ResourceVersion: start}))
			defer undisturbed.Stop()

			var seen []sighting
			followed := make(chan error, 1)
			go func() { followed <- r.follow(start, &seen) }()
			r.churn(rand.New(rand.NewPCG(seed, 0)))
			if err := <-followed; err != nil {
				t.Fatal(err)
			}
			var truth []sighting
			for event := range undisturbed.ResultChan() {
				if truth = append(truth, sightingOf(event)); truth[len(truth)-1].name == lastName {
					break
				}
			}
			if err := validate(truth, seen); err != nil {
				t.Errorf("seed %d: %v", seed, err)
			}
		})
	}
}

// churn writes, injects and heals at random, and then heals everything.
func (r *rig) churn(random *rand.Rand) {
	actions := []scenario.Action{scenario.Hold, scenario.Delay, scenario.Close, scenario.Expire}
	// One fault is sure to fire, however the rest are timed.
	r.inject(scenario.Watch, scenario.Fault{Do: actions[random.IntN(len(actions))], For: scenario.Duration(10 * time.Millisecond)})
	r.create("first")
	r.awaitFiring()

	exists := map[string]bool{}
	for step := range 60 {
		name := strconv.Itoa(random.IntN(4))
		switch dice := random.IntN(10); {
		case dice < 2:
			r.engine.Inject(&scenario.Fault{
				Name: name, Match: scenario.Match{Verb: scenario.Watch, Resource: "configmaps"},
				Do: actions[random.IntN(len(actions))], Skip: random.IntN(3), Times: scenario.Times(1 + random.IntN(2)),
				For: scenario.Duration(random.IntN(2) * int(10*time.Millisecond)), By: scenario.Duration(5 * time.Millisecond),
			})
		case dice < 4:
			r.engine.Heal(name)
		case !exists[name]:
			r.create(name)
			exists[name] = true
		case dice < 9:
			must(r.direct.Update(r.ctx, configMap(name, strconv.Itoa(step)), metav1.UpdateOptions{}))
		default:
			if err := r.direct.Delete(r.ctx, name, metav1.DeleteOptions{}); err != nil {
				r.Error(err)
			}
			exists[name] = false
		}
	}
	r.engine.HealTransient()
	r.create(lastName)
}

// follow does as an informer does: it resumes from its last version, and lists after a 410.
func (r *rig) follow(version string, seen *[]sighting) error {
	for {
		events, err := r.proxied.Watch(r.ctx, metav1.ListOptions{ResourceVersion: version, AllowWatchBookmarks: true})
		if err != nil {
			return err
		}
		defer events.Stop()
		for event := range events.ResultChan() {
			var next sighting
			if event.Type != watch.Error {
				next = sightingOf(event)
			} else if next, err = r.relist(apierrors.FromObject(event.Object)); err != nil {
				return err
			}
			*seen, version = append(*seen, next), strconv.FormatUint(next.version, 10)
			if next.name == lastName || next.listed[lastName] != 0 {
				return nil
			}
		}
	}
}

func (r *rig) relist(cause error) (sighting, error) {
	if !apierrors.IsResourceExpired(cause) {
		return sighting{}, cause
	}
	list, err := r.proxied.List(r.ctx, metav1.ListOptions{})
	if err != nil {
		return sighting{}, err
	}
	s := sighting{version: history.ParseVersion(list.ResourceVersion), listed: map[string]uint64{}}
	for _, item := range list.Items {
		s.listed[item.Name] = history.ParseVersion(item.ResourceVersion)
	}
	return s, nil
}

// validate requires each event to be the very next true one, which makes the
// whole ordered, unique and complete. Only a list may skip, and only to a true state.
func validate(truth, seen []sighting) error {
	state := map[string]uint64{}
	advance := func() {
		if state[truth[0].name] = truth[0].version; truth[0].kind == watch.Deleted {
			delete(state, truth[0].name)
		}
		truth = truth[1:]
	}
	for _, s := range seen {
		switch {
		case s.listed != nil:
			for len(truth) > 0 && truth[0].version <= s.version {
				advance()
			}
			if !maps.Equal(s.listed, state) {
				return fmt.Errorf("the list at %d is %v, want %v", s.version, s.listed, state)
			}
		case len(truth) == 0:
			return fmt.Errorf("got %v after the last event", s)
		case s.kind == watch.Bookmark:
			if truth[0].version <= s.version {
				return fmt.Errorf("the bookmark at %d is ahead of %v", s.version, truth[0])
			}
		case s.kind != truth[0].kind || s.name != truth[0].name || s.version != truth[0].version:
			return fmt.Errorf("got %v, want %v", s, truth[0])
		default:
			advance()
		}
	}
	if len(truth) > 0 {
		return fmt.Errorf("never got %v", truth[0])
	}
	return nil
}
