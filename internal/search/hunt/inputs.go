package hunt

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/search"
)

const (
	// The most promising edits are tried alone. The rest go in batches, which are taken apart only if they do something.
	triedAlone = 30
	batchSize  = 8
	// perRank of each come before the next, or a large schema would use up the budget on the first thirty.
	perRank = 8
	// mixes is how many batches are drawn from all the edits, for bugs that need two.
	mixes = 12
)

// inputs are the subject with other values, each created afresh.
func inputs(b *base) {
	b.background(func() {
		edits := b.admitted(b.vocabulary().edits(b.subject, b.ground.Source.Sample.Kinds.SchemaIn(b.subject.GroupVersionKind())))
		var stories []story
		var rest []edit
		for i, e := range edits {
			switch {
			case e.renames() || e.alarms:
				stories = append(stories, b.inputStory(e.rank, true, e))
			case i < triedAlone:
				stories = append(stories, b.inputStory(max(e.rank, i/perRank), true, e))
			default:
				rest = append(rest, e)
			}
			if e.path.key(0) == "image" && e.value != nil && len(e.frame) == 0 && e.path.in(b.subject.Object) != nil {
				stories = append(stories, b.brokenThenGood(e.path)...)
			}
		}
		for i, batch := range batches(rest) {
			stories = append(stories, b.inputStory(i/perRank, true, batch...))
		}
		sure, random := filter(edits, func(e edit) bool { return !e.guess && !e.alarms && !e.renames() && e.value != nil }), b.random(b.label)
		for i := 0; i < mixes && len(sure) > 1; i++ {
			random.Shuffle(len(sure), func(i, j int) { sure[i], sure[j] = sure[j], sure[i] })
			if mix := batches(sure)[0]; len(mix) > 1 {
				stories = append(stories, b.inputStory(i, false, mix...))
			}
		}
		b.share(stories...)
	})
}

// vocabulary gathers what the samples and the fakes' replies say of the values that make sense.
func (b *base) vocabulary() *vocabulary {
	v := &vocabulary{objects: b.others}
	for _, o := range b.Samples {
		if o.GroupVersionKind() == b.subject.GroupVersionKind() {
			v.siblings = append(v.siblings, o.Object)
		} else if b.others.Index(o.Unstructured) < 0 {
			v.spare = append(v.spare, o)
		}
	}
	for _, o := range b.objects() {
		v.learnSets(o.Object["spec"])
	}
	for _, e := range b.history.Entries {
		if r := e.Request; r != nil && r.Fake != "" && r.Answer != nil && !r.IsWrite() {
			v.learnSets(r.Answer.Reply)
		}
	}
	return v
}

// batches groups edits of fields that have nothing to do with each other. Guesses stay among themselves, as they can make a run prove nothing.
func batches(edits []edit) (groups [][]edit) {
	for _, e := range edits {
		i := slices.IndexFunc(groups, func(group []edit) bool {
			return len(group) < batchSize && group[0].guess == e.guess && !slices.ContainsFunc(group, func(other edit) bool { return other.path.overlaps(e.path) })
		})
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], e)
	}
	return groups
}

// inputStory creates the subject with some edits. If splits is set, a batch that does anything is followed by its edits alone.
func (b *base) inputStory(rank int, splits bool, edits ...edit) story {
	s := story{base: b, family: coverage.Inputs, sort: "an input", rank: rank, edits: edits, write: func(s story) draft {
		return draft{did: "after it is created" + s.with(), steps: then(s.create(s.input()), s.finish()...), checks: []scenario.Check{scenario.TellsTheUser}}
	}}
	switch e := edits[0]; {
	case len(edits) > 1:
		s.sort = "several inputs"
	case e.alarms:
		s.sort = "an input at which a webhook fails"
	case e.renames():
		s.sort = e.words
	}
	s.then = func(r *finished.Run) {
		effect, healthy := s.effectIn(r)
		for _, e := range edits {
			if b.noteField(e, effect, "", r.Dir); len(edits) > 1 && splits && effect != coverage.NoEffect {
				b.plan(b.inputStory(max(e.rank, rank+2), false, e))
			}
		}
		if healthy && effect != coverage.NoEffect && !edits[0].renames() {
			b.keepFresh(s.Scenario(), r.History)
			s.followUp(r)
		}
	}
	return s
}

// effectIn says what an input's edits did, and whether the subject was healthy with them.
func (s story) effectIn(r *finished.Run) (effect coverage.Effect, healthy bool) {
	if effect = coverage.HasEffect; len(s.edits) > 1 {
		effect = coverage.Batched
	}
	switch verdict := r.Verdict(); {
	case verdict == oracle.Violated:
		return effect, false
	case verdict != oracle.Pass || len(s.edits) > 1 && oracle.Declined(r.History) != "":
		return coverage.Untried, false
	case oracle.Declined(r.History) != "":
		return coverage.AllRefused, false
	}
	scene, before := oracle.SceneOf(r.History), s.plain
	if blocks := frames(s.edits); len(blocks) > 0 && len(s.edits) == 1 {
		framed := s.value
		framed.Steps = s.create(edited(s.subject, blocks...))
		if h := s.freshRun(framed); h != nil {
			before = oracle.SceneOf(h)
		}
	}
	if len(scene.Effect(before, s.varying)) == 0 {
		effect = coverage.NoEffect
	}
	return effect, scene.Trouble() == ""
}

// followUp plans the stories for an input that has an effect. They come sooner if it made the controller do something new.
func (s story) followUp(r *finished.Run) {
	from := story{base: s.base, edits: s.edits, rank: s.rank + 2}
	if s.isNew(search.Signature(r.History)) {
		from.rank = s.rank
	}
	scene := oracle.SceneOf(r.History)
	added := filter(scene.Children, func(child *unstructured.Unstructured) bool {
		return !slices.ContainsFunc(s.plain.Children, func(old *unstructured.Unstructured) bool { return s.plain.Label(old) == scene.Label(child) })
	})
	if len(s.edits) == 1 {
		s.plan(changes(from)...)
	}
	// An order that is left to chance shows only with several items.
	later := from
	if !slices.ContainsFunc(s.edits, func(e edit) bool { return emptyLike(e.value) != nil }) && len(added) == 0 {
		later.rank += 3
	}
	s.plan(timeStories(later, scene)...)
	if later.rank = from.rank + 1; len(added) > 0 && len(s.edits) == 1 {
		s.plan(slices.Concat(childStories(later, scene, added), twinStories(later), recreations(later))...)
	}
}
