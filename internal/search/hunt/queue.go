package hunt

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/search"
)

// shares say how the families take turns. Inputs have the shortest runs, and show the most bugs.
// The plain runs of samples, which have no family, get half of the turns while there are any.
var shares = map[coverage.Family]int{coverage.Inputs: 6, coverage.Changes: 4, coverage.World: 4, coverage.Time: 2, coverage.Faults: 3, "": 19}

// storiesPerRank is how many stories of one family a subject has before another's go ahead of its equal ones.
const storiesPerRank = 6

// A stage is what a task does with its trial.
type stage int

const (
	trying stage = iota
	// plainRun learns a sample, and ownRun runs a scenario as it is written.
	plainRun
	ownRun
	// asking finds the inputs that the server takes, and learningPoints where faults could strike.
	asking
	learningPoints
)

// A task is something that is waiting for its turn.
type task struct {
	search.Trial
	*subject
	stage  stage
	family coverage.Family
	// kind is the same for stories that differ only in their objects. Of one family, those of lower rank go first.
	kind string
	rank int
	// order decides among those of one rank. By default the seed draws it.
	order uint64
}

// A queue has the tasks of a hunt. It is safe for concurrent use.
type queue struct {
	seed    uint64
	changed chan struct{}

	mu      sync.Mutex
	waiting []*task
	// taken has those that are under way, or that the end of the search cut short.
	taken sets.Set[*task]
	// planned has the names of all, and begun the kinds that have had a turn.
	planned, begun sets.Set[string]
	turns          map[coverage.Family]int
	served         map[portion]int
}

// A portion is the stories of one family for one subject.
type portion struct {
	*subject
	family coverage.Family
}

func newQueue(seed uint64) *queue {
	return &queue{
		seed: seed, changed: make(chan struct{}, 1), taken: sets.New[*task](), planned: sets.New[string](), begun: sets.New[string](),
		turns: map[coverage.Family]int{}, served: map[portion]int{},
	}
}

// random is a source that depends only on the seed and on a name.
func (q *queue) random(name string) *rand.Rand {
	return rand.New(rand.NewPCG(q.seed, uint64(crc32.ChecksumIEEE([]byte(name)))))
}

// add plans a task, unless the same has been.
func (q *queue) add(t task) {
	name := fmt.Sprint(t.stage, t.Name())
	t.order = cmp.Or(t.order, q.random(name).Uint64())
	q.mu.Lock()
	defer q.mu.Unlock()
	if t.stage == plainRun || !q.planned.Has(name) {
		q.planned.Insert(name)
		q.waiting = append(q.waiting, &t)
	}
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

// drop takes out the waiting tasks that fit.
func (q *queue) drop(fits func(*task) bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = slices.DeleteFunc(q.waiting, fits)
}

// next returns the task whose turn it is, or nil at the end. It waits while there is none, but those under way may lead to one.
func (q *queue) next(ended <-chan struct{}) *task {
	for {
		if t, over := q.pick(); t != nil || over {
			return t
		}
		select {
		case <-q.changed:
		case <-ended:
			return nil
		}
	}
}

// pick takes the family, and then the subject, that is furthest behind its share.
func (q *queue) pick() (t *task, over bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	// Learning points takes several workers.
	learning := slices.ContainsFunc(q.taken.UnsortedList(), func(t *task) bool { return t.stage == learningPoints })
	ready := slices.DeleteFunc(slices.Clone(q.waiting), func(t *task) bool { return learning && t.stage == learningPoints })
	if len(ready) == 0 {
		return nil, len(q.taken) == 0
	}
	t = slices.MinFunc(ready, func(a, b *task) int {
		return cmp.Or(
			cmp.Compare(q.turns[a.family]*shares[b.family], q.turns[b.family]*shares[a.family]),
			cmp.Compare(slices.Index(coverage.Families, a.family), slices.Index(coverage.Families, b.family)),
			cmp.Compare(q.place(a), q.place(b)),
			cmp.Compare(a.order, b.order),
		)
	})
	q.waiting = slices.DeleteFunc(q.waiting, func(other *task) bool { return other == t })
	q.taken.Insert(t)
	q.begun.Insert(t.kind)
	q.served[portion{t.subject, t.family}]++
	// A family that had nothing to try does not make up for that later.
	for family := range shares {
		q.turns[family] = max(q.turns[family], q.turns[t.family]*shares[family]/shares[t.family]-shares[family])
	}
	// A task that only plans stories leaves the turn to the first of them.
	if t.stage != asking && t.stage != learningPoints {
		q.turns[t.family]++
	}
	return t, false
}

// place orders the stories of one family. The first of a kind goes ahead, or the follow-ups of a few inputs would crowd it out.
func (q *queue) place(t *task) int {
	place := t.rank + q.served[portion{t.subject, t.family}]/(storiesPerRank*t.weight)
	if !q.begun.Has(t.kind) {
		place--
	}
	return place
}

// left counts the tasks of each family that there was no time for.
func (q *queue) left() map[coverage.Family]int {
	left := map[coverage.Family]int{}
	for _, t := range slices.Concat(q.waiting, q.taken.UnsortedList()) {
		if t.family != "" {
			left[t.family]++
		}
	}
	return left
}
