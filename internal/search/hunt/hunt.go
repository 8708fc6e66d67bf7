// Package hunt generates trials for a search from nothing but samples: other inputs, changes, what others do, time, and faults.
package hunt

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/redact"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/search"
)

// generators each plan the first stories for a subject. More follow from what those show.
var generators = []func(*base){inputs, world, passing, faults}

// Past keptStories, a run that passes is saved only if it is the first of its sort, or of its field.
const keptStories = 200

// Options steer a hunt.
type Options struct {
	Starts
	Seed uint64
	// Masks are paths not to compare, beside the scenarios' own.
	Masks history.Ignored
	// Keep saves a run, to which it may give a Dir. Tried is told of each story. Both may be called from several goroutines.
	Keep  func(*finished.Run)
	Tried func(coverage.Story)
}

// A Result is what came of a hunt.
type Result struct {
	*search.Result
	Subjects []string
	Stories  []coverage.Story
	Left     map[coverage.Family]int
	Fields   []coverage.Field
}

type hunt struct {
	Options
	search  *search.Search
	working sync.WaitGroup
	changed chan struct{}

	mu      sync.Mutex
	waiting []*item
	planned sets.Set[string]
	turns   map[coverage.Family]int
	// begun has the sorts of story that have had a turn.
	begun sets.Set[string]
	// busy counts the trials and other work under way. preparing is set while that includes learning a scenario's fault points.
	busy      int
	preparing bool
	// seen is the union of the runs' signatures.
	seen sets.Set[string]
	// shown has the sorts of story, and the fields, of which a run has been kept.
	shown    sets.Set[string]
	subjects []string
	stories  []coverage.Story
	// hidden has the name of each story without the secrets that it may quote.
	hidden map[string]string
	fields map[string]coverage.Field
	// briefPods has those of each plain run that has any.
	briefPods [][]string
	// obstacles say why a sample could not be hunted. failure is the first run that the harness or its environment failed.
	obstacles []string
	failure   error
	realClock string
}

func newHunt(options Options) *hunt {
	return &hunt{
		Options: options, changed: make(chan struct{}, 1), planned: sets.New[string](), seen: sets.New[string](), shown: sets.New[string](),
		turns: map[coverage.Family]int{}, begun: sets.New[string](), fields: map[string]coverage.Field{}, hidden: map[string]string{},
	}
}

// Run hunts until there is nothing left to try, the time is up or ctx ends.
func Run(ctx context.Context, loop search.Options, options Options) Result {
	h := newHunt(options)
	loop.Command, loop.Wary, loop.Progress = "hunt", true, func(string, coverage.Counts, int) {}
	return h.result(search.Run(ctx, loop, func(s *search.Search) {
		h.search = s
		var known sync.WaitGroup
		for _, source := range h.Known {
			known.Go(func() { s.Know(source) })
		}
		known.Wait()
		h.begin()
		s.TryEach(h.next, func(search.Trial, search.Attempt, coverage.Outcome) { h.change(func() { h.busy-- }) })
		h.working.Wait()
	}))
}

// isNew reports whether a signature has something that none before it had, and keeps it.
func (h *hunt) isNew(signature sets.Set[string]) (isNew bool) {
	h.change(func() {
		isNew = !h.seen.IsSuperset(signature)
		h.seen = h.seen.Union(signature)
	})
	return isNew
}

// A watched trial keeps the hunt's books when it is tried.
type watched struct {
	search.Trial
	*item
}

func (w watched) Try(run func(runner.Job) *finished.Run) search.Attempt {
	a := w.Trial.Try(run)
	r := a.Result
	if r.Err != nil && w.search.Over() {
		return a
	}
	secrets := redact.In(r.Source.Sample, r.History)
	story := coverage.Story{Name: w.name, Family: w.family, Subject: w.label, Why: secrets.Text(whyUndecided(r))}
	shows := []string{w.label + " " + w.sort}
	for _, e := range w.edits {
		if w.family == coverage.Inputs {
			shows = append(shows, fmt.Sprint(w.subject.GetKind(), e.path, len(w.edits) == 1))
		}
	}
	keep := false
	w.hunt.change(func() {
		keep = len(w.stories) < keptStories || r.Verdict() != oracle.Pass || !w.shown.HasAll(shows...)
		w.shown.Insert(shows...)
	})
	if keep && r.History != nil {
		kept := *r
		w.Keep(&kept)
		story.Run, r = kept.Dir, &kept
	}
	w.hunt.change(func() {
		w.stories = append(filter(w.stories, func(other coverage.Story) bool { return other.Name != story.Name }), story)
		w.hidden[story.Name] = secrets.Text(story.Name)
	})
	if w.Tried(story); w.then != nil {
		w.then(r)
	}
	return a
}

// whyUndecided is why a run says nothing of the controller, or "".
func whyUndecided(r *finished.Run) string {
	switch {
	case r.Err != nil:
		return r.Err.Error()
	case r.Verdict() == oracle.Inconclusive:
		return r.Doubts[0].Message
	case r.Verdict() == oracle.Pass:
		return oracle.Declined(r.History)
	}
	return r.Skip
}

// noteField keeps the most that has been learned of an edit's field. why must hold no secret.
func (b *base) noteField(e edit, effect coverage.Effect, why, run string) {
	if len(e.path) == 1 && e.words != "" {
		return // it is not about one field
	}
	field := coverage.Field{Kind: b.subject.GetKind(), Path: e.path.String(), Effect: effect, Why: why, Run: run}
	b.hunt.change(func() {
		known, ok := b.fields[field.Kind+" "+field.Path]
		if !ok || slices.Index(coverage.Effects, effect) > slices.Index(coverage.Effects, known.Effect) {
			field.Run = cmp.Or(field.Run, known.Run)
			b.fields[field.Kind+" "+field.Path] = field
		}
	})
}

func (h *hunt) result(found *search.Result) Result {
	r := Result{Result: found, Subjects: slices.Sorted(slices.Values(h.subjects)), Left: map[coverage.Family]int{}}
	decided, undecided := 0, []string(nil)
	for _, story := range h.stories {
		story.Outcome = cmp.Or(found.Outcomes[story.Name], coverage.Undecided)
		story.Name = h.hidden[story.Name]
		if r.Stories = append(r.Stories, story); story.Outcome.Decided() {
			decided++
		} else if story.Outcome != coverage.Refused {
			undecided = append(undecided, fmt.Sprintf("%q: %s", story.Name, cmp.Or(story.Why, "its failure could be neither confirmed nor dismissed")))
		}
	}
	for _, it := range h.waiting {
		if it.trial != nil {
			r.Left[it.family]++
		}
	}
	for _, key := range slices.Sorted(maps.Keys(h.fields)) {
		r.Fields = append(r.Fields, h.fields[key])
	}
	if h.realClock != "" {
		r.Notes = append(r.Notes, "the clock could not be moved ("+h.realClock+"), so no time was skipped, and a reaction that did not come is only a note")
	}
	slices.Sort(h.obstacles)
	r.Doubts = nil
	switch hasFinding := slices.ContainsFunc(r.Findings, func(f *search.Finding) bool { return f.Known == "" }); {
	case len(h.subjects) == 0 && h.failure != nil && !hasFinding:
		r.Err = h.failure
		return r
	case hasFinding:
	case len(h.subjects) == 0 && len(h.obstacles) > 0:
		r.Doubts, r.Err = h.obstacles, nil
		return r
	case len(h.subjects) == 0 && len(r.Findings) > 0:
		r.Doubts = []string{"a known failure keeps the samples from being hunted"}
	case len(h.subjects) == 0 || decided <= len(h.subjects) && len(r.Left) > 0 && len(undecided) == 0:
		r.Doubts = []string{"the hunt ended before any story was judged; give a larger --budget"}
	case len(undecided) > decided:
		r.Doubts = []string{fmt.Sprintf("only %d of %d stories could be judged; the first that could not was %s", decided, decided+len(undecided), undecided[0])}
	}
	for _, obstacle := range h.obstacles {
		r.Notes = append(r.Notes, "left out "+strings.TrimSpace(obstacle))
	}
	return r
}
