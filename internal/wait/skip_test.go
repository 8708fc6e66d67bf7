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
