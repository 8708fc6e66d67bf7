package history

import (
	"cmp"
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/unsettle-k8s/unsettle/internal/lists"
)

// maxDeliveries bounds the memory of a controller that lists and watches in a loop.
const maxDeliveries = 1_000_000

// A Delivery is a watch event leaving for a controller's process.
type Delivery struct {
	At      time.Duration `json:"at"`
	Process string        `json:"process"`
	// Version is that of the revision in the event.
	Version uint64 `json:"version"`
}

// Never is when a revision was shown that never was.
const Never = time.Duration(math.MaxInt64)

// A Lag is the time from a revision until a process was shown it, or a later state of its object.
type Lag struct {
	// Entry is the revision's index in the history.
	Entry       int
	From, Until time.Duration
}

// Lags has, by process and in order of time, the lag of each revision that the process watches. An object
// that it is never shown may be outside its selector, and counts only under a fault on that watch.
func (h *History) Lags() map[string][]Lag {
	w := h.watching()
	// Going backwards, listed has when each watch next starts over from the present state.
	lags, listed := map[string][]Lag{}, map[watchOf]time.Duration{}
	for i, e := range slices.Backward(h.Entries) {
		switch r := e.Request; {
		case r != nil && r.Verb == "list" && r.Answer != nil && r.Answer.Code/100 == 2:
			watch := watchOf{ProcessName(r.Controller, r.Replica), r.Resource}
			if r.Fault != "" && r.AnyVersion {
				lags[watch.process] = append(lags[watch.process], w.forgotten(watch, i, cmp.Or(listed[watch], Never))...)
			} else {
				listed[watch] = r.Answer.At
			}
		case e.Watch != nil && e.Watch.State == Syncing:
			listed[watchOf{ProcessName(e.Watch.Controller, e.Watch.Replica), e.Watch.Resource}] = e.At
		case e.Revision != nil && !e.Revision.Chatter() && e.Revision.Author != Setup:
			resource := w.resourceOf(i)
			for _, process := range w.watchers[resource] {
				news := w.news[sight{process, e.Revision.Object.GetUID()}]
				until := cmp.Or(listed[watchOf{process, resource}], Never)
				j, _ := slices.BinarySearchFunc(news, e.Revision.Version(), func(d Delivery, version uint64) int { return cmp.Compare(d.Version, version) })
				if j < len(news) {
					until = min(until, news[j].At)
				}
				if until > e.At && (len(news) > 0 || w.struck[resource]) {
					lags[process] = append(lags[process], Lag{i, e.At, until})
				}
			}
		}
	}
	for _, list := range lags {
		slices.SortFunc(list, func(a, b Lag) int { return cmp.Or(cmp.Compare(a.From, b.From), a.Entry-b.Entry) })
	}
	return lags
}

// OnWatch reports whether the fault keeps a cache behind: it strikes a watch, or makes a list stale.
func (f *Fault) OnWatch() bool { return f.Watch != "" }

// StruckWatches has the resources whose watch a fault struck, or whose list it made stale.
func (h *History) StruckWatches() map[string]bool {
	struck := map[string]bool{}
	for _, e := range h.Entries {
		if e.Fault != nil && e.Fault.State == Fired && e.Fault.OnWatch() {
			struck[e.Fault.Watch] = true
		}
	}
	return struck
}

type (
	watchOf struct{ process, resource string }
	sight   struct {
		process string
		uid     types.UID
	}
)

// watching is an index of who was shown what.
type watching struct {
	*History
	// watchers has the processes that watch each resource.
	watchers map[string][]string
	struck   map[string]bool
	// entries has the index of each version's revision.
	entries map[uint64]int
	// news leaves out deliveries that repeat an earlier one.
	news map[sight][]Delivery
}

func (h *History) watching() watching {
	w := watching{h, map[string][]string{}, h.StruckWatches(), map[uint64]int{}, map[sight][]Delivery{}}
	for i, e := range h.Entries {
		switch {
		case e.Watch != nil:
			process := ProcessName(e.Watch.Controller, e.Watch.Replica)
			w.watchers[e.Watch.Resource] = lists.Add(w.watchers[e.Watch.Resource], process)
		case e.Revision != nil:
			w.entries[e.Revision.Version()] = i
		}
	}
	for _, d := range h.Deliveries {
		if i, ok := w.entries[d.Version]; ok {
			key := sight{d.Process, h.Entries[i].Revision.Object.GetUID()}
			if news := w.news[key]; len(news) == 0 || news[len(news)-1].Version < d.Version {
				w.news[key] = append(news, d)
			}
		}
	}
	return w
}

func (w watching) resourceOf(entry int) string {
	kind, _ := w.Kinds.ForObject(w.Entries[entry].Revision.Object)
	return kind.Resource
}

// forgotten lists what a stale list lacked: the earlier revisions that had to be sent after it.
func (w watching) forgotten(watch watchOf, list int, nextList time.Duration) (lags []Lag) {
	listedAt := w.Entries[list].At
	for _, d := range w.Deliveries {
		if i, ok := w.entries[d.Version]; ok && i < list && d.Process == watch.process && d.At > listedAt && d.At < nextList && w.resourceOf(i) == watch.resource {
			lags = append(lags, Lag{i, listedAt, d.At})
		}
	}
	return lags
}
