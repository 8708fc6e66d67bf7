package wait_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/wait"
	"github.com/unsettle-k8s/unsettle/internal/wait/waittest"
)

const second, minute = time.Second, time.Minute

func every(gap, until time.Duration) (times []time.Duration) {
	for at := gap; at <= until; at += gap {
		times = append(times, at)
	}
	return times
}

func TestHowARunEnds(t *testing.T) {
	var (
		realClock = wait.Options{Deadline: 30 * second, RealClock: errors.New("as asked")}
		patient   = wait.Options{Deadline: 30 * second, Patience: 15 * minute}
		strict    = wait.Options{Deadline: minute}
	)
	for name, test := range map[string]struct {
		options wait.Options
		// The controller writes at these times, and all is well after it has written so often.
		writes []time.Duration
		needed int

		want string
		// It ends within slack of ends, having really taken at most takes.
		ends, takes time.Duration
		recovered   time.Duration
	}{
		"at once":                         {realClock, nil, 0, "passed", wait.FinalWindow, second, 0},
		"at once, where time is skipped":  {patient, nil, 0, "passed", wait.FinalWindow, second, 0},
		"late but in time":                {realClock, every(20*second, 20*second), 1, "passed", 26 * second, 27 * second, 0},
		"too late for the real clock":     {realClock, every(5*minute, 5*minute), 1, "unmet", 30 * second, 31 * second, 0},
		"by its own timer":                {patient, every(5*minute, 5*minute), 1, "passed", 5*minute + 6*second, 2 * second, 5 * minute},
		"never":                           {patient, nil, 1, "unmet", 15 * minute, 2 * second, 0},
		"too late for patience":           {patient, every(16*minute, 16*minute), 1, "unmet", 15 * minute, 2 * second, 0},
		"too late for the user's word":    {strict, every(5*minute, 5*minute), 1, "unmet", minute, 2 * second, 0},
		"a loop":                          {realClock, every(50*time.Millisecond, 2*minute), 0, "restless", 30 * second, 31 * second, 0},
		"a loop gets no more by skipping": {patient, every(50*time.Millisecond, 2*minute), 0, "restless", 30 * second, 31 * second, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				system := &waittest.System{Log: history.NewLog("run", nil)}
				for _, at := range test.writes {
					defer system.WriteAt(at, at.String())()
				}
				rest := system.Waiter(t.Context(), test.options).Rest(t.Context(), wait.Final, 0, func() string {
					if system.Log.Len() < test.needed {
						return "unmet"
					}
					return ""
				})
				got, h := rest.Unmet, system.Log.History(history.Quiet)
				if rest.Restless {
					got = "restless"
				} else if got == "" {
					got = "passed"
				}
				const slack = 1500 * time.Millisecond
				if took := system.Log.Real(h.End); got != test.want || (h.End-test.ends).Abs() > slack || took > test.takes {
					t.Errorf("%s at %v, having taken %v; want %s at %v, in at most %v", got, h.End, took, test.want, test.ends, test.takes)
				}
				if test.recovered == 0 && len(h.Recoveries) > 0 || test.recovered > 0 && (len(h.Recoveries) != 1 || h.Recoveries[0].After != test.recovered) {
					t.Errorf("recoveries: %v", h.Recoveries)
				}
			})
		})
	}
}
