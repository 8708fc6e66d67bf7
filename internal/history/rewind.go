package history

import (
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unsettle-k8s/unsettle/internal/lists"
)

// A rewinding says how the histories of a log begin once it has been rewound.
type rewinding struct {
	// opening stands for the log's first entries, up to the index from, which came before the time at.
	opening []Entry
	from    int
	at      time.Duration
}

// Rewind has later histories begin with an earlier one, as if nothing had happened since. That is for a world which has
// come back to the same state. Where the same part is now played by another object, the opening has that one.
func (l *Log) Rewind(to *History) {
	now, read := l.history(Quiet)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.rewound = rewinding{opening: to.caughtUp(now), from: read, at: now.End}
	l.deliveries, l.recoveries = nil, nil
}

// Rewound returns the number of entries that the last Rewind left behind, and its time.
func (l *Log) Rewound() (entries int, at time.Duration) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.rewound.from, l.rewound.at
}

// caughtUp returns the entries of a history, changed to end with the objects and the fakes of a later one.
func (h *History) caughtUp(later *History) []Entry {
	then, now := livesIn(h), livesIn(later)
	var entries, newcomers []Entry
	// The newcomers come when those that they replace had come to rest, as later steps may have found them there.
	place, at := -1, h.End
	for _, e := range h.Entries {
		if r := e.Revision; r != nil && !r.Chatter() && then[r.Object.GetUID()] != nil && now[r.Object.GetUID()] == nil {
			place, at = len(entries), e.At
		} else {
			entries = append(entries, e)
		}
	}
	if place < 0 {
		place = len(entries)
	}
	entries = append(entries, h.watchesOpenedBy(later)...)
	final := later.Final()
	for _, object := range final.All() {
		life := now[object.GetUID()]
		if life == nil {
			continue
		}
		earlier := then[object.GetUID()]
		for _, revision := range life.since(earlier) {
			if earlier == nil {
				newcomers = append(newcomers, Entry{At: at, Revision: revision})
			} else {
				entries = append(entries, Entry{At: h.End, Revision: revision})
			}
		}
	}
	for name, fake := range final.fakes {
		entries = append(entries, Entry{At: h.End, Fake: &Fake{Name: name, State: fake.truth}})
	}
	return slices.Insert(entries, place, newcomers...)
}

// watchesOpenedBy has the entries of the watches that a controller has opened since, as it opens each only once.
func (h *History) watchesOpenedBy(later *History) (entries []Entry) {
	opens := func(e Entry) string {
		if r := e.Request; r != nil && r.Actor == Controller && (r.Verb == "watch" || r.Verb == "list" && r.AnyVersion) {
			return r.Verb + r.GroupResource().String()
		}
		if e.Watch != nil && e.Watch.State == Established {
			return e.Watch.GroupResource().String()
		}
		return ""
	}
	open := sets.New(lists.Map(h.Entries, opens)...).Insert("")
	for _, e := range later.Entries {
		if what := opens(e); !open.Has(what) {
			open.Insert(what)
			e.At = h.End
			entries = append(entries, e)
		}
	}
	return entries
}

// A life is the last revision of an object, and who had a hand in it.
type life struct {
	object              *unstructured.Unstructured
	maker, statusWriter Actor
	// touched is set if the controller has written to it.
	touched bool
}

// livesIn has the objects that there are at the end, but for Events.
func livesIn(h *History) map[types.UID]*life {
	lives := map[types.UID]*life{}
	for _, e := range h.Entries {
		r := e.Revision
		if r == nil || Is(r.Object, "Event") {
			continue
		}
		uid := r.Object.GetUID()
		l := lives[uid]
		if l == nil {
			l = &life{maker: r.Author, statusWriter: Kubernetes}
			lives[uid] = l
		} else if !reflect.DeepEqual(l.object.Object["status"], r.Object.Object["status"]) {
			l.statusWriter = r.Author
		}
		l.object = r.Object
		l.touched = l.touched || r.Author == Controller
		if r.Deleted {
			delete(lives, uid)
		}
	}
	return lives
}

// since returns the fewest revisions that lead to this life from an earlier one, which is nil for an object that is new.
func (l *life) since(earlier *life) []*Revision {
	if earlier != nil && earlier.object.GetResourceVersion() == l.object.GetResourceVersion() {
		return nil
	}
	if earlier != nil {
		return []*Revision{{Object: l.object, Author: Kubernetes}}
	}
	bare := l.object.DeepCopy()
	delete(bare.Object, "status")
	revisions := []*Revision{{Object: bare, Author: l.maker}}
	if l.touched && l.maker != Controller {
		revisions = append(revisions, &Revision{Object: bare, Author: Controller})
	}
	return append(revisions, &Revision{Object: l.object, Author: l.statusWriter})
}
