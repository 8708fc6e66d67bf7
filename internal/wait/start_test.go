package wait_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/wait"
	"github.com/unsettle-k8s/unsettle/internal/wait/waittest"
)

func TestAProcessWithNoWatchesHasStarted(t *testing.T) {
	for _, c := range []struct {
		name        string
		usual       []string
		hasty, soon bool
	}{
		{"in its first run", nil, true, false},
		{"in an exact run", []string{}, false, false},
		{"that has had some", []string{"pods"}, true, false},
		{"in a hasty run, once that is known", []string{}, true, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := &waittest.System{Log: history.NewLog("run", nil)}
			w := s.Waiter(t.Context(), wait.Options{Hasty: c.hasty})
			s.Log.Add(history.Entry{Process: &history.Process{Name: "main", State: history.Started}})
			s.WriteAt(second, "a")
			if _, ok := w.Started(t.Context(), "main", 0, c.usual); !ok || (w.Now() < wait.PollerAfter) != c.soon {
				t.Errorf("%s: %v after %v", c.name, ok, w.Now())
			}
		})
	}
}

func TestOnlyAProcessThatMayBeSilentStartsWithNoRequest(t *testing.T) {
	for _, allowed := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			s := &waittest.System{Log: history.NewLog("run", nil)}
			w := s.Waiter(t.Context(), wait.Options{})
			s.Log.Add(history.Entry{Process: &history.Process{Name: "main", State: history.Started}})
			time.Sleep(second)
			if allowed {
				w.AllowSilence("main")
			}
			if _, ok := w.Started(t.Context(), "main", 0, nil); ok != allowed {
				t.Errorf("allowed is %v, and started is %v after %v", allowed, ok, w.Now())
			}
		})
	}
}
