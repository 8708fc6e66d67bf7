// Package moves has the kinds of move that a hunt makes. A kind is one function and one row of the table.
// It then combines with every other move, with every fault, and with the shrinker.
package moves

import (
	"cmp"
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/search/story"
	"github.com/unsettle-k8s/unsettle/internal/state"
	"github.com/unsettle-k8s/unsettle/internal/values"
)

// A Kind is a sort of move.
type Kind struct {
	Name   string
	Family coverage.Family
	// Rank is 0 for what often finds a bug, and up to 2 for what seldom does.
	Rank int
	// Cost is what it takes on a subject that is there already.
	Cost Cost
	// offer lists the moves that could come next, the most telling first.
	offer func(World) []story.Move
}

// A Cost is roughly what a move takes.
type Cost int

// The costs. A move that is Slight changes one field. One that is Owed deletes the subject, which the next story would have to.
const (
	Usual Cost = iota
	Slight
	Owed
)

// kinds are in the order of the worst harm that each tends to show, which is their order within a rank.
var kinds = []Kind{
	{"remedy", coverage.World, 0, Slight, remedies},
	{"change", coverage.Changes, 0, Slight, changes},
	{"change back", coverage.Changes, 0, Slight, changesBack},
	{"failover", coverage.World, 0, Usual, failovers},
	{"long jobs", coverage.World, 0, Usual, longJobs},
	{"create again", coverage.Changes, 0, Usual, recreations},
	{"create again, and go back in time", coverage.Changes, 0, Usual, staleRecreations},
	{"restart", coverage.Time, 0, Usual, restarts},
	{"an hour", coverage.Time, 1, Usual, hours},
	{"more reconciles", coverage.Time, 0, Usual, nudges},
	{"autoscale", coverage.World, 0, Usual, autoscalings},
	{"a bad image", coverage.World, 0, Usual, badImages},
	{"a full cluster", coverage.World, 0, Usual, fullClusters},
	{"a sick pod", coverage.World, 0, Usual, sickPods},
	{"lose a pod", coverage.World, 1, Usual, podLosses},
	{"twin", coverage.World, 0, Usual, twins},
	{"namesake", coverage.World, 0, Usual, namesakes},
	{"delete a child", coverage.World, 0, Usual, childDeletions},
	{"delete a child unheard", coverage.World, 1, Usual, laggingDeletions},
	{"a policy", coverage.World, 1, Usual, policies},
	{"delete a reference", coverage.World, 0, Usual, referenceDeletions},
	{"delete the namespace", coverage.World, 1, Usual, namespaceDeletions},
	{"delete in the foreground", coverage.World, 0, Usual, foregroundDeletions},
	{"mend an image", coverage.Changes, 1, Usual, mendedImages},
	{"change in a rollout", coverage.Changes, 1, Usual, slowRollouts},
	{"change at once", coverage.Changes, 2, Usual, changesAtOnce},
	{"change unseen", coverage.Changes, 2, Usual, unseenChanges},
	{"create again unseen", coverage.Changes, 1, Usual, unseenRecreations},
	{"late reference", coverage.World, 0, Usual, lateReferences},
	{"change a reference", coverage.World, 1, Usual, referenceChanges},
	{"more references", coverage.World, 1, Usual, moreReferences},
	{"outage", coverage.World, 0, Usual, outages},
	{"one that hangs", coverage.Time, 0, Usual, hangs},
	{"slow pods", coverage.Time, 1, Usual, slowPods},
	{"failing pods", coverage.World, 0, Usual, failingPods},
	{"failing sidecar", coverage.World, 0, Usual, failingSidecars},
	{"delete", coverage.World, 0, Owed, deletions},
	{"many", coverage.Time, 2, Usual, crowds},
	{"rollout restart", coverage.World, 2, Usual, rolloutRestarts},
	{"edit a child", coverage.World, 2, Usual, childEdits},
	{"needless write", coverage.Time, 2, Usual, needlessWrites},
}

// Order is a kind's place among those of one rank.
func (k Kind) Order() int {
	return slices.IndexFunc(kinds, func(other Kind) bool { return other.Name == k.Name })
}

// offersPerRank is how many moves of one kind are as telling as the first: one for each kind of child that most controllers have.
const offersPerRank = 4

// A World is a story that has passed, and what its run showed.
type World struct {
	Story story.Story
	// State is that at the end of the run.
	*state.State
	Pace
	// Everyday are the edits of the sample that every user makes.
	Everyday []values.Edit
}

// After returns the world of a story that goes on from this one.
func (w World) After(s story.Story, end *state.State) World {
	w.Story, w.State = s, end
	return w
}

// IsBroken reports whether the story has left its subject in need of a remedy.
func (w World) IsBroken() bool { return w.Story.Has(func(m story.Move) bool { return m.Broken }) }

// Pace says how long to wait for a controller.
type Pace struct {
	// Patience is the time in which it has surely done all that it is going to. It is 0 where the clock is real.
	Patience scenario.Duration
	// Slowness is how long its timers make it take over a new object.
	Slowness scenario.Duration
}

// Pause waits for as long as the controller has been seen to need.
func (p Pace) Pause() []scenario.Step { return waitFor(p.Slowness) }

// Rest waits until the controller's timers have had their turn.
func (p Pace) Rest() []scenario.Step { return waitFor(cmp.Or(p.Patience, p.Slowness)) }

func waitFor(time scenario.Duration) []scenario.Step {
	if time == 0 {
		return steps(story.Settle)
	}
	return steps(scenario.Step{Advance: time}, story.Settle)
}

// An Offer is a story with one more move.
type Offer struct {
	Kind
	Move  story.Move
	Story story.Story
}

// Offers lists what could come next. An object that another refers to is only changed: the stories of that other cover the rest.
func (w World) Offers() []Offer {
	return w.offers(lists.Keep(kinds, func(k Kind) bool { return k.Cost == Owed || w.IsBroken() == (k.Name == "remedy") }))
}

// Closings lists the offers that only delete the subject.
func (w World) Closings() []Offer {
	return w.offers(lists.Keep(kinds, func(k Kind) bool { return k.Cost == Owed }))
}

func (w World) offers(kinds []Kind) (offers []Offer) {
	if w.subject() == nil || w.Story.Has(func(m story.Move) bool { return m.Final || m.Edit != nil && m.Edit.Renames() }) {
		return nil
	}
	for _, kind := range kinds {
		for i, m := range kind.offer(w) {
			if slices.Contains(w.Story.Names(story.Disturbance), m.Name) || IsReferred(w.Story) && (m.Edit == nil || m.Steps != nil) {
				continue
			}
			if m.Waits == nil && !m.Early {
				m.Waits = w.Pause()
			}
			offer := Offer{kind, m, w.Story.With(w.judged(m))}
			offer.Rank += i / offersPerRank
			offers = append(offers, offer)
		}
	}
	return offers
}

// Inputs returns the story in which the subject is created with some edits.
func (w World) Inputs(edits ...values.Edit) story.Story {
	s := w.Story
	for _, e := range edits {
		s = s.With(w.judged(story.Move{Name: e.String(), Edit: &e, Early: true, Judging: by(scenario.TellsTheUser)}))
	}
	return s
}

// Comparing returns the story that makes some changes in turn, to see whether the last has an effect as the others do.
func (w World) Comparing(edits ...values.Edit) story.Story {
	s := w.Story
	for _, e := range edits {
		m := change(e, w.undoing(e).Value)
		m.Waits, m.Judging = w.Pause(), story.Judging{Checks: []scenario.Check{scenario.UsesItsFields}, Final: true}
		s = s.With(w.judged(m))
	}
	return s
}

// judged expects the user to be told only where there is a status. The server may then refuse
// a child because of an input: that is the user's mistake, so long as they are told.
func (w World) judged(m story.Move) story.Move {
	if !w.Subjects.Any(func(subject state.Object) bool { return subject.Object["status"] != nil }) {
		m.Checks = slices.DeleteFunc(slices.Clone(m.Checks), func(c scenario.Check) bool { return c == scenario.TellsTheUser })
	} else if m.Edit != nil {
		m.Disable = append(slices.Clip(m.Disable), scenario.NoStuckWrite)
	}
	return m
}

// IsReferred reports whether another sample names a story's subject, and so may keep it from going.
func IsReferred(s story.Story) bool {
	return slices.ContainsFunc(s.Samples, func(o scenario.Object) bool { return scenario.Names(o.Unstructured, s.Subject.Unstructured) })
}

// Live returns one of the user's objects as a run left it, or nil.
func Live(s *state.State, o scenario.Object) state.Object {
	return cmp.Or(s.Inputs.Where(func(live state.Object) bool {
		return live.GroupVersionKind().GroupKind() == o.GroupVersionKind().GroupKind() && (live.GetName() == o.GetName() || strings.Contains(o.GetName(), "${"))
	})...)
}

func (w World) subject() state.Object { return Live(w.State, w.Story.Subject) }

// Removal deletes an object, and waits until it has gone.
func Removal(ref scenario.Ref) (deletion, gone scenario.Step) {
	isGone := story.Expr("get('%s', '%s') == null", ref.Kind, strings.TrimPrefix(ref.Namespace+"/"+ref.Name, "/"))
	return scenario.Step{Delete: &scenario.Delete{Ref: ref}, MayBeRefused: true}, scenario.Step{Assert: &scenario.Assert{Expr: isGone}}
}

// resourceOf names an object's resource as a match must.
func (w World) resourceOf(o state.Object) string {
	kind, _ := w.History.Kinds.ForObject(o)
	return w.History.Kinds.Qualified(kind.Resource, kind.Group)
}

// asks reports whether the controller made a request for an object's kind.
func (w World) asks(o state.Object, fits func(*history.Request) bool) bool {
	kind, _ := w.History.Kinds.ForObject(o)
	for r := range w.History.Requests(history.Controller) {
		if r.GroupResource() == kind.GroupResource() && fits(r) {
			return true
		}
	}
	return false
}

func (w World) watches(o state.Object) bool {
	return w.asks(o, func(r *history.Request) bool { return r.Verb == "watch" })
}

func by(checks ...scenario.Check) story.Judging { return story.Judging{Checks: checks} }

func steps(steps ...scenario.Step) []scenario.Step { return steps }

func inject(fault scenario.Fault) scenario.Step { return scenario.Step{Inject: &fault} }

func patch(ref scenario.Ref, merge object) scenario.Step {
	return scenario.Step{Patch: &scenario.Patch{Ref: ref, Merge: merge}, MayBeRefused: true}
}

// An object is JSON.
type object = map[string]any
