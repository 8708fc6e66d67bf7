package step

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/wait"
)

// A cursor is the steps' own place in the log. It moves a change at a time, so that an assertion
// sees a state that lasted only a moment. Each kind has a watch of its own, so revisions arrive
// out of order; it puts them back in order, so that an assertion sees no state that never was.
type cursor struct {
	log   *history.Log
	state *history.State
	read  int
	// revisions, in the order of their versions, and others have been read and not yet applied.
	revisions, others []history.Entry
	// at is the highest version that has been applied.
	at uint64
	// arrived has the versions of the revisions read so far, and gone their deleted objects.
	arrived map[uint64]bool
	gone    map[types.UID]bool
	// versions asks the server for the version of each object of a kind, as of a past version.
	versions func(ctx context.Context, kind kinds.Kind, asOf uint64) (map[types.UID]uint64, error)
	// first is the version from which the run's revisions begin.
	first uint64
}

func newCursor(log *history.Log, versions func(context.Context, kinds.Kind, uint64) (map[types.UID]uint64, error)) *cursor {
	c := &cursor{log: log, versions: versions, arrived: map[uint64]bool{}, gone: map[types.UID]bool{}, first: log.Known()}
	log.View(func(live *history.State) {
		c.state = history.NewState(live.Namespace, live.Kinds)
		c.state.Before = live.Before
	})
	return c
}

func versionsIn(client dynamic.Interface) func(context.Context, kinds.Kind, uint64) (map[types.UID]uint64, error) {
	return func(ctx context.Context, kind kinds.Kind, asOf uint64) (map[types.UID]uint64, error) {
		list, err := kind.Client(client, metav1.NamespaceAll).List(ctx, metav1.ListOptions{
			ResourceVersion: strconv.FormatUint(asOf, 10), ResourceVersionMatch: metav1.ResourceVersionMatchExact,
		})
		if err != nil {
			return nil, err
		}
		versions := map[types.UID]uint64{}
		for _, object := range list.Items {
			versions[object.GetUID()] = history.ParseVersion(object.GetResourceVersion())
		}
		return versions, nil
	}
}

// pull reads what is new in the log. The channel closes when there is more.
func (c *cursor) pull() <-chan struct{} {
	entries, grew := c.log.Since(c.read)
	c.read, c.state.Kinds = c.read+len(entries), c.log.Kinds()
	for _, e := range entries {
		if r := e.Revision; r != nil {
			i, _ := slices.BinarySearchFunc(c.revisions, r.Version(), func(e history.Entry, version uint64) int { return cmp.Compare(e.Revision.Version(), version+1) })
			c.revisions = slices.Insert(c.revisions, i, e)
			c.arrived[r.Version()], c.gone[r.Object.GetUID()] = true, r.Deleted
		} else if e.ChangesState() || e.Request != nil && e.Request.Actor == history.User {
			c.others = append(c.others, e)
		}
	}
	return grew
}

// next returns the queue whose turn it is, or nil, and the version up to which its first entry follows all revisions.
func (c *cursor) next() (queue *[]history.Entry, version uint64) {
	switch {
	case len(c.revisions) > 0 && (len(c.others) == 0 || c.revisions[0].Revision.Version() <= max(c.at, c.others[0].Known())):
		return &c.revisions, c.revisions[0].Revision.Version()
	case len(c.others) > 0:
		return &c.others, c.others[0].Known()
	}
	return nil, 0
}

// moveTo applies what has been read, up to a version.
func (c *cursor) moveTo(limit uint64) {
	for queue, version := c.next(); queue != nil && (version < limit || version == limit && queue == &c.revisions); queue, version = c.next() {
		c.apply(queue, version)
	}
}

func (c *cursor) apply(queue *[]history.Entry, version uint64) {
	c.state.Apply((*queue)[0])
	*queue, c.at = (*queue)[1:], max(c.at, version)
}

// skip moves to the present.
func (c *cursor) skip() {
	c.pull()
	c.moveTo(math.MaxUint64)
}

// A walk shows the states that the cluster was in, as far as some kinds go.
type walk struct {
	*cursor
	// kinds must be seen in step with each other. One watch is in order by itself, and needs none.
	kinds []kinds.Kind
	// complete is the version up to which all of their revisions have arrived.
	complete uint64
}

// until moves on until stop accepts a state, the present one first, or the log runs out.
func (w *walk) until(ctx context.Context, stop func(*history.State) bool) bool {
	w.pull()
	w.await(ctx, w.at)
	w.moveTo(w.at)
	for !stop(w.state) {
		queue, version := w.next()
		if queue == nil || ctx.Err() != nil {
			return false
		}
		w.await(ctx, version)
		w.apply(w.next())
	}
	return true
}

// await returns once every revision of the kinds has arrived, up to a version.
func (w *walk) await(ctx context.Context, version uint64) {
	for w.complete = max(w.complete, w.first); w.complete < version && w.arrived[w.complete+1]; {
		w.complete++
	}
	if w.complete >= version {
		return
	}
	// A version is missing. It may be on its way, or belong to something that is not recorded.
	for _, kind := range w.kinds {
		before, err := w.versions(ctx, kind, w.complete)
		after, err2 := w.versions(ctx, kind, version)
		if err != nil || err2 != nil {
			continue // compacted long ago, and so arrived long ago
		}
		missing := func() bool {
			for uid := range before {
				if after[uid] == 0 && !w.gone[uid] {
					return true
				}
			}
			return slices.ContainsFunc(slices.Collect(maps.Values(after)), func(v uint64) bool { return v > w.complete && !w.arrived[v] })
		}
		// On a shared cluster it may be another's, which never comes.
		for limit := w.log.Now() + wait.RecordLimit; ctx.Err() == nil && w.log.Now() < limit; {
			grew := w.pull()
			if !missing() {
				break
			}
			w.log.Sleep(ctx, limit, grew)
		}
	}
	w.complete = version
}
