package quiet

import (
	"sync"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/process"
)

// SampleEvery is how often a Starvation wants to be told of the processes.
const SampleEvery = time.Second

// Starvation measures the time that a busy machine has taken from a run. A deadline
// leaves it out, so that a slow machine is never taken for a wrong controller.
// It is safe for concurrent use.
type Starvation struct {
	mu      sync.Mutex
	last    time.Duration
	usage   map[string]process.Usage
	periods []period
}

// A period ended at a time in the log, and lost some of its length.
type period struct{ end, lost time.Duration }

// Sample takes in the usage of the run's processes, by name, at a time in its log.
func (s *Starvation) Sample(now time.Duration, usage map[string]process.Usage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	length := now - s.last
	lost := late(length)
	for name, u := range usage {
		before, known := s.usage[name]
		ran, waited := u.Ran-before.Ran, u.Waited-before.Waited
		if known && ran >= 0 && waited > 0 {
			// Threads wait side by side, so their sum can exceed the period.
			lost = max(lost, time.Duration(float64(min(ran+waited, length))*float64(waited)/float64(ran+waited)))
		}
	}
	s.last, s.usage, s.periods = now, usage, append(s.periods, period{now, lost})
}

// late is the time for which the harness itself must have stood still, between two samples.
func late(gap time.Duration) time.Duration { return max(0, gap-SampleEvery-SampleEvery/10) }

// Lost is the time lost between since and now.
func (s *Starvation) Lost(since, now time.Duration) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	lost := late(now - max(s.last, since))
	for i := len(s.periods) - 1; i >= 0 && s.periods[i].end > since; i-- {
		lost += min(s.periods[i].lost, s.periods[i].end-since)
	}
	return lost
}
