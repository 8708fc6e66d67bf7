package wait

import (
	"context"
	"sync"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

const (
	// On a loaded machine silence may mean starvation. So quiet is put off, a beat
	// at a time, while a process wants a core or the harness's own timers run late.
	beat       = 10 * time.Millisecond
	lateTimer  = 25 * time.Millisecond
	beatsLimit = 3 * time.Second
)

// A Monitor waits for a live log to go quiet. It is safe for concurrent use.
type Monitor struct {
	log *history.Log
	// working reports whether a process is using, or waiting for, a core.
	working func() bool
	// podsBusy reports whether the kubelet has a stage pending.
	podsBusy func() bool

	mu      sync.Mutex
	tracker *Tracker
	read    int
	// podsIdle is closed, and replaced, when the kubelet comes to rest.
	podsIdle chan struct{}
}

// NewMonitor follows log with tracker.
func NewMonitor(log *history.Log, tracker *Tracker, working, podsBusy func() bool) *Monitor {
	return &Monitor{log: log, tracker: tracker, working: working, podsBusy: podsBusy, podsIdle: make(chan struct{})}
}

// PodsIdle tells the monitor that the kubelet has come to rest.
func (m *Monitor) PodsIdle() {
	m.mu.Lock()
	defer m.mu.Unlock()
	close(m.podsIdle)
	m.podsIdle = make(chan struct{})
}

// Look brings the tracker up to date and shows it. The channel closes at the next entry.
func (m *Monitor) Look(look func(*Tracker)) <-chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	entries, grew := m.log.Since(m.read)
	m.read += len(entries)
	for _, e := range entries {
		m.tracker.Add(e)
	}
	look(m.tracker)
	return grew
}

// Wait reports true once it is quiet, and false at the log's time limit or when ctx ends.
func (m *Monitor) Wait(ctx context.Context, level Level, limit time.Duration) bool {
	timeUp := time.After(limit - m.log.Now())
	late := false
	for {
		var at time.Duration
		var known bool
		var podsIdle <-chan struct{}
		grew := m.Look(func(t *Tracker) {
			at, known = t.QuietAt(level)
			podsIdle = m.podsIdle
		})

		var due <-chan time.Time
		wait := at - m.log.Now()
		switch {
		case !known || (level >= Settled && m.podsBusy()):
		case wait > 0:
			due = time.After(wait)
		case wait > -beatsLimit && (late || m.working()):
			wait, due = beat, time.After(beat)
		case !closed(grew):
			return true
		}
		wake := m.log.Now() + wait
		select {
		case <-due:
			late = m.log.Now()-wake > lateTimer
		case <-grew:
		case <-podsIdle:
		case <-timeUp:
			return false
		case <-ctx.Done():
			return false
		}
	}
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
