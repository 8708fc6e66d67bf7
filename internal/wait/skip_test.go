package wait_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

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

func TestAHastyRunTakesFewerJumps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		jumps := map[bool]int{}
		for _, hasty := range []bool{false, true} {
			l := &leader{System: &waittest.System{Log: history.NewLog("run", nil)}}
			wait.New(l.Log, l, wait.Options{Mover: l, Hasty: hasty}).Pass(t.Context(), 15*time.Minute)
			jumps[hasty] = l.jumps
		}
		if jumps[true] == 0 || jumps[true] > jumps[false]/4 {
			t.Errorf("it took %d jumps, and %d when exact", jumps[true], jumps[false])
		}
	})
}
