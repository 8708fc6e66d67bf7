package hunt

import (
	"cmp"
	"hash/fnv"
	"math/rand/v2"
	"slices"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/search"
)

// shares say how the families take turns. Inputs have the shortest runs, and show the most bugs.
var shares = map[coverage.Family]int{coverage.Inputs: 6, coverage.Changes: 4, coverage.World: 3, coverage.Time: 2, coverage.Faults: 3}

// An item is something that is waiting for its turn: a trial, or else work that prepares more of them.
type item struct {
	*base
	family     coverage.Family
	sort, name string
	rank       int
	// order decides among those of one rank. By default the seed draws it.
	order   uint64
	trial   search.Trial
	edits   []edit
	then    func(*finished.Run)
	prepare func()
	// again lets it be planned under a name that has been.
	again bool
}

// random is a source that depends only on the seed and on a name.
func (h *hunt) random(name string) *rand.Rand {
	hash := fnv.New64a()
	hash.Write([]byte(name))
	return rand.New(rand.NewPCG(h.Seed, hash.Sum64()))
}

// share plans this shard's part of some stories. Every shard must be given the same ones.
func (h *hunt) share(stories ...story) {
	h.plan(filter(stories, func(s story) bool { return h.search.Shard.Has(s.Name()) })...)
}

// plan adds stories to those that are waiting.
func (h *hunt) plan(stories ...story) {
	for _, s := range stories {
		h.enqueue(&item{base: s.base, family: s.family, sort: s.sort, name: s.Name(), rank: s.rank, trial: s, edits: s.edits, then: s.then})
	}
}

func (h *hunt) enqueue(it *item) {
	it.order = cmp.Or(it.order, h.random(it.name).Uint64())
	h.change(func() {
		if it.again || !h.planned.Has(it.name) {
			h.planned.Insert(it.name)
			h.waiting = append(h.waiting, it)
		}
	})
}

// change changes the shared state, and wakes whoever waits for a story.
func (h *hunt) change(change func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change()
	select {
	case h.changed <- struct{}{}:
	default:
	}
}

// background does work that may plan stories. The hunt does not end before it has.
func (h *hunt) background(work func()) {
	h.change(func() { h.busy++ })
	h.working.Go(func() {
		defer h.change(func() { h.busy-- })
		work()
	})
}

// next returns the trial whose turn it is. It waits while there is none, but those under way may lead to one.
func (h *hunt) next() (search.Trial, bool) {
	for !h.search.Stopped() {
		h.mu.Lock()
		it, over := h.pick(), h.busy == 0
		h.mu.Unlock()
		switch {
		case it != nil && it.prepare != nil:
			h.working.Go(func() {
				defer h.change(func() { h.busy, h.preparing = h.busy-1, false })
				it.prepare()
			})
		case it != nil:
			return watched{it.trial, it}, true
		case over:
			return nil, false
		default:
			select {
			case <-h.changed:
			case <-h.search.Done():
			}
		}
	}
	return nil, false
}

// pick takes the plain runs first. After them it takes the family, and then the subject, that is furthest behind its share.
func (h *hunt) pick() *item {
	ready := filter(h.waiting, func(it *item) bool { return it.prepare == nil || !h.preparing })
	if len(ready) == 0 {
		return nil
	}
	it := slices.MinFunc(ready, func(a, b *item) int {
		return cmp.Or(
			cmp.Compare(min(a.rank, 0), min(b.rank, 0)),
			cmp.Compare(h.turns[a.family]*shares[b.family], h.turns[b.family]*shares[a.family]),
			cmp.Compare(slices.Index(coverage.Families, a.family), slices.Index(coverage.Families, b.family)),
			cmp.Compare(h.place(a), h.place(b)),
			cmp.Compare(a.order, b.order),
		)
	})
	h.waiting = slices.DeleteFunc(h.waiting, func(other *item) bool { return other == it })
	h.busy, h.preparing = h.busy+1, h.preparing || it.prepare != nil
	if it.rank >= 0 {
		it.served++
		h.begun.Insert(it.sort)
		// A family that had nothing to try does not make up for that later.
		for family := range shares {
			h.turns[family] = max(h.turns[family], h.turns[it.family]*shares[family]/shares[it.family]-shares[family])
		}
		h.turns[it.family]++
	}
	return it
}

// place orders the stories of one family. The first of a sort goes ahead, or the follow-ups of a few inputs would crowd it out.
func (h *hunt) place(it *item) int {
	place := it.rank + it.served/(storiesPerRank*it.weight)
	if it.sort != "" && !h.begun.Has(it.sort) {
		place--
	}
	return place
}

// storiesPerRank is how many stories a subject has before another's go ahead of its equal ones.
const storiesPerRank = 6
