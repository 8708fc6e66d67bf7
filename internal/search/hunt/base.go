package hunt

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
	"github.com/unsettle-k8s/unsettle/internal/search"
)

const (
	// restless is the real time after which a trial that does not come to rest is a suspect.
	restless = scenario.Duration(10 * time.Second)
	// realWait is the time for a reaction in a trial whose clock cannot be moved. It can only lead to a note.
	realWait = scenario.Duration(5 * time.Second)
)

// A base is a subject in the world that it needs. Stories start from it.
type base struct {
	*hunt
	ground *search.Ground
	// value is the scenario that stories fill with their steps.
	value scenario.Scenario
	// opening and closing go around the steps that create the objects.
	opening, closing []scenario.Step
	subject          scenario.Object
	others           scenario.Objects
	// label names the subject, and ends with suffix where another has its name.
	label, suffix string
	// retried is set after a plain run that did not do. widened is set once that has led to more objects, and firstWhy is then what was wrong without them.
	retried, widened bool
	firstWhy         string
	// unused is set where the subject is without the sample that names it.
	unused bool
	// weight is its share of the stories, and served how many it has had.
	weight, served int

	// The rest is learned from plain runs.
	plain     *oracle.Scene
	history   *history.History
	signature sets.Set[string]
	// varying are the fields that the controller makes up.
	varying   []string
	hasStatus bool
	realClock bool
	// slowness is how long the controller's timers make it take over a new object.
	slowness time.Duration
	fresh    *sync.Map
}

// newBase takes the last of the objects for the subject, until a run has shown which they are.
func (h *hunt) newBase(source *load.Source, steps []scenario.Step) *base {
	value := source.Value()
	value.Steps = steps
	fresh := value.Fresh(source.Sample.Kinds)
	objects := scenario.ObjectsAfter(steps, source.Sample.Kinds)
	if len(objects) == 0 {
		return nil
	}
	b := &base{
		hunt: h, ground: &search.Ground{Source: source, Quick: load.Timing{Restless: restless}}, weight: 1, fresh: &sync.Map{},
		value:   scenario.Scenario{Name: value.Name, Vars: value.Vars, Settings: value.Settings, Invariants: orNil(slices.Concat(value.Invariants, specifications(source.Sample.Fakes)))},
		subject: objects[len(objects)-1], others: objects[:len(objects)-1],
	}
	applies := func(s scenario.Step) bool { return s.Apply != nil }
	first := slices.IndexFunc(fresh.Steps, applies)
	b.opening, b.closing = fresh.Steps[:first], fresh.Steps[first+len(scenario.Creating(objects)):]
	b.label = history.Label(b.subject.Unstructured)
	return b
}

func (b *base) objects() scenario.Objects { return append(slices.Clone(b.others), b.subject) }

// plainStory creates the objects, and gives the controller's timers their turn.
func (b *base) plainStory() story {
	return story{base: b, family: coverage.Inputs, sort: "plain", write: func(s story) draft {
		steps := s.create(s.subject)
		if !s.realClock {
			steps = append(steps, s.rest())
		}
		return draft{did: "after it is created as it is written", steps: steps}
	}}
}

// rest waits until the controller has surely done all that it is going to.
func (b *base) rest() scenario.Step {
	if sample := b.ground.Source.Sample; !b.realClock {
		return scenario.Step{Advance: max(sample.Patience, sample.Deadline)}
	}
	return b.pause()
}

// pause waits for as long as the controller has been seen to need.
func (b *base) pause() scenario.Step {
	if b.slowness == 0 {
		return settle
	}
	return scenario.Step{Advance: scenario.Duration(b.slowness)}
}

// finish is pause at the end of a run, which settles by itself.
func (b *base) finish() []scenario.Step {
	if b.slowness == 0 {
		return nil
	}
	return []scenario.Step{b.pause()}
}

// learn makes a second plain run, and returns a base for each subject of the two, or else why there is none.
func (b *base) learn(first *finished.Run) (bases []*base, why string) {
	b.plain, b.history, b.signature = oracle.SceneOf(first.History), first.History, search.Signature(first.History)
	if trouble := cmp.Or(b.plain.Trouble(), b.plain.Unready()); trouble != "" {
		notes := first.Notes
		if !slices.ContainsFunc(notes, func(note string) bool { return strings.Contains(note, "did not become healthy") }) {
			notes = append([]string{"it did not become healthy: " + trouble}, notes...)
		}
		return nil, strings.Join(notes, "; ")
	}
	if !slices.ContainsFunc(first.History.Entries, func(e history.Entry) bool {
		return e.Request != nil && e.Request.Actor == history.Controller && e.Request.IsWrite() && !e.Request.Chatter()
	}) || len(b.plain.Subjects) == 0 {
		return nil, cmp.Or(strings.Join(first.Notes, "; "), "the controller did nothing about it")
	}
	if brief := b.plain.BriefPods(); len(brief) > 0 {
		b.hunt.change(func() { b.briefPods = append(b.briefPods, brief) })
	}
	b.slowness = slownessIn(first.History)
	if b.realClock {
		b.ground.Quick = load.Timing{Deadline: min(realWait+scenario.Duration(2*b.slowness), b.ground.Source.Sample.Deadline)}
	}
	value := b.plainStory().Scenario()
	b.keepFresh(value, first.History)
	if second := b.runFresh(value); second.Verdict() == oracle.Pass {
		b.varying = oracle.Varying(b.plain, oracle.SceneOf(second.History))
	}
	objects := b.objects()
	for i, o := range objects {
		live := b.live(o)
		if live == nil || !slices.Contains(b.plain.Subjects, live) {
			continue
		}
		own := *b
		own.subject, own.others, own.label = o, slices.Delete(slices.Clone(objects), i, i+1), history.Label(o.Unstructured)
		own.hasStatus = slices.ContainsFunc(b.plain.Subjects, func(s *unstructured.Unstructured) bool { return s.Object["status"] != nil })
		bases = append(bases, &own)
	}
	return bases, "the controller did nothing about it"
}

// live returns one of the user's objects as the plain run left it, or nil.
func (b *base) live(o scenario.Object) *unstructured.Unstructured {
	for _, live := range b.plain.Own() {
		if live.GroupVersionKind().GroupKind() == o.GroupVersionKind().GroupKind() && (live.GetName() == o.GetName() || strings.Contains(o.GetName(), "${")) {
			return live
		}
	}
	return nil
}

// isReferred reports whether another of the objects names the subject, and so may keep it from going.
func (b *base) isReferred() bool {
	return slices.ContainsFunc(b.others, func(o scenario.Object) bool { return scenario.Names(o.Unstructured, b.subject.Unstructured) })
}

// slownessIn is twice the time after which the controller did nothing new in a plain run, if it needed its timers for that.
func slownessIn(h *history.History) time.Duration {
	var created, last time.Duration
	waiting, seen, names := false, sets.New[string](), oracle.SceneOf(h)
	for e, state := range h.Replay() {
		if r := e.Request; r != nil && r.Actor == history.User {
			created = e.At
		}
		r := e.Revision
		if r == nil || r.Author != history.Controller || r.Chatter() {
			continue
		}
		var before any
		if previous := state.Previous(r.Object); previous != nil {
			before = previous.Object
		}
		for _, c := range history.Diff(before, r.Object.Object) {
			news := r.Object.GetKind() + " " + c.Path
			if word, isText := c.To.(string); before == nil && r.Object.GetKind() != "Job" {
				news = names.Label(r.Object)
			} else if isText && !strings.ContainsAny(word, "0123456789") && strings.HasPrefix(c.Path, "status") || c.To == true {
				news += fmt.Sprint(c.To)
			}
			if !seen.Has(news) {
				seen.Insert(news)
				last, waiting = e.At, waiting || h.Skips.Between(created, e.At) > 0 || h.RealClock != "" && e.At-max(last, created) > time.Second/2
			}
		}
	}
	if !waiting {
		return 0
	}
	if slowness := 2 * (last - created); h.RealClock != "" || slowness < time.Minute {
		return slowness.Truncate(time.Second) + time.Second
	}
	return min(2*(last-created), scenario.DefaultPatience).Truncate(time.Minute) + time.Minute
}

// freshKey is equal for scenarios that end with the same objects in the same world.
func (b *base) freshKey(value scenario.Scenario) string {
	var texts []string
	for _, o := range scenario.ObjectsAfter(value.Steps, b.ground.Source.Sample.Kinds) {
		text, _ := json.Marshal(o.Object) // it is JSON
		texts = append(texts, string(text))
	}
	for _, injection := range value.Admission {
		texts = append(texts, fmt.Sprint(injection.InitContainers, injection.Containers))
	}
	return strings.Join(slices.Sorted(slices.Values(texts)), "\n")
}

// keepFresh notes that a run was itself a fresh one.
func (b *base) keepFresh(value scenario.Scenario, h *history.History) {
	b.fresh.Store(b.freshKey(value), func() *history.History { return h })
}

// freshRun returns a run that comes straight to where a scenario ends. It is nil if none could be made.
func (b *base) freshRun(value scenario.Scenario) *history.History {
	run, _ := b.fresh.LoadOrStore(b.freshKey(value), sync.OnceValue(func() *history.History { return b.runFresh(value).History }))
	return run.(func() *history.History)()
}

func (b *base) runFresh(value scenario.Scenario) *finished.Run {
	fresh := value.Fresh(b.ground.Source.Sample.Kinds)
	fresh.Steps = append(fresh.Steps, b.finish()...)
	return b.search.RunOnce(b.ground, fresh, runner.Job{})
}
