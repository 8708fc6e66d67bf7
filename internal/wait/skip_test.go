package wait_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/wait"
	"github.com/unsettle-k8s/unsettle/internal/wait/waittest"
)

// A napper sleeps for 10 ms, again and again.
type napper struct {
	*waittest.System
	naps int
}

func (n *napper) Movable() (map[string]wait.Sleeper, error) {
	return map[string]wait.Sleeper{"main": n}, nil
}

func (*napper) Next() (time.Duration, bool) { return 10 * time.Millisecond, true }

func (n *napper) Jump(context.Context, time.Duration, time.Duration, func() bool) { n.naps++ }

func TestAFrozenMachineDoesNotLengthenJumps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := &napper{System: &waittest.System{Log: history.NewLog("run", nil)}}
		w := wait.New(n.Log, n, wait.Options{Mover: n})
		time.Sleep(3 * second) // with no pulse
		go w.MeasureLoad(t.Context())
		w.Pass(t.Context(), 3*second+800*time.Millisecond)
		if n.naps != 80 {
			t.Errorf("it woke %d times in 800 ms, want 80", n.naps)
		}
	})
}

// A leader wakes every two seconds, and that takes the machine some time.
type leader struct {
	*waittest.System
	cost  time.Duration
	jumps int
	// managerWoke has the times at which Kubernetes' own controllers did.
	managerWoke []time.Duration
}

func (l *leader) FireTimers(context.Context, time.Duration) {
	l.managerWoke = append(l.managerWoke, l.Log.Now())
}

func (l *leader) Movable() (map[string]wait.Sleeper, error) {
	return map[string]wait.Sleeper{"main": l}, nil
}

func (*leader) Next() (time.Duration, bool) { return 2 * second, true }

func (l *leader) Jump(context.Context, time.Duration, time.Duration, func() bool) {
	l.jumps++
	time.Sleep(l.cost)
}

func TestSlowSkippingDoesNotShortenPatience(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := &leader{System: &waittest.System{Log: history.NewLog("run", nil)}, cost: 200 * time.Millisecond}
		w := wait.New(l.Log, l, wait.Options{Mover: l, Deadline: 10 * second, Patience: 15 * time.Minute})
		go w.MeasureLoad(t.Context())
		rest := w.Rest(t.Context(), wait.Final, 0, func() string { return "a child is missing" })
		if rest.Unmet == "" || w.Now() < 15*time.Minute {
			t.Errorf("it ended after %v with %q, want a missing child after 15m", w.Now(), rest.Unmet)
		}
	})
}

func TestWhatPatienceCosts(t *testing.T) {
	for name, test := range map[string]struct {
		hasty, job bool
		// Each is the most that there may be. late is for a timer of Kubernetes' that is due after ten minutes.
		jumps, wakes, judgements int
		late                     time.Duration
	}{
		"exact":            {jumps: 400, wakes: 40, judgements: 6, late: 150 * second},
		"hasty":            {hasty: true, jumps: 30, wakes: 14, judgements: 6, late: 4 * minute},
		"hasty with a Job": {hasty: true, job: true, jumps: 45, wakes: 40, judgements: 6, late: 150 * second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l := &leader{System: &waittest.System{Log: history.NewLog("run", nil)}}
				if test.job {
					job := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "batch/v1", "kind": "Job"}}
					l.Log.Add(history.Entry{Revision: &history.Revision{Object: job}})
				}
				w := wait.New(l.Log, l, wait.Options{Mover: l, Hasty: test.hasty, Deadline: 10 * second, Patience: 15 * minute})
				go w.MeasureLoad(t.Context())
				var judged []time.Duration
				w.Rest(t.Context(), wait.Final, 0, func() string {
					judged = append(judged, w.Now())
					return "a child is missing"
				})
				if l.jumps > test.jumps || len(l.managerWoke) > test.wakes || len(judged) > test.judgements {
					t.Errorf("%d jumps, %d wakes and %d judgements; want at most %+v", l.jumps, len(l.managerWoke), len(judged), test)
				}
				if last := judged[len(judged)-1]; last < 15*minute || last > 15*minute+second {
					t.Errorf("the last judgement was at %v, want 15m", last)
				}
				if !slices.ContainsFunc(l.managerWoke, func(at time.Duration) bool { return at >= 10*minute && at <= 10*minute+test.late }) {
					t.Errorf("Kubernetes' controllers woke at %v", l.managerWoke)
				}
			})
		})
	}
}

func TestARefusedWriteIsJudgedAgainAsTimePasses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &waittest.System{Log: history.NewLog("run", nil)}
		request := s.Log.Arrived(history.Request{Actor: history.Controller, Verb: "create", Resource: "secrets", Name: "a"})
		s.Log.Answered(request, history.Answer{Code: 422})
		w := s.Waiter(t.Context(), wait.Options{Hasty: true, Deadline: 10 * second, Patience: 15 * minute})
		rest := w.Rest(t.Context(), wait.Final, 0, func() string {
			if w.Now() < minute {
				return "a write is stuck"
			}
			return ""
		})
		if rest.Unmet != "" || w.Now() > 3*minute {
			t.Errorf("it ended after %v with %q, want nothing unmet soon after 1m", w.Now(), rest.Unmet)
		}
	})
}

// A sender has sent a request that the harness has yet to read.
type sender struct{ *waittest.System }

func (s sender) Movable() (map[string]wait.Sleeper, error) {
	return map[string]wait.Sleeper{"main": s}, nil
}

func (s sender) Talking() bool { return s.Log.Len() == 0 }

func (s sender) Next() (time.Duration, bool) { return second, !s.Talking() }

func TestItIsNotSettledWhileARequestIsOnItsWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := sender{&waittest.System{Log: history.NewLog("run", nil)}}
		defer s.WriteAt(wait.Window+37*time.Millisecond, "late")()
		w := wait.New(s.Log, s, wait.Options{Mover: s})
		if !w.Quiet(t.Context(), wait.Settled, minute) || s.Log.Len() == 0 {
			t.Errorf("the wait ended at %v with %d entries, want quiet after the write", w.Now(), s.Log.Len())
		}
	})
}

// A parent runs another program until a time.
type parent struct {
	*waittest.System
	until time.Duration
}

func (p parent) Movable() (map[string]wait.Sleeper, error) {
	if p.Log.Now() < p.until {
		return nil, errors.New("it has started another program")
	}
	return p.System.Movable()
}

func TestAWaitThatAChildKeptShortProvesNothing(t *testing.T) {
	for name, test := range map[string]struct {
		child, patience time.Duration
		unfair          bool
	}{
		"a child that stays":      {child: time.Hour, patience: 15 * time.Minute, unfair: true},
		"one that ends in time":   {child: 20 * second, patience: 15 * time.Minute},
		"the user set a deadline": {child: time.Hour},
	} {
		for way, miss := range map[string]func(context.Context, *wait.Waiter) wait.Limit{
			"at the end": func(ctx context.Context, w *wait.Waiter) wait.Limit {
				return w.Rest(ctx, wait.Final, 0, func() string { return "not ready" }).Limit
			},
			"in an assert": func(ctx context.Context, w *wait.Waiter) wait.Limit {
				_, limit := w.Await(ctx, w.Deadline(0, 0), func() bool { return false })
				return limit
			},
		} {
			t.Run(name+", "+way, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					p := parent{&waittest.System{Log: history.NewLog("run", nil)}, test.child}
					w := wait.New(p.Log, p, wait.Options{Mover: p, Deadline: 30 * second, Patience: test.patience})
					go w.MeasureLoad(t.Context())
					if limit := miss(t.Context(), w); strings.Contains(limit.Unfair, "another program") != test.unfair {
						t.Errorf("it gave up after %v, with the excuse %q", w.Now(), limit.Unfair)
					}
				})
			})
		}
	}
}
