package oracle

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

const (
	// stuckAfter is how many refusals in a row are more than bad luck.
	stuckAfter = 3
	// tightAfter is how many within ShortestLoop are more than any back-off allows.
	tightAfter = 30
)

// noStuckWrite finds a write that the server keeps refusing and the controller keeps sending.
func noStuckWrite(j *judge) *Violation {
	return stuckWrite(j, func(streak []*history.Request) bool { return stillTrying(streak, j.h.End) })
}

// noTightLoopOfRefusals spares a controller that backs off, as it may be waiting for a step that was left out.
func noTightLoopOfRefusals(j *judge) *Violation {
	return stuckWrite(j, func(streak []*history.Request) bool {
		return stillTrying(streak, j.h.End) && len(streak) >= tightAfter && j.h.End-streak[len(streak)-tightAfter].Answer.At < ShortestLoop
	})
}

func stuckWrite(j *judge, isStuck func(streak []*history.Request) bool) *Violation {
	since := lastDisturbance(j.h)
	for _, streak := range Streaks(j.h, func(e history.Entry) (counts, fails bool) {
		r := e.Request
		// A full quota is the user's to mend. Conflicts from before the faults ended come from a stale cache, which has since caught up.
		return r.Fake == "" && r.IsWrite() && (r.Fault == "" || !r.Refused()),
			r.Refused() && r.Answer.Cause != history.Quota && (r.Answer.Code != http.StatusConflict || e.At >= since)
	}) {
		if last := streak[len(streak)-1]; last.Answer.At >= since && isStuck(streak) {
			message := fmt.Sprintf("%s was refused %d times in a row, last with %d: %s", last, len(streak), last.Answer.Code, last.Answer.Why())
			return &Violation{Message: message, Cause: last.Action(), Outcome: requestOutcome("Controller keeps failing to %s", last, j.h)}
		}
	}
	return nil
}

// Streaks has, for each thing that the controller tried, the failures since it last succeeded, oldest first.
func Streaks(h *history.History, sort func(history.Entry) (counts, fails bool)) [][]*history.Request {
	failures := map[history.Attempt][]*history.Request{}
	for _, e := range h.Entries {
		r := e.Request
		if r == nil || r.Actor != history.Controller || r.Answer == nil || r.Answer.Injected {
			continue
		}
		if counts, fails := sort(e); counts && fails {
			failures[r.Attempt()] = append(failures[r.Attempt()], r)
		} else if counts {
			delete(failures, r.Attempt())
		}
	}
	return slices.SortedFunc(maps.Values(failures), func(a, b []*history.Request) int { return a[0].ID - b[0].ID })
}

// FirstRetry covers controllers that pause for a second after any error.
const FirstRetry = 1500 * time.Millisecond

func stillTrying(streak []*history.Request, now time.Duration) bool {
	if len(streak) < stuckAfter {
		return false
	}
	gaps := make([]time.Duration, len(streak)-1)
	for i := range gaps {
		gaps[i] = streak[i+1].Answer.At - streak[i].Answer.At
	}
	last := streak[len(streak)-1].Answer
	// Many controllers create blindly and accept AlreadyExists. Only backing off shows that one minds.
	if last.Reason == string(metav1.StatusReasonAlreadyExists) && !backsOff(gaps) {
		return false
	}
	return now-last.At < FirstRetry+slices.Max(gaps)*5/2
}

func backsOff(gaps []time.Duration) bool {
	const doublings = 3
	if len(gaps) <= doublings {
		return false
	}
	for i := len(gaps) - doublings; i < len(gaps); i++ {
		if gaps[i] < gaps[i-1]*5/4 {
			return false
		}
	}
	return true
}
