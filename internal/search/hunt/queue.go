package hunt

import (
	"cmp"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/search/corpus"
	"github.com/unsettle-k8s/unsettle/internal/search/moves"
)

// shares say how the families divide the time. Each input brings its changes along, and they show the most bugs.
// The plain runs of samples, which have no family, get half of it while there are any.
var shares = map[coverage.Family]int{coverage.Inputs: 7, coverage.Changes: 2, coverage.World: 5, coverage.Time: 2, coverage.Faults: 4, coverage.Upgrades: 4, "": 20}

const (
	// storiesPerRank is how many stories of one family a subject has before another's go ahead of its equal ones.
	storiesPerRank = 6
	// A story that can take up a run that is going costs a fraction of another. So it may go ahead
	// of those that are better by headStart places, while its family is at most roundsAhead.
	headStart, roundsAhead = 1, 2
	// mostWaiting bounds the memory. A later hunt plans again those that are dropped.
	mostWaiting = 8000
)

// A queue has the tasks of a hunt. It is safe for concurrent use.
type queue struct {
	seed    uint64
	changed chan struct{}

	mu      sync.Mutex
	waiting []*task
	// taken has those that are under way, or that the end of the search cut short.
	taken   sets.Set[*task]
	planned sets.Set[corpus.Key]
	// begun has the sorts that have had a turn.
	begun          sets.Set[taskSort]
	turns, dropped map[coverage.Family]int
	served         map[portion]int
}

// A portion is the stories of one family for one subject.
type portion struct {
	*subject
	family coverage.Family
}

func newQueue(seed uint64) *queue {
	return &queue{
		seed: seed, changed: make(chan struct{}, 1), taken: sets.New[*task](), planned: sets.New[corpus.Key](), begun: sets.New[taskSort](),
		turns: map[coverage.Family]int{}, dropped: map[coverage.Family]int{}, served: map[portion]int{},
	}
}

// random is a source that depends only on the seed and on a name.
func (q *queue) random(name string) *rand.Rand {
	return rand.New(rand.NewPCG(q.seed, uint64(crc32.ChecksumIEEE([]byte(name)))))
}

// add plans a task, unless the same has been.
func (q *queue) add(t task) {
	if t.stage == plainRun || q.claim(&t) {
		q.push(t)
	}
}

// claim reports whether a task is new.
func (q *queue) claim(t *task) bool {
	key := t.key()
	q.mu.Lock()
	defer q.mu.Unlock()
	defer q.planned.Insert(key)
	return !q.planned.Has(key)
}

func (q *queue) push(t task) {
	t.order = cmp.Or(t.order, q.random(string(t.key())).Uint64())
	if t.stage == trying && t.Chained {
		t.marks = marksOnceCreated(t.Story)
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.waiting = append(q.waiting, &t); len(q.waiting) < mostWaiting {
		return
	}
	slices.SortFunc(q.waiting, func(a, b *task) int { return cmp.Or(a.rank-b.rank, cmp.Compare(a.order, b.order)) })
	kept := map[coverage.Family]int{}
	q.waiting = slices.DeleteFunc(q.waiting, func(t *task) bool {
		if kept[t.family]++; kept[t.family] <= mostWaiting/len(shares) || t.urgent {
			return false
		}
		q.dropped[t.family]++
		return true
	})
}

// finish notes that a task is over, and wakes whoever waits for what it has planned.
func (q *queue) finish(t *task, done bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.taken.Delete(t)
	if !done {
		q.waiting = append(q.waiting, t)
	}
	select {
	case q.changed <- struct{}{}:
	default:
	}
}

// move adds to the ranks of the waiting tasks that fit.
func (q *queue) move(ranks int, fits func(*task) bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, t := range lists.Keep(q.waiting, fits) {
		t.rank += ranks
	}
}

// drop takes out the waiting tasks that fit.
func (q *queue) drop(fits func(*task) bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = slices.DeleteFunc(q.waiting, fits)
}

// next returns the task whose turn it is, or nil at the end. It waits while there is none, but those under way may lead to one.
// going returns the marks at which runs are waiting to be taken up.
func (q *queue) next(ended <-chan struct{}, going func() sets.Set[scenario.Mark]) *task {
	for {
		if t, over := q.pick(going()); t != nil || over {
			return t
		}
		select {
		case <-q.changed:
		case <-ended:
			return nil
		}
	}
}

// pick takes the family, and then the subject, that is furthest behind its share, unless another's story is much cheaper now.
func (q *queue) pick(going sets.Set[scenario.Mark]) (t *task, over bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	// Learning points takes several workers.
	learning := slices.ContainsFunc(q.taken.UnsortedList(), func(t *task) bool { return t.stage == learningPoints })
	ready := lists.Drop(q.waiting, func(t *task) bool { return learning && t.stage == learningPoints })
	if len(ready) == 0 {
		return nil, len(q.taken) == 0
	}
	best := q.bestOfEach(ready)
	due := slices.MinFunc(best, q.compare)
	t = cmp.Or(q.cheaper(due, best, lists.Keep(ready, func(t *task) bool { return going.HasAny(t.marks...) })), due)

	q.waiting = slices.DeleteFunc(q.waiting, func(other *task) bool { return other == t })
	q.taken.Insert(t)
	q.begun.Insert(t.sort())
	if t.cost != moves.Usual && t != due {
		return t, false
	}
	q.served[portion{t.subject, t.family}]++
	// A family that had nothing to try does not make up for that later.
	for family := range shares {
		q.turns[family] = max(q.turns[family], q.turns[due.family]*shares[family]/shares[due.family]-shares[family])
	}
	// A task that only plans stories leaves the turn to the first of them.
	if t.stage != asking && t.stage != learningPoints {
		q.turns[t.family] += t.turns()
	}
	return t, false
}

// bestOfEach returns the first task of each family.
func (q *queue) bestOfEach(tasks []*task) (best []*task) {
	for _, t := range tasks {
		i := slices.IndexFunc(best, func(other *task) bool { return other.family == t.family })
		if i < 0 {
			best = append(best, t)
		} else if q.compare(t, best[i]) < 0 {
			best[i] = t
		}
	}
	return best
}

// cheaper returns one of some tasks that could take up a run, to go ahead of the one that is due, or nil.
func (q *queue) cheaper(due *task, best, cheap []*task) *task {
	cheap = lists.Keep(cheap, func(t *task) bool { return t.urgent == due.urgent })
	isNear := func(t *task) bool {
		first := best[slices.IndexFunc(best, func(other *task) bool { return other.family == t.family })]
		rounds := q.turns[t.family]/shares[t.family] - q.turns[due.family]/shares[due.family]
		return t.cost == moves.Usual && rounds <= roundsAhead && q.place(t) <= q.place(first)+headStart
	}
	for _, fits := range []func(*task) bool{
		func(t *task) bool { return t == due || t.cost == moves.Slight },
		isNear,
		func(t *task) bool { return t.cost == moves.Owed },
	} {
		if fitting := lists.Keep(cheap, fits); len(fitting) > 0 {
			return slices.MinFunc(fitting, q.compare)
		}
	}
	return nil
}

func (q *queue) compare(a, b *task) int {
	switch {
	case a.urgent != b.urgent && a.urgent:
		return -1
	case a.urgent != b.urgent:
		return 1
	case a.family == b.family:
		return cmp.Or(q.place(a)-q.place(b), a.kindOrder-b.kindOrder, cmp.Compare(a.order, b.order))
	}
	return cmp.Or(
		q.turns[a.family]*shares[b.family]-q.turns[b.family]*shares[a.family],
		slices.Index(coverage.Families, a.family)-slices.Index(coverage.Families, b.family),
	)
}

// place orders the stories of one family. The first of a sort goes ahead, or the follow-ups of a few inputs would crowd it out.
func (q *queue) place(t *task) int {
	place := t.rank + q.served[portion{t.subject, t.family}]/(storiesPerRank*t.weight)
	if !q.begun.Has(t.sort()) {
		place--
	}
	return place
}

// left counts the tasks of each family that there was no time for.
func (q *queue) left() map[coverage.Family]int {
	left := q.dropped
	for _, t := range slices.Concat(q.waiting, q.taken.UnsortedList()) {
		if t.family != "" {
			left[t.family]++
		}
	}
	return left
}
