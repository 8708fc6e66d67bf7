package hunt

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unsettle-k8s/unsettle/internal/advice"
	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/redact"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/search"
	"github.com/unsettle-k8s/unsettle/internal/search/story"
	"github.com/unsettle-k8s/unsettle/internal/values"
)

// Past keptStories, a run is saved only if it is the first of its sort with its outcome, or of its field. Samples of one kind count as one.
const keptStories = 100

const mostHalfAlive = 3

// books have what the report will say of a hunt. They are safe for concurrent use.
type books struct {
	keep  func(*finished.Run)
	tried func(coverage.Story)
	// shown has the kinds of story, and the fields, of which a run has been kept.
	shown firsts
	// unanswered has the sorts of call that got no answer, and halfAlive counts the runs that showed new ones.
	unanswered firsts
	halfAlive  atomic.Int32

	mu sync.Mutex
	// stories are by their true names, which may quote a secret.
	stories map[string]coverage.Story
	order   []string
	ran     int
	fields  map[string]coverage.Field
	// compared says for each check that was tried whether it ever had something to compare.
	compared map[scenario.Check]bool
	remarks  []string
}

// firsts is a set that is safe for concurrent use. The zero value is empty.
type firsts struct {
	mu   sync.Mutex
	have sets.Set[string]
}

// add reports whether one of the items is new.
func (f *firsts) add(items ...string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.have == nil {
		f.have = sets.New[string]()
	}
	defer f.have.Insert(items...)
	return !f.have.HasAll(items...)
}

func (f *firsts) has(item string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.have.Has(item)
}

// record enters a story. It returns the run as it was saved.
func (b *books) record(t *task, r *finished.Run, outcome coverage.Outcome) *finished.Run {
	why, secrets := whyUndecided(r), redact.In(r.Source.Sample, nil)
	if why != "" {
		secrets = redact.In(r.Source.Sample, r.History)
	}
	entry := coverage.Story{Name: secrets.Text(t.Name()), Family: t.family, Subject: t.Label, Outcome: outcome, Why: secrets.Text(why)}
	entry.Plain = len(t.Story.Names(story.Disturbance, story.Fault)) == 0
	t.entry.Story = new(entry)
	b.noteUnanswered(r, entry.Plain)
	shows := []string{fmt.Sprint(t.Story.Ref.Kind, t.kind, outcome)}
	if t.family == coverage.Inputs {
		for _, e := range t.Story.Edits() {
			shows = append(shows, fmt.Sprint(t.Story.Ref.Kind, e.Path, len(t.Story.Edits()) == 1))
		}
	}
	b.mu.Lock()
	b.ran++
	isEarly := b.ran <= keptStories
	for _, check := range r.Source.Sample.Checks {
		doubted := slices.ContainsFunc(r.Doubts, func(d oracle.Doubt) bool { return d.Invariant == string(check) })
		b.compared[check] = b.compared[check] || !doubted
	}
	b.mu.Unlock()
	if r.History != nil && (b.shown.add(shows...) || isEarly) {
		r = new(*r)
		b.keep(r)
		entry.Run = r.Dir
	}
	b.tried(entry)
	b.enter(t.Name(), entry)
	return r
}

// noteUnanswered remarks on calls that no fake has an answer for, the first few times that there are new ones.
func (b *books) noteUnanswered(r *finished.Run, isPlain bool) {
	if r.History == nil {
		return
	}
	calls := lists.Keep(r.History.Unanswered(), func(call *history.Request) bool {
		// A host that a story has made up is nothing that the config lacks.
		isOfTheSample := isPlain || call.Pod != "" || call.Fake != ""
		return isOfTheSample && b.unanswered.add(call.SortOfCall())
	})
	if len(calls) > 0 && b.halfAlive.Add(1) <= mostHalfAlive {
		b.remark(redact.In(r.Source.Sample, r.History).Text(advice.HalfAlive(r.History, calls)))
	}
}

func (b *books) enter(name string, entry coverage.Story) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, again := b.stories[name]; !again {
		b.order = append(b.order, name)
	}
	b.stories[name] = entry
}

// whyUndecided is why a run says nothing of the controller, or "".
func whyUndecided(r *finished.Run) string {
	switch r.Verdict() {
	case oracle.Error, oracle.Inconclusive:
		return search.FirstReason(r)
	case oracle.Pass:
		return oracle.Declined(r.History)
	}
	return r.Skip
}

// noteField keeps the most that has been learned of an edit's field. It must hold no secret.
func (b *books) noteField(t *task, e values.Edit, field coverage.Field) {
	if e.IsOfAField() {
		field.Kind, field.Path = t.Story.Subject.GetKind(), e.Path.String()
		b.learnField(field)
	}
}

func (b *books) learnField(field coverage.Field) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.fields[field.Key()] = field.With(b.fields[field.Key()])
}

func (b *books) effectOf(t *task, e values.Edit) coverage.Effect {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.fields[coverage.Field{Kind: t.Story.Subject.GetKind(), Path: e.Path.String()}.Key()].Effect
}

func (b *books) allFields() (fields []coverage.Field) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, key := range slices.Sorted(maps.Keys(b.fields)) {
		fields = append(fields, b.fields[key])
	}
	return fields
}

func (b *books) remark(text string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !slices.Contains(b.remarks, text) {
		b.remarks = append(b.remarks, text)
	}
}

// close returns the stories, with the outcomes that confirming gave them.
func (b *books) close(outcomes map[string]coverage.Outcome) (stories []coverage.Story) {
	for _, name := range b.order {
		entry := b.stories[name]
		entry.Outcome = cmp.Or(outcomes[name], entry.Outcome)
		stories = append(stories, entry)
	}
	for _, check := range slices.Sorted(maps.Keys(b.compared)) {
		if !b.compared[check] {
			b.remark(string(check) + " had nothing to compare in any story")
		}
	}
	return stories
}
