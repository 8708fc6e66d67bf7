package quiet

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
	starts map[string]Start
	// usual has the resources that each controller watched when the steps began.
	usual map[string][]string
	// owed has the time at which each missing watch was lost.
	owed map[watch]time.Duration
}

// A watch with no resource stands for the first request of a new process.
type watch struct{ controller, resource string }

func (w *watches) add(e history.Entry) {
	switch {
	case e.Process != nil && e.Process.State == history.Started:
		for _, resource := range append([]string{""}, w.usual[e.Process.Name]...) {
			w.owed[watch{e.Process.Name, resource}] = e.At
		}
	case e.Process != nil && e.Process.State == history.Killed:
		delete(w.starts, e.Process.Name)
		maps.DeleteFunc(w.owed, func(owed watch, _ time.Duration) bool { return owed.controller == e.Process.Name })
	case e.Request != nil && e.Request.Controller != "" && e.Request.Answer == nil:
		delete(w.owed, watch{e.Request.Controller, ""})
		start := w.starts[e.Request.Controller]
		start.FirstRequest = cmp.Or(start.FirstRequest, e.At)
		w.starts[e.Request.Controller] = start
	case e.Watch != nil && (e.Watch.State == history.Broken || e.Watch.State == history.Syncing):
		w.owed[watch{e.Watch.Controller, e.Watch.Resource}] = e.At
	case e.Watch != nil && e.Watch.State == history.Established:
		delete(w.owed, watch{e.Watch.Controller, e.Watch.Resource})
		if start := w.starts[e.Watch.Controller]; !slices.Contains(start.Watches, e.Watch.Resource) {
			start.Watches, start.LastWatch = append(slices.Clip(start.Watches), e.Watch.Resource), e.At
			w.starts[e.Watch.Controller] = start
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
