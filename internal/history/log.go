package history

import (
	"cmp"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/clock"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
)

// A Log is the history of a run in progress, in the order of observation. It is
// safe for concurrent use, and what it is given must not be changed afterwards.
type Log struct {
	// Clock times the entries.
	*clock.Clock

	mu       sync.RWMutex
	entries  []Entry
	state    *State
	requests int
	locks    locks
	known    uint64
	grew     chan struct{}
	limit    int
	full     func()

	deliveries []Delivery
	recoveries []Recovery
	realClock  string
	rewound    rewinding
}

// NewLog starts the clock of a run.
func NewLog(namespace string, catalog kinds.Catalog) *Log {
	return &Log{Clock: clock.New(), state: NewState(namespace, catalog), locks: locks{}, grew: make(chan struct{})}
}

// Recovered notes that a timer of the controller's ended a wait.
func (l *Log) Recovered(r Recovery) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.recoveries = append(l.recoveries, r)
}

// Recoveries lists those so far.
func (l *Log) Recoveries() []Recovery {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return slices.Clip(l.recoveries)
}

// SetRealClock notes why nothing can be skipped.
func (l *Log) SetRealClock(why string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.realClock = why
}

// SetBefore notes objects that were there when the run began.
func (l *Log) SetBefore(objects []*unstructured.Unstructured) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.state.Before = objects
}

// Limit has full called when the log reaches a number of entries.
func (l *Log) Limit(entries int, full func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.limit, l.full = entries, full
}

// Add appends an entry at the present time.
func (l *Log) Add(e Entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.add(e)
}

func (l *Log) add(e Entry) {
	if e.Revision != nil {
		l.known = max(l.known, e.Revision.Version())
	}
	e.At, e.known = l.Now(), l.known
	l.entries = append(l.entries, e)
	l.state.Apply(e)
	if len(l.entries) == l.limit {
		l.full()
	}
	close(l.grew)
	l.grew = make(chan struct{})
}

// Arrived records a request, and returns it with its ID.
func (l *Log) Arrived(r Request) Request {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.requests++
	r.ID = l.requests
	l.locks.mark(&r)
	l.add(Entry{Request: &r})
	return r
}

// Answered records the outcome of a request that Arrived returned.
func (l *Log) Answered(r Request, a Answer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	a.At, r.Answer = l.Now(), &a
	l.known = max(l.known, a.Version)
	l.add(Entry{Request: &r})
}

// Saw notes that a resource version exists, so that whatever follows is ordered
// after it even if the revision itself is recorded late.
func (l *Log) Saw(version uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.known = max(l.known, version)
}

// Delivered notes that a process is being sent the watch event of a version. It adds
// no entry, and so wakes no one.
func (l *Log) Delivered(process string, version uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.known = max(l.known, version)
	if len(l.deliveries) < maxDeliveries {
		l.deliveries = append(l.deliveries, Delivery{l.Now(), process, version})
	}
}

// Known is the highest resource version seen so far.
func (l *Log) Known() uint64 {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.known
}

// SetKinds replaces the catalog, after a CRD was installed during the run.
func (l *Log) SetKinds(catalog kinds.Catalog) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.state.Kinds = catalog
}

// Since returns the entries from index i on, and a channel that closes when there are more.
func (l *Log) Since(i int) ([]Entry, <-chan struct{}) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.entries[i:], l.grew
}

// Entries returns all so far.
func (l *Log) Entries() []Entry {
	entries, _ := l.Since(0)
	return entries
}

// Namespace is the run's.
func (l *Log) Namespace() string { return l.state.Namespace }

// Kinds is the present catalog.
func (l *Log) Kinds() (catalog kinds.Catalog) {
	l.View(func(state *State) { catalog = state.Kinds })
	return catalog
}

// Len is the number of entries.
func (l *Log) Len() int {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return len(l.entries)
}

// View shows the present state to look, which must not keep it or call the Log.
func (l *Log) View(look func(*State)) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	look(l.state)
}

// History returns everything so far, in causal order and with authors.
func (l *Log) History(ending Ending) *History {
	h, _ := l.history(ending)
	return h
}

// history also says how many of the log's entries it stands for.
func (l *Log) history(ending Ending) (h *History, read int) {
	l.mu.RLock()
	h = &History{
		FormatVersion: FormatVersion, Namespace: l.state.Namespace, Kinds: l.state.Kinds, Before: l.state.Before,
		End: l.Now(), Ending: ending, Skips: l.Skips(), RealClock: l.realClock,
		Deliveries: slices.Clip(l.deliveries), Recoveries: slices.Clip(l.recoveries),
	}
	entries, rewound := l.entries, l.rewound
	l.mu.RUnlock()
	h.Entries = attribute(slices.Concat(rewound.opening, order(entries[rewound.from:])), h.Kinds)
	return h, len(entries)
}

// order joins requests to their answers and puts revisions where they belong.
// Each resource has its own watch, so revisions are observed late and out of
// order; each goes before the first entry that knew of its version.
func order(observed []Entry) []Entry {
	var revisions []Entry
	answered := map[int]*Request{}
	for _, e := range observed {
		if e.Revision != nil {
			revisions = append(revisions, e)
		} else if e.Request != nil && e.Request.Answer != nil {
			answered[e.Request.ID] = e.Request
		}
	}
	slices.SortStableFunc(revisions, func(a, b Entry) int { return cmp.Compare(a.Revision.Version(), b.Revision.Version()) })

	ordered := make([]Entry, 0, len(observed))
	for _, e := range observed {
		for ; len(revisions) > 0 && revisions[0].Revision.Version() <= e.known; revisions = revisions[1:] {
			revision := *revisions[0].Revision
			ordered = append(ordered, Entry{At: e.At, Revision: &revision})
		}
		if e.Revision != nil || (e.Request != nil && e.Request.Answer != nil) {
			continue
		}
		if e.Request != nil {
			e.Request = cmp.Or(answered[e.Request.ID], e.Request)
		}
		ordered = append(ordered, e)
	}
	return ordered
}
