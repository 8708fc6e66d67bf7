package wait

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

// A Start is how far a controller's process has got.
type Start struct {
	FirstRequest time.Duration
	// Watches are the resources that it has watched, and LastWatch is when it added one.
	Watches   []string
	LastWatch time.Duration
}

// watches tracks which watches a controller must open before it has caught up.
type watches struct {
	// starts has the processes that are running.
	starts map[replica]Start
	// usual has the resources that each controller watched when the steps began.
	// One replica is enough for each, as the others may be standing by.
	usual map[string][]string
	// owed has the time at which each missing watch was lost.
	owed map[watch]time.Duration
	// caughtUp is when the last of them came.
	caughtUp time.Duration
}

type replica struct {
	controller string
	number     int
}

// A watch with no resource stands for the first request of a new process. One that any
// replica may open has anyReplica for its number.
type watch struct {
	replica
	resource string
}

const anyReplica = -1

func (w *watches) add(e history.Entry) {
	switch {
	case e.Process != nil:
		w.process(e.At, e.Process)
	case e.Request != nil && e.Request.Controller != "" && e.Request.Answer == nil:
		who := replica{e.Request.Controller, e.Request.Replica}
		delete(w.owed, watch{who, ""})
		if start, running := w.starts[who]; running {
			start.FirstRequest = cmp.Or(start.FirstRequest, e.At)
			w.starts[who] = start
		}
	case e.Watch != nil:
		w.watch(e.At, e.Watch)
	}
}

func (w *watches) process(at time.Duration, p *history.Process) {
	who := replica{p.Name, p.Replica}
	switch {
	case p.State == history.Started:
		w.starts[who], w.owed[watch{who, ""}] = Start{}, at
	case p.Ended():
		delete(w.starts, who)
		maps.DeleteFunc(w.owed, func(owed watch, _ time.Duration) bool {
			return owed.replica == who || owed.replica == replica{p.Name, anyReplica}
		})
	default:
		return
	}
	running, watched := false, []string{}
	for other, start := range w.starts {
		if other.controller == p.Name {
			running, watched = true, append(watched, start.Watches...)
		}
	}
	for _, resource := range w.usual[p.Name] {
		if running && !slices.Contains(watched, resource) {
			w.owed[watch{replica{p.Name, anyReplica}, resource}] = at
		}
	}
}

func (w *watches) watch(at time.Duration, change *history.Watch) {
	who := replica{change.Controller, change.Replica}
	start, running := w.starts[who]
	switch {
	case !running: // the last words of a dead process's stream
	case change.State == history.Broken || change.State == history.Syncing:
		w.owed[watch{who, change.Resource}] = at
	case change.State == history.Established:
		for _, opened := range []watch{{who, change.Resource}, {replica{change.Controller, anyReplica}, change.Resource}} {
			if _, owed := w.owed[opened]; owed {
				delete(w.owed, opened)
				w.caughtUp = at
			}
		}
		if !slices.Contains(start.Watches, change.Resource) {
			start.Watches, start.LastWatch = append(slices.Clip(start.Watches), change.Resource), at
			w.starts[who] = start
		}
	}
}

// due is when to stop waiting for the missing watches.
func (w *watches) due() (at time.Duration) {
	for _, lost := range w.owed {
		at = max(at, lost+rewatchLimit)
	}
	return at
}

// Start shows how far a replica's present process has got.
func (t *Tracker) Start(controller string, number int) Start {
	return t.watches.starts[replica{controller, number}]
}

// Expect sets the resources that a controller must watch again after each restart.
func (t *Tracker) Expect(controller string, resources []string) {
	t.watches.usual[controller] = resources
}
