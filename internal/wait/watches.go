package wait

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/lists"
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
	// silent has the controllers that need send no request.
	silent []string
	// missing has the time at which each missing watch was lost.
	missing map[watch]time.Duration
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
		w.heardFrom(replica{e.Request.Controller, e.Request.Replica}, e.At)
	case e.Watch != nil:
		w.watch(e.At, e.Watch)
	}
}

func (w *watches) heardFrom(who replica, at time.Duration) {
	delete(w.missing, watch{who, ""})
	if start, running := w.starts[who]; running {
		start.FirstRequest = cmp.Or(start.FirstRequest, at)
		w.starts[who] = start
	}
}

func (w *watches) process(at time.Duration, p *history.Process) {
	who := replica{p.Name, p.Replica}
	switch {
	case p.State == history.Started && slices.Contains(w.silent, p.Name):
		w.starts[who] = Start{FirstRequest: at}
	case p.State == history.Started:
		w.starts[who], w.missing[watch{who, ""}] = Start{}, at
	case p.Ended():
		delete(w.starts, who)
		maps.DeleteFunc(w.missing, func(missing watch, _ time.Duration) bool {
			return missing.replica == who || missing.replica == replica{p.Name, anyReplica}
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
			w.missing[watch{replica{p.Name, anyReplica}, resource}] = at
		}
	}
}

func (w *watches) watch(at time.Duration, change *history.Watch) {
	who := replica{change.Controller, change.Replica}
	resource := change.GroupResource().String()
	start, running := w.starts[who]
	switch {
	case !running: // the last words of a dead process's stream
	case change.State == history.Broken || change.State == history.Syncing:
		w.missing[watch{who, resource}] = at
	case change.State == history.Established:
		for _, opened := range []watch{{who, resource}, {replica{change.Controller, anyReplica}, resource}} {
			if _, missing := w.missing[opened]; missing {
				delete(w.missing, opened)
				w.caughtUp = at
			}
		}
		if !slices.Contains(start.Watches, resource) {
			start.Watches, start.LastWatch = append(slices.Clip(start.Watches), resource), at
			w.starts[who] = start
		}
	}
}

// due is when to stop waiting for the missing watches.
func (w *watches) due() (at time.Duration) {
	for _, lost := range w.missing {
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

// AllowSilence takes a controller's processes to have sent a request, now and at each start.
func (t *Tracker) AllowSilence(controller string, now time.Duration) {
	w := &t.watches
	w.silent = lists.Add(w.silent, controller)
	for who := range w.starts {
		if who.controller == controller {
			w.heardFrom(who, now)
		}
	}
}
