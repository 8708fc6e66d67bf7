package wait

import (
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

// retries tracks the failed requests that the controller has not yet tried again.
type retries struct {
	// refusedDue is the time by which a write that failed by itself will be retried.
	refusedDue time.Duration
	// refused has the writes that the server has turned down, and not accepted since.
	refused map[history.Attempt]bool
	// streaks has the runs of failures that faults caused, by request.
	streaks map[history.Attempt]*streak
	// ended has the names of the faults that have ended, and counted of those that will after so many strikes.
	ended, counted map[string]bool
	// recovered is when the last of their victims got through.
	recovered time.Duration
	// forgotten is the ID of the last request before a process died.
	forgotten int
}

type streak struct {
	fault            string
	failures         int
	last, longestGap time.Duration
}

// add takes in an answered request. One that does not count is mere repetition.
func (t *retries) add(at time.Duration, r *history.Request, counts bool) {
	if r.Refused() {
		t.refused[r.Attempt()] = true
	} else if !r.Answer.Injected {
		delete(t.refused, r.Attempt())
	}
	if r.ID <= t.forgotten {
		return
	}
	if r.Answer.Injected {
		s := t.streaks[r.Attempt()]
		if s == nil {
			s = &streak{last: at}
			t.streaks[r.Attempt()] = s
		}
		s.fault, s.failures, s.longestGap, s.last = r.Fault, s.failures+1, max(s.longestGap, at-s.last), at
		return
	}
	if s := t.streaks[r.Attempt()]; s != nil && t.ended[s.fault] {
		t.recovered = at
	}
	delete(t.streaks, r.Attempt())
	if r.Refused() && (counts || r.Fault != "") {
		t.refusedDue = at + firstRetry
	} else if r.IsWrite() {
		t.refusedDue = 0 // the controller is awake
	}
}

// awaits reports whether a request that has just arrived follows a failure.
func (t *retries) awaits(r *history.Request) bool {
	return t.refusedDue > 0 || t.streaks[r.Attempt()] != nil
}

// forget notes that a process died, and its back-off with it.
func (t *retries) forget(lastRequest int) {
	t.refusedDue, t.forgotten = 0, lastRequest
	clear(t.streaks)
}

// injectedDue returns the time by which the victims of the faults that have ended will be
// retried, and the time at which the back-off ends. A fault that is counting down is part
// of that back-off: the controller cannot get past it sooner.
func (t *retries) injectedDue() (retry, backOffEnd time.Duration) {
	for _, s := range t.streaks {
		end := s.last + max(min(usualBackOff<<min(s.failures-1, 30), longestBackOff), 2*s.longestGap)
		if t.ended[s.fault] {
			retry = max(retry, end+Window, s.last+firstRetry)
		}
		if t.ended[s.fault] || t.counted[s.fault] {
			backOffEnd = max(backOffEnd, end)
		}
	}
	return retry, backOffEnd
}
