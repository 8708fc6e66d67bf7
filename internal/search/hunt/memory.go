package hunt

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
	"github.com/unsettle-k8s/unsettle/internal/search"
	"github.com/unsettle-k8s/unsettle/internal/search/corpus"
)

// Saving the corpus takes at most one part in savingShare of the time, and comes no sooner than saveEvery.
const (
	savingShare = 100
	saveEvery   = 2 * time.Second
)

// memory is a hunt as it deals with its corpus.
type memory struct {
	*hunt
	// explained has the causes that need no story tried again: one has been, or their finding has been checked.
	explained firsts

	saving   sync.Mutex
	nextSave time.Time
	unsaved  error
}

// recheck runs the file of each earlier finding. The stories of one that does not fail are tried again.
func (m *memory) recheck() {
	for _, field := range m.Corpus.Earlier.Fields {
		m.books.learnField(field)
	}
	var group sync.WaitGroup
	sources := m.Sources()
	for name, f := range m.Corpus.Earlier.Findings {
		i := slices.IndexFunc(sources, func(s *load.Source) bool { return s.ID() == f.Source })
		group.Go(func() {
			switch m.search.Recheck(sources[max(0, i)], f.Text, f.Finding) {
			case oracle.Violated:
				for _, symptom := range f.Symptoms {
					m.explained.add(string(corpus.KeyOf(symptom)))
				}
			case oracle.Pass:
				m.Corpus.Change(func(c *corpus.Contents) { delete(c.Findings, name) })
			}
		})
	}
	group.Wait()
}

// enqueue has a task done, unless an earlier hunt has done it on this build.
func (m *memory) enqueue(t task) {
	entry, known := m.Corpus.Earlier.Entries[t.key()]
	switch {
	case !known:
	case entry.Stale && !entry.Novel:
		t.rank += later
	case entry.Stale, m.isOpen(entry):
		t.urgent = true
	default:
		m.recall(t, entry)
		return
	}
	m.queue.add(t)
}

// isOpen reports whether a story showed something that this hunt has yet to report. One story will do for a note.
func (m *memory) isOpen(entry corpus.Entry) bool {
	switch {
	case entry.Cause == "" || entry.Story == nil:
		return false
	case entry.Story.Outcome == coverage.Noted:
		return m.explained.add(string(entry.Cause))
	}
	return !m.explained.has(string(entry.Cause))
}

// recall plans what a task led to without doing it. It is done again, in their turn, for the stories that only its own run can show.
func (m *memory) recall(t task, entry corpus.Entry) {
	if !m.queue.claim(&t) {
		return
	}
	if entry.Story != nil {
		earlier := *entry.Story
		earlier.Earlier = true
		m.books.enter(t.Name(), earlier)
	}
	next := maps.Clone(entry.Next)
	if t.stage == trying && len(next) > 0 {
		world := t.plain.After(t.Story, t.plain.State)
		for _, candidate := range slices.Concat(parts(&t), longer(&t, world), []task{lifeOf(&t)}) {
			if rank, led := next[candidate.key()]; led {
				delete(next, candidate.key())
				m.offered.add(t.Label + candidate.move)
				candidate.rank = rank
				m.enqueue(candidate)
			}
		}
	}
	if entry.Novel && t.family == coverage.Inputs {
		m.mutate(&t)
	}
	if rank, untried := m.Corpus.Earlier.Untried(next); untried {
		t.rank, t.entry.Novel = rank, entry.Novel
		m.queue.push(t)
	}
}

// isNew reports whether the controller did something in a task's run, or ran some of its code, that it had not before.
func (m *memory) isNew(t *task, r *finished.Run) bool {
	signature := search.Signature(r.History)
	m.Corpus.Change(func(c *corpus.Contents) {
		t.entry.Novel = t.entry.Novel || r.Reached.Exceeds(c.Reached)
		c.Reached = c.Reached.With(r.Reached)
		for deed := range signature {
			key := corpus.KeyOf(deed)
			t.entry.Novel = t.entry.Novel || !c.Seen[key]
			c.Seen[key] = true
		}
	})
	return t.entry.Novel
}

// wouldBeNew reports whether a run reached code that no other is known for.
func (m *memory) wouldBeNew(r *finished.Run) (isNew bool) {
	m.Corpus.Change(func(c *corpus.Contents) { isNew = r.Reached.Exceeds(c.Reached) })
	return isNew
}

// isNewSample is isNew for a run that every hunt makes.
func (m *memory) isNewSample(t *task, r *finished.Run) bool {
	earlier := m.Corpus.Earlier.Entries[t.key()]
	t.entry = corpus.Entry{Novel: earlier.Novel && !earlier.Stale}
	defer m.remember(t)
	return m.isNew(t, r)
}

// remember enters a task that is done, with all that it led to.
func (m *memory) remember(t *task) {
	m.Corpus.Change(func(c *corpus.Contents) { c.Entries[t.key()] = t.entry })
	if !m.saving.TryLock() {
		return
	}
	defer m.saving.Unlock()
	if began := time.Now(); began.After(m.nextSave) {
		m.save()
		m.nextSave = time.Now().Add(max(saveEvery, time.Since(began)*savingShare))
	}
}

func (m *memory) save() {
	fields := m.books.allFields()
	for i := range fields {
		fields[i].Run = "" // the next hunt replaces the saved runs
	}
	m.Corpus.Change(func(c *corpus.Contents) { c.Fields = fields })
	m.unsaved = m.Corpus.Save()
}

// close saves the corpus for the last time. A suspect that was dismissed is then a story like any other.
func (m *memory) close(outcomes map[string]coverage.Outcome) {
	m.Corpus.Change(func(c *corpus.Contents) {
		for name, outcome := range outcomes {
			key := keyOf(trying, name)
			if entry := c.Entries[key]; entry.Cause != "" && outcome == coverage.Passed {
				passed := *entry.Story
				passed.Outcome = outcome
				entry.Story, entry.Cause = &passed, ""
				c.Entries[key] = entry
			}
		}
	})
	if m.save(); m.unsaved != nil {
		m.books.remark(fmt.Sprintf("the next hunt cannot go on from here, as the corpus was not saved: %v", m.unsaved))
	}
}
