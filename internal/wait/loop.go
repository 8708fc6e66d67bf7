package wait

import (
	"fmt"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
)

// Time cannot be skipped while a controller is at work, so one that never stops would make a long wait take as long as it says.

// Interruption says what the controller was doing when that last cut a wait short, and forgets it. It is "" if nothing has.
func (w *Waiter) Interruption() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	what := w.interruption
	w.interruption = ""
	return what
}

// Circling reports whether the controller is changing one object over and over, with nobody else's help, and must not.
func (w *Waiter) Circling() (circling bool) {
	w.look(func(t *Tracker) { circling = t.churn.unaided() >= circlingChanges })
	return circling && !w.options.MayLoop
}

// A lookout is kept for the length of one wait.
type lookout struct {
	*Waiter
	// heldUp is the time since which next to nothing has been skipped.
	heldUp time.Duration
}

func (w *Waiter) lookout() *lookout { return &lookout{w, w.Now()} }

// interrupts reports whether a wait that is to last until a time must end now, because of the controller.
func (l *lookout) interrupts(until time.Duration) bool {
	what := l.looping(until)
	if what == "" {
		what = l.unresting(until)
	}
	if what == "" {
		return false
	}
	l.look(func(t *Tracker) {
		l.interruption = what
		t.silence = 0 // whether it is wrong is for the usual silence at the end to say
	})
	return true
}

func (l *lookout) willNotSettle(limit time.Duration) bool {
	return !l.options.MayLoop && l.looping(limit) != ""
}

// looping describes a loop that is not worth waiting for until a time, or is "".
func (l *lookout) looping(until time.Duration) string {
	var present, underFault spell
	var changes, unaided int
	var over bool
	l.look(func(t *Tracker) {
		present, underFault = t.churn.spell, t.churn.underFault
		changes = present.changes[present.busiest]
		unaided = t.churn.unaided()
		over = l.Now()-present.last > t.churn.longestGap
	})
	if l.options.Debugging || over || changes < 2*oracle.LoopChanges {
		return ""
	}
	allowance := l.loopAllowance()
	nearlyOver := until-l.Now() <= allowance/3
	if underFault.busiest == present.busiest && l.took(underFault.first, underFault.last) >= allowance/2 {
		allowance /= 3 // it has had its time, and only has to show that the fault was not the cause
	}
	// A busy machine can only lower a count. So a high one needs no time made up for, least of all what the loop's own load took.
	endless := oracle.EndlessChanges(l.options.Deadline)
	lasted := l.took(present.first, present.last)
	if changes < endless {
		lasted -= l.lost(present.first, present.last)
	}
	certain := !l.options.MayLoop && (unaided >= endless && !l.system.PodsBusy() || present.rounds*changesPerRound >= endless)
	if !certain && (nearlyOver || lasted < allowance) {
		return ""
	}
	return fmt.Sprintf("the controller kept changing %s/%s", present.busiest.Kind, present.busiest.Name)
}

// unresting describes a controller that gets nowhere and yet lets next to no time be skipped, or is "".
func (l *lookout) unresting(until time.Duration) string {
	if l.options.Mover == nil || l.options.Debugging {
		return ""
	}
	now := l.Now()
	var polled *history.Request
	l.look(func(t *Tracker) {
		l.heldUp = max(l.heldUp, l.skipping.excused, t.churn.progressed, min(now, t.watches.due()))
		polled = t.polled
	})
	took := l.took(l.heldUp, now)
	if now-l.heldUp > 2*took {
		l.heldUp = now
		return ""
	}
	if allowance := l.loopAllowance(); until-now <= allowance || took-l.lost(l.heldUp, now) < allowance {
		return ""
	}
	if polled != nil {
		return fmt.Sprintf("the controller kept sending %s, so time could not be skipped", polled)
	}
	return "the controller never came to rest, so time could not be skipped"
}

// loopAllowance is the real time for which a controller may be busy and get nowhere.
func (l *lookout) loopAllowance() time.Duration {
	allowance := max(l.options.Deadline, oracle.ShortestLoop)
	if l.options.RealCluster {
		allowance += realSlack
	}
	return allowance
}

// took is the real time between two times of the run.
func (w *Waiter) took(from, to time.Duration) time.Duration { return w.log.Real(to) - w.log.Real(from) }
