package hunt

import (
	"fmt"
	"slices"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/search"
	"github.com/unsettle-k8s/unsettle/internal/search/corpus"
	"github.com/unsettle-k8s/unsettle/internal/search/moves"
	"github.com/unsettle-k8s/unsettle/internal/search/story"
)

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
	// Among those of one rank, the lower kindOrder goes first, and then the lower order. By default the seed draws that.
	kindOrder int
	order     uint64
	// move names the one that was added last.
	move string
	cost moves.Cost
	// onTarget is set if it ran changed code that its sample does not.
	onTarget bool
	// urgent goes ahead of all else.
	urgent bool
	// marks are those of its scenario from where the subject exists.
	marks []scenario.Mark
	// entry is what the corpus is to say of it.
	entry corpus.Entry
}

// A taskSort is a kind of story for a kind of object, as each of those has a reconciler of its own.
type taskSort struct{ story, object string }

func (t *task) sort() taskSort { return taskSort{t.kind, t.Story.Ref.Kind} }

func (t *task) key() corpus.Key { return keyOf(t.stage, t.Name()) }

// turns is about how many plain runs its last move costs. A clock would tell better, but the order would then differ from one hunt to the next.
func (t *task) turns() int {
	if t.move == "" {
		return 1
	}
	m := t.Story.Moves[slices.IndexFunc(t.Story.Moves, func(m story.Move) bool { return m.Name == t.move })]
	return 1 + lists.Count(slices.Concat(m.Steps, m.Meanwhile), func(s scenario.Step) bool { return s.Advance >= longWait })
}

const longWait = scenario.Duration(5 * time.Minute)

func keyOf(s stage, name string) corpus.Key { return corpus.KeyOf(fmt.Sprint(s, name)) }

// marksOnceCreated returns the marks at which a run that is going could take a story up, and save it the subject's creation.
func marksOnceCreated(s story.Story) (marks []scenario.Mark) {
	value := s.Scenario()
	_, places := s.Layout()
	creates := slices.IndexFunc(s.Moves, func(m story.Move) bool { return m.Creates })
	for i, mark := range value.Marks()[1:] {
		if places[i].Move >= creates && value.Steps[i].Settle != nil {
			marks = append(marks, mark)
		}
	}
	return marks
}
