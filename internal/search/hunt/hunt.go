// Package hunt seeds a search from nothing but samples, and keeps the stories that are worth making longer.
package hunt

import (
	"context"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
	"github.com/unsettle-k8s/unsettle/internal/search"
	"github.com/unsettle-k8s/unsettle/internal/search/corpus"
)

// Options steer a hunt.
type Options struct {
	Starts
	// Corpus is what it goes on from, and adds to.
	Corpus *corpus.Corpus
	// OnBase is a scenario on the base, if the hunt has one. Diff may be called once the controller has run.
	OnBase *load.Source
	Diff   func() Diff
	// Keep saves a run, to which it may give a Dir. Tried is told of each story. Both may be called from several goroutines.
	Keep  func(*finished.Run)
	Tried func(coverage.Story)
}

// A Result is what came of a hunt.
type Result struct {
	*search.Result
	coverage.Hunt
	Subjects []string
	// Doubts are reasons why it proves too little.
	Doubts []string
	// Skipped has the runs of samples and scenarios that this machine could not make.
	Skipped []*finished.Run
}

type hunt struct {
	Options
	search *search.Search
	queue  *queue
	books  *books
	memory *memory

	fresh, freshOnBase freshRuns
	// lenders are the samples that lend their values to others of their kind.
	lenders scenario.Objects
	// offered has the names of the moves that have been, and idle those whose fault did not fire.
	offered, idle firsts
	// seenInBatches has what batches of inputs have made the controller do.
	seenInBatches firsts
	// fields are those that the CRDs define differently from the base's, and aimed the kinds of move that have reached changed code.
	fields    sets.Set[string]
	aimed     firsts
	contrasts contrasts

	mu       sync.Mutex
	subjects []string
	// kinds are those of the subjects, and reserves the plain runs that have not been needed.
	kinds    sets.Set[string]
	reserves []task
	samples  []*coverage.Sample
	skipped  []*finished.Run
}

func newHunt(options Options, seed uint64) *hunt {
	h := &hunt{Options: options, queue: newQueue(seed), kinds: sets.New[string](), lenders: options.Samples, fresh: newFreshRuns(), freshOnBase: newFreshRuns()}
	h.memory = &memory{hunt: h}
	h.books = &books{
		keep: options.Keep, tried: options.Tried,
		stories: map[string]coverage.Story{}, fields: map[string]coverage.Field{}, compared: map[scenario.Check]bool{},
	}
	h.contrasts.withKind, h.contrasts.groups = map[string]int{}, map[string]*group{}
	if base := options.OnBase; base != nil {
		h.fields = changedFields(base.Sample.Config.Install, base.Sample.Own.Install)
	}
	return h
}

// Run hunts until there is nothing left to try, the time is up or ctx ends.
func Run(ctx context.Context, loop search.Options, options Options) Result {
	h := newHunt(options, loop.Seed)
	if options.OnBase != nil {
		loop.Base = options.OnBase.Sample.StartsOn
	}
	return h.result(search.Run(ctx, loop, h.Sources(), func(s *search.Search) {
		h.search = s
		var known sync.WaitGroup
		for _, source := range h.Known {
			known.Go(func() { s.Know(source) })
		}
		known.Wait()
		h.memory.recheck()
		h.begin()
		s.Work(func(yield func(func()) bool) {
			for {
				t := h.queue.next(s.Done(), s.Pool.Waiting)
				if t == nil || !yield(func() { h.queue.finish(t, h.do(t)) }) {
					return
				}
			}
		})
	}))
}

// do reports whether the task was done before the search ended.
func (h *hunt) do(t *task) bool {
	switch t.stage {
	case plainRun:
		return h.learnSample(t)
	case ownRun:
		return h.runOwn(t)
	case asking:
		h.planInputs(t)
	case learningPoints:
		h.planFaults(t)
	default:
		return h.try(t)
	}
	return !h.search.Stopped()
}

func (h *hunt) try(t *task) (done bool) {
	r, outcome := h.search.Try(t.Trial)
	if outcome == coverage.Left {
		return false
	}
	h.aim(t, r)
	h.followUp(t, h.books.record(t, r, outcome), outcome)
	h.followBase(t, r)
	if outcome == coverage.Suspect || outcome == coverage.Noted {
		t.entry.Cause = corpus.KeyOf(r.Symptoms()[0])
	}
	if r.Err == nil {
		h.memory.remember(t)
	}
	return true
}

func (h *hunt) result(found *search.Result) Result {
	r := Result{Result: found, Subjects: slices.Sorted(slices.Values(h.subjects)), Skipped: h.skipped}
	r.Left, r.Samples, r.Hunt.Accepted = h.queue.left(), h.refusedSamples(), found.Accepted
	for _, sample := range h.samples {
		r.Samples = append(r.Samples, *sample)
	}
	h.memory.close(found.Outcomes)
	r.Stories, r.Fields = h.books.close(found.Outcomes), h.books.allFields()
	r.Notes = slices.Concat(h.books.remarks, r.Notes)
	if base := h.search.Base; base != nil {
		r.Comparison = h.contrasts.close(base.String())
	}
	if slices.ContainsFunc(r.Findings, func(f *search.Finding) bool { return f.Known == "" }) {
		return r
	}
	r.Doubts = oracle.HuntDoubts(r.Hunt, h.search.Shard.Count <= 1)
	isFix := slices.ContainsFunc(r.Noted, func(note *search.Finding) bool { return note.Origin == coverage.Fixed })
	if r.Comparison != nil && r.Comparison.Stories == 0 && len(r.Doubts) == 0 && !isFix {
		r.Doubts = append(r.Doubts, strings.Join(append([]string{oracle.NothingCompared}, h.books.remarks...), "; "))
	}
	for _, note := range r.Noted {
		if note.Replays == 0 && !note.Origin.InBase() {
			r.Doubts = append(r.Doubts, oracle.Unconfirmed(note.File))
		}
	}
	return r
}
