package wait

import (
	"sync"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/backend/process"
)

// Starvation measures the time that a busy machine has taken from a run. A deadline
// leaves it out, so that a slow machine is never taken for a wrong controller.
// It is safe for concurrent use.
type Starvation struct {
	mu             sync.Mutex
	pulse, sampled time.Duration
	// frozen is the time for which the harness has stood still since the last sample.
	frozen  time.Duration
	usage   map[string]process.Usage
	periods []period
}

// A period ended at a time in the log, and lost some of its length.
type period struct{ end, lost time.Duration }

// Tick takes in a pulse at a time in the run's log. usage has the run's processes, by name.
func (s *Starvation) Tick(now time.Duration, usage func() map[string]process.Usage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if frozen := late(now - s.pulse); frozen > 0 {
		s.frozen, s.periods = s.frozen+frozen, append(s.periods, period{now, frozen})
	}
	if s.pulse = now; s.usage != nil && now-s.sampled < sampleEvery {
		return
	}
	latest, length, lost := usage(), now-s.sampled-s.frozen, time.Duration(0)
	for name, u := range latest {
		before, known := s.usage[name]
		ran, waited := u.Ran-before.Ran, u.Waited-before.Waited
		if known && ran >= 0 && waited > 0 {
			// Threads wait side by side, so their sum can exceed the period.
			lost = max(lost, time.Duration(float64(min(ran+waited, length))*float64(waited)/float64(ran+waited)))
		}
	}
	s.sampled, s.frozen, s.usage, s.periods = now, 0, latest, append(s.periods, period{now, lost})
}

// late is the time for which the harness itself must have stood still, between two pulses.
func late(gap time.Duration) time.Duration { return max(0, gap-Pulse-Pulse/10) }

// Lost is the time lost between since and now.
func (s *Starvation) Lost(since, now time.Duration) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	lost := late(now - max(s.pulse, since))
	for i := len(s.periods) - 1; i >= 0 && s.periods[i].end > since; i-- {
		lost += min(s.periods[i].lost, s.periods[i].end-since)
	}
	return lost
}
