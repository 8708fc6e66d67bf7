package fault

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

var podWatch = scenario.Match{Verb: scenario.Watch, Resource: "pods"}

func event(resource, name string) Event {
	return Event{Request: history.Request{Actor: history.Controller, Verb: "watch", Resource: resource, Name: name}}
}

func TestFatesOfEvents(t *testing.T) {
	hold, delay := scenario.Fault{Do: scenario.Hold, For: 3 * second}, scenario.Fault{Do: scenario.Delay, By: second}
	for name, test := range map[string]struct {
		faults []scenario.Fault
		// want has the fates of events that arrive together, and took is the time for all.
		want []Fate
		took time.Duration
	}{
		"close":            {[]scenario.Fault{{Do: scenario.Close, Skip: 1}}, []Fate{Deliver, CloseStream, Deliver}, 0},
		"expire":           {[]scenario.Fault{{Do: scenario.Expire, Times: 2}}, []Fate{ExpireStream, ExpireStream, Deliver}, 0},
		"expire with for":  {[]scenario.Fault{{Do: scenario.Expire, For: second}}, []Fate{ExpireStream, Deliver}, time.Second},
		"hold limit":       {[]scenario.Fault{{Do: scenario.Hold}}, []Fate{Deliver, Deliver}, HoldLimit},
		"delays overlap":   {[]scenario.Fault{delay}, []Fate{Deliver, Deliver, Deliver}, time.Second},
		"delay, then hold": {[]scenario.Fault{delay, hold}, []Fate{Deliver}, 4 * time.Second},
		"delay and expire": {[]scenario.Fault{delay, {Do: scenario.Expire}}, []Fate{ExpireStream, Deliver}, time.Second},
		"skip counts once": {[]scenario.Fault{{Do: scenario.Close, Skip: 1}, hold}, []Fate{Deliver, CloseStream}, 3 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig()
				for _, f := range test.faults {
					f.Match = podWatch
					r.Inject(&f)
				}
				arrived := event("pods", "a")
				var got []Fate
				for range test.want {
					got = append(got, r.Pass(t.Context(), arrived))
				}
				if !slices.Equal(got, test.want) || r.log.Now() != test.took {
					t.Errorf("got %v in %v, want %v in %v", got, r.log.Now(), test.want, test.took)
				}
			})
		})
	}
}

func TestHoldCoversItsResourceOnceFired(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(scenario.Fault{Do: scenario.Hold, Match: scenario.Match{Verb: scenario.Watch, Resource: "pods", Name: "a"}})
		held := func(resource, name string) bool {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			return r.Pass(ctx, event(resource, name)) != Deliver
		}
		got := []bool{held("pods", "b"), held("pods", "a"), held("pods", "b"), held("secrets", "a")}
		if want := []bool{false, true, true, false}; !slices.Equal(got, want) {
			t.Errorf("held %v, want %v", got, want)
		}
	})
}

func TestAbandonedStreamSpendsNoFault(t *testing.T) {
	r := newRig(scenario.Fault{Do: scenario.Expire, Match: podWatch})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if fate := r.Pass(ctx, event("pods", "a")); fate != CloseStream || !r.Pending() {
		t.Errorf("got the fate %v, and recorded %v", fate, r.states())
	}
}
