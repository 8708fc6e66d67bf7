package wait

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/clock"
	"github.com/unsettle-k8s/unsettle/internal/history"
)

// A Mover moves the clocks of all else that takes part in a run.
type Mover interface {
	// Movable returns the clocks of the controllers that are running, by their process's name, or else why there can be no skip.
	Movable() (map[string]Sleeper, error)
	// SetTime puts the control plane's time of day ahead.
	SetTime(ahead time.Duration)
	// FireTimers lets Kubernetes' own controllers do what has become due, and WakeNode the node.
	FireTimers(ctx context.Context, ahead time.Duration)
	WakeNode()
	// PodsMoving is System.PodsBusy, except for stages that wait for the run's clock.
	PodsMoving() bool
	// Connecting reports whether a controller is waiting for a fake in a way that the log does not show, or a fake is at work.
	Connecting() bool
}

// A Sleeper is a process whose clock can be moved. See clock.Process.
type Sleeper interface {
	Next() (next time.Duration, atRest bool)
	Answering(bytes int)
	Talking() bool
	Jump(ctx context.Context, wall, timers time.Duration, serving func() bool)
}

// skipping is the state of the one goroutine that skips, which is that of the steps.
type skipping struct {
	// managerWoke and nodeWoke are how far ahead the clock was when their timers last fired.
	managerWoke, nodeWoke time.Duration
	// entries is the length of the log at the last skip.
	entries int
	// at is when that ended.
	at time.Duration
	// excused is when a skip was last put off for a reason other than work.
	excused time.Duration
	// held has the spans in which a controller's clock could not be moved, and heldBy the last reason.
	held   clock.Skips
	heldBy error
	// sleepers are those of the last try, for other goroutines to read.
	sleepers atomic.Pointer[map[string]Sleeper]
}

// Answering tells a process's clock of an answer that is about to be sent to it. A fake cannot tell who calls.
func (w *Waiter) Answering(r *history.Request, bytes int) {
	if sleepers := w.skipping.sleepers.Load(); sleepers != nil && r.Actor == history.Controller {
		for name, s := range *sleepers {
			if name == history.ProcessName(r.Controller, r.Replica) || r.Controller == "" && len(*sleepers) == 1 {
				s.Answering(bytes)
			}
		}
	}
}

// talking reports whether a request or an answer is on its way between a controller and the log. A controller
// that has just sent one is asleep, and on a busy machine it may be a while before the harness reads it.
func (w *Waiter) talking() bool {
	for _, s := range w.followSleepers() {
		if s.Talking() {
			return true
		}
	}
	return false
}

// followSleepers returns the controllers whose clocks can be moved, and has Answering tell them from now on.
func (w *Waiter) followSleepers() map[string]Sleeper {
	if w.options.Mover == nil {
		return nil
	}
	sleepers, _ := w.options.Mover.Movable() // then there are none
	w.skipping.sleepers.Store(&sleepers)
	return sleepers
}

// ChooseClock falls back to the real clock for the rest of the run, and says why, if a controller
// that has started cannot be moved. It must come before any wait beyond Reacted.
func (w *Waiter) ChooseClock() error {
	if w.options.RealClock = w.RealClock(); w.options.RealClock != nil {
		w.options.Mover = nil
		w.look(func(t *Tracker) { t.churn.longestGap = t.finalWindow })
	}
	w.followSleepers()
	return w.options.RealClock
}

// RealClock is why time cannot be skipped now, or nil.
func (w *Waiter) RealClock() error {
	if w.options.Mover == nil {
		return w.options.RealClock
	}
	_, err := w.options.Mover.Movable()
	return err
}

// A skipper passes the time of a wait.
type skipper struct{ *Waiter }

// pause returns at a time, once the log has grown, or when it has really taken lookEvery. It skips if it can,
// and then goes on through what changes nothing unless everyEntry is set.
func (s skipper) pause(ctx context.Context, until time.Duration, grew <-chan struct{}, everyEntry bool) {
	if s.options.Mover == nil {
		s.log.Sleep(ctx, min(until, s.Now()+lookEvery), grew)
		return
	}
	var changed time.Duration
	s.look(func(t *Tracker) { changed = t.changed })
	began := time.Now()
	for first := true; ctx.Err() == nil && s.Now() < until && time.Since(began) < lookEvery; first = false {
		var still stillness
		next := s.look(func(t *Tracker) { still = t.stillness() })
		if closed(grew) && (everyEntry || first || still.changed != changed) {
			return
		}
		if now := s.Now(); now < still.from {
			s.log.Sleep(ctx, min(until, still.from), next)
		} else if sleepers, err := s.options.Mover.Movable(); err != nil {
			s.log.Sleep(ctx, min(until, now+Window), next)
			s.skipping.excused = s.Now()
			s.skipping.held = append(s.skipping.held, clock.Skip{At: now, For: s.Now() - now})
			s.skipping.heldBy = err
		} else if still.open || s.options.Mover.PodsMoving() || s.unsettled(still) || !s.jump(ctx, until, still, sleepers) {
			s.log.Sleep(ctx, min(until, now+beat), next)
		}
	}
}

// unsettled reports whether the silence since the last change may only mean that a process has had no core.
func (s skipper) unsettled(still stillness) bool {
	return s.skipping.at < still.from && s.Now() < still.from+beatsLimit && s.system.Working()
}

// jump moves every clock on to the next timer, and lets it fire. It reports false if it is too soon for that.
func (s skipper) jump(ctx context.Context, until time.Duration, still stillness, sleepers map[string]Sleeper) bool {
	s.skipping.sleepers.Store(&sleepers)
	now, before := s.Now(), s.log.Ahead()
	nodeJump, managerJump := s.clusterJumps(now, still)
	length := min(until-now, max(shortestJump, s.skipping.nodeWoke+nodeJump-before))
	// Time that the machine took away is no silence: the controller may be in the midst of many short waits.
	silence := now - still.changed - s.lost(still.changed, now)
	slack := silence / jumpsPerSilence
	sinceStart := before
	if s.options.Hasty {
		sinceStart = now - still.disturbed // the run may serve many stories
		// Jumps double while the controller sends nothing. One that polls may be counting its tries.
		slack = max(silence/hastyJumpsPerSilence, now-still.heard-s.lost(still.heard, now))
	}
	for _, sleeper := range sleepers {
		next, atRest := sleeper.Next()
		for tries := 0; !atRest && tries < 3; tries++ { // Go's monitor thread runs for a moment now and then
			next, atRest = sleeper.Next()
		}
		if !atRest {
			return false
		}
		length = min(length, max(next, shortestJump, min(slack, longestJump), sinceStart/jumpsPerRun))
	}
	var open bool
	if s.look(func(t *Tracker) { open = len(t.open) > 0 || t.active > still.from-Window }); open || s.options.Mover.Connecting() {
		return false // since it was last looked at
	}
	s.log.Skip(length, s.log.Len() == s.skipping.entries)
	s.skipping.entries, s.skipping.at = s.log.Len(), s.Now()
	ahead := s.log.Ahead()
	if ahead == before {
		return false // one of the harness's own timers is firing
	}
	s.options.Mover.SetTime(ahead)
	// The leader renews its lease first, or a replica that stands by would find it run out.
	for _, name := range slices.SortedFunc(maps.Keys(sleepers), func(a, b string) int { return cmp.Compare(still.renewed[b], still.renewed[a]) }) {
		sleepers[name].Jump(ctx, ahead, ahead, func() (open bool) {
			s.look(func(t *Tracker) { open = len(t.open) > 0 })
			return open || s.options.Mover.Connecting()
		})
	}
	if ahead-s.skipping.managerWoke >= managerJump || s.Now() >= until {
		s.options.Mover.FireTimers(ctx, ahead)
		s.skipping.managerWoke = ahead
	}
	if ahead-s.skipping.nodeWoke >= nodeJump || s.Now() >= until {
		s.options.Mover.WakeNode()
		s.skipping.nodeWoke = ahead
	}
	return true
}

// clusterJumps says how late the timers of the node, and those of Kubernetes' own controllers, may be.
func (s skipper) clusterJumps(now time.Duration, still stillness) (node, manager time.Duration) {
	silence := now - still.builtInChanged
	usual := max(shortestClusterJump, silence/clusterJumpsPerSilence)
	// A Job that fails waits out one back-off after another, which must fit into a run's patience.
	if !s.options.Hasty || still.hasJobs {
		return usual, usual
	}
	return max(usual, min(silence/2, longestJump)), max(usual, min(silence*3/4, longestHastyManagerJump))
}

// stillness is what a skip needs to know of the log.
type stillness struct {
	// from is the time from which only timers can make anything happen, unless a request is open.
	from time.Duration
	open bool
	// changed is the last change, and builtInChanged the last to one of Kubernetes' own kinds.
	changed, builtInChanged time.Duration
	// heard is the last change, or request other than routine.
	heard time.Duration
	// disturbed is the last step or end of a fault.
	disturbed time.Duration
	hasJobs   bool
	// renewed has when each process last renewed a lease.
	renewed map[string]time.Duration
}

func (t *Tracker) stillness() stillness {
	from := max(t.active+Window, t.watches.due())
	for _, written := range t.unrecorded {
		from = max(from, written+RecordLimit)
	}
	return stillness{
		from: from, open: len(t.open) > 0, hasJobs: t.hasJobs, renewed: maps.Clone(t.renewed),
		changed: t.changed, builtInChanged: max(t.builtInChanged, t.disturbed), heard: max(t.changed, t.requested), disturbed: t.disturbed,
	}
}

// noteRecovery tells the history if a wait that began at a time has been ended by one of the controller's timers.
func (w *Waiter) noteRecovery(began time.Duration) {
	var woke time.Duration
	w.look(func(t *Tracker) { began, woke = max(began, t.disturbed), t.woke })
	if woke > began && w.log.Skips().Between(began, woke) >= lateRecovery {
		w.log.Recovered(history.Recovery{At: woke, After: woke - began})
	}
}
