// Package hunt seeds a search from nothing but samples, and keeps the stories that are worth making longer.
package hunt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/redact"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/search"
	"github.com/unsettle-k8s/unsettle/internal/search/story"
)

// Past keptStories, a run that passes is saved only if it is the first of its kind, or of its field.
const keptStories = 200

// Options steer a hunt.
type Options struct {
	Starts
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
	// lenders are the samples that lend their values to others of their kind.
	lenders scenario.Objects

	mu sync.Mutex
	// seen is the union of the runs' signatures, but for batches, and offered has the names of the moves that have been.
	seen, seenInBatches, offered sets.Set[string]
	// shown has the kinds of story, and the fields, of which a run has been kept.
	shown    sets.Set[string]
	subjects []string
	samples  []*coverage.Sample
	// stories are by their true names, which may quote a secret.
	stories map[string]coverage.Story
	order   []string
	fields  map[string]coverage.Field
	// compared says for each check that was tried whether it ever had something to compare.
	compared map[scenario.Check]bool
	remarks  []string
	skipped  []*finished.Run
}

func newHunt(options Options, seed uint64) *hunt {
	return &hunt{
		Options: options, queue: newQueue(seed), lenders: options.Samples,
		seen: sets.New[string](), seenInBatches: sets.New[string](), offered: sets.New[string](), shown: sets.New[string](),
		stories: map[string]coverage.Story{}, fields: map[string]coverage.Field{}, compared: map[scenario.Check]bool{},
	}
}

// Run hunts until there is nothing left to try, the time is up or ctx ends.
func Run(ctx context.Context, loop search.Options, options Options) Result {
	h := newHunt(options, loop.Seed)
	return h.result(search.Run(ctx, loop, h.Sources(), func(s *search.Search) {
		h.search = s
		var known sync.WaitGroup
		for _, source := range h.Known {
			known.Go(func() { s.Know(source) })
		}
		known.Wait()
		h.begin()
		s.Work(func(yield func(func()) bool) {
			for t := h.queue.next(s.Done()); t != nil; t = h.queue.next(s.Done()) {
				if !yield(func() { h.queue.finish(t, h.do(t)) }) {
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
		r, outcome := h.search.Try(t.Trial)
		if outcome == coverage.Left {
			return false
		}
		h.followUp(t, h.record(t, r, outcome), outcome)
	}
	return !h.search.Stopped() || t.stage == trying
}

// record keeps the hunt's books of a story. It returns the run as it was saved.
func (h *hunt) record(t *task, r *finished.Run, outcome coverage.Outcome) *finished.Run {
	secrets := redact.In(r.Source.Sample, r.History)
	entry := coverage.Story{Name: secrets.Text(t.Name()), Family: t.family, Subject: t.Label, Outcome: outcome, Why: secrets.Text(whyUndecided(r))}
	entry.Plain = len(t.Story.Names(story.Disturbance, story.Fault)) == 0
	shows := []string{t.Label + " " + t.kind}
	if t.family == coverage.Inputs {
		for _, e := range t.Story.Edits() {
			shows = append(shows, fmt.Sprint(t.Story.Ref.Kind, e.Path, len(t.Story.Edits()) == 1))
		}
	}
	if r.History != nil && (h.isFirst(h.shown, shows...) || outcome != coverage.Passed || h.tried() < keptStories) {
		r = new(*r)
		h.Keep(r)
		entry.Run = r.Dir
	}
	h.Tried(entry)
	h.mu.Lock()
	defer h.mu.Unlock()
	if _, again := h.stories[t.Name()]; !again {
		h.order = append(h.order, t.Name())
	}
	h.stories[t.Name()] = entry
	for _, check := range r.Source.Sample.Checks {
		doubted := slices.ContainsFunc(r.Doubts, func(d oracle.Doubt) bool { return d.Invariant == string(check) })
		h.compared[check] = h.compared[check] || !doubted
	}
	return r
}

func (h *hunt) tried() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.order)
}

// isFirst reports whether one of some items is new to one of the hunt's sets, and adds them.
func (h *hunt) isFirst(set sets.Set[string], items ...string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	defer set.Insert(items...)
	return !set.HasAll(items...)
}

// isNew reports whether the controller did something in a run that it did in none before.
func (h *hunt) isNew(r *finished.Run) bool {
	return h.isFirst(h.seen, search.Signature(r.History).UnsortedList()...)
}

func (h *hunt) remark(text string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !slices.Contains(h.remarks, text) {
		h.remarks = append(h.remarks, text)
	}
}

// whyUndecided is why a run says nothing of the controller, or "".
func whyUndecided(r *finished.Run) string {
	if mistake, ok := errors.AsType[*scenario.Mistake](r.Err); ok {
		return mistake.Message // its place is in a file that is never saved
	}
	switch r.Verdict() {
	case oracle.Error:
		return r.Err.Error()
	case oracle.Inconclusive:
		return r.Doubts[0].Message
	case oracle.Pass:
		return oracle.Declined(r.History)
	}
	return r.Skip
}

func (h *hunt) result(found *search.Result) Result {
	r := Result{Result: found, Subjects: slices.Sorted(slices.Values(h.subjects)), Skipped: h.skipped}
	r.Left, r.Samples, r.Hunt.Accepted = h.queue.left(), slices.Clone(h.Refused), found.Accepted
	for _, sample := range h.samples {
		r.Samples = append(r.Samples, *sample)
	}
	for _, name := range h.order {
		entry := h.stories[name]
		entry.Outcome = cmp.Or(found.Outcomes[name], entry.Outcome)
		r.Stories = append(r.Stories, entry)
	}
	for _, key := range slices.Sorted(maps.Keys(h.fields)) {
		r.Fields = append(r.Fields, h.fields[key])
	}
	for _, check := range slices.Sorted(maps.Keys(h.compared)) {
		if !h.compared[check] {
			h.remark(string(check) + " had nothing to compare in any story")
		}
	}
	r.Notes = slices.Concat(h.remarks, r.Notes)
	if slices.ContainsFunc(r.Findings, func(f *search.Finding) bool { return f.Known == "" }) {
		return r
	}
	r.Doubts = oracle.HuntDoubts(r.Hunt, h.search.Shard.Count <= 1)
	for _, note := range r.Noted {
		if note.Replays == 0 {
			r.Doubts = append(r.Doubts, oracle.Unconfirmed(note.File))
		}
	}
	return r
}
