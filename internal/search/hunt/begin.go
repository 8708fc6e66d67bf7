package hunt

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/redact"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
	"github.com/unsettle-k8s/unsettle/internal/search"
)

const (
	// A plain run goes before every story, for the first few starts. Of a large folder, the rest wait their turn.
	learning    = -1
	learnedSoon = 6
	// favoured is the weight of a subject that made the controller do something new.
	favoured = 4
)

// begin plans a plain run for each distinct set of objects: those that each scenario starts with, and those that it has before it deletes any.
func (h *hunt) begin() {
	bases, labels := map[string]*base{}, map[string]bool{}
	var inOrder []*base
	for _, source := range slices.Concat(h.FromSamples, h.Scenarios) {
		value, kinds := source.Value(), source.Sample.Kinds
		var first *base
		for i, steps := range [][]scenario.Step{opening(value.Steps), fullest(value.Steps, source)} {
			b := h.newBase(source, steps)
			if b == nil {
				continue
			}
			// Its values may be what it makes exceptions for, and those would not go with them.
			if len(value.Ignore)+len(value.Disable) == 0 {
				h.Samples = append(h.Samples, scenario.ObjectsAfter(steps, kinds)...)
			}
			key := fmt.Sprint(b.freshKey(b.plainStory().Scenario()), source.Sample.Config.Pos.File, len(value.Invariants), len(value.Fakes), varsOf(value))
			if bases[key] == nil {
				if labels[b.label] {
					b.suffix = " of " + source.Sample.Name + []string{"", ", as it ends"}[i]
				}
				bases[key], labels[b.label] = b, true
				b.label += b.suffix
				inOrder = append(inOrder, b)
				b.planPlain(max(learning, (len(bases)-1)/learnedSoon-1+i))
			}
			first = cmp.Or(first, bases[key])
		}
		if first != nil && slices.Contains(h.Scenarios, source) {
			h.planOwn(source, first)
		}
	}
	// A subject is hunted once under each label. What it does to an object that names it shows only where that is there too.
	for _, b := range inOrder {
		if b.suffix == "" && slices.ContainsFunc(inOrder, func(other *base) bool { return other.uses(b.subject) && !b.isReferred() }) {
			b.suffix, b.unused = " by itself", true
		}
	}
}

// uses reports whether one of the base's objects is the given one, and its subject names that.
func (b *base) uses(o scenario.Object) bool {
	return b.others.Index(o.Unstructured) >= 0 && scenario.Names(b.subject.Unstructured, o.Unstructured)
}

func varsOf(value scenario.Scenario) map[string]string {
	vars := map[string]string{}
	for name, text := range value.Vars {
		if text != nil {
			vars[name] = *text
		}
	}
	return vars
}

// opening is the steps before the first that changes or deletes what an earlier one made.
func opening(steps []scenario.Step) []scenario.Step {
	var made scenario.Objects
	for i, step := range steps {
		if step.Refused != nil {
			continue
		}
		if step.Delete != nil || step.Patch != nil && step.Patch.Subresource == "" ||
			step.Apply != nil && slices.ContainsFunc(*step.Apply, func(o scenario.Object) bool { return made.Index(o.Unstructured) >= 0 }) {
			return steps[:i]
		}
		if step.Apply != nil {
			made = append(made, *step.Apply...)
		}
	}
	return steps
}

// fullest is the steps before the first that deletes one of the user's objects.
func fullest(steps []scenario.Step, source *load.Source) []scenario.Step {
	for i, step := range steps {
		if kinds := source.Sample.Kinds; step.Delete != nil && len(scenario.ObjectsAfter(steps[:i+1], kinds)) < len(scenario.ObjectsAfter(steps[:i], kinds)) {
			return steps[:i]
		}
	}
	return steps
}

// planPlain plans the run from which a base is learned. Every shard makes it.
func (b *base) planPlain(rank int) {
	s := b.plainStory()
	s.rank, s.then = rank, func(r *finished.Run) {
		why := b.afterPlain(r, rank)
		b.hunt.change(func() {
			if why != "" {
				b.obstacles = append(b.obstacles, b.label+": "+redact.In(r.Source.Sample, r.History).Text(why))
			}
		})
	}
	b.enqueue(&item{base: b, family: s.family, sort: s.sort, name: s.Name(), rank: rank, trial: s, then: s.then, again: b.retried})
}

// afterPlain plans the stories for the subjects of a plain run, or another plain run that may do better. It says why if it does neither.
func (b *base) afterPlain(r *finished.Run, rank int) (why string) {
	retry := func(change func(*base)) string {
		next := *b
		next.retried = true
		change(&next)
		next.planPlain(rank)
		return ""
	}
	switch verdict := r.Verdict(); {
	case !b.realClock && r.History != nil && (r.History.RealClock != "" || verdict == oracle.Skipped):
		b.hunt.change(func() { b.hunt.realClock = cmp.Or(r.History.RealClock, r.Skip) })
		return retry(func(next *base) { next.realClock = true })
	case verdict == oracle.Violated:
		// The search makes a finding of it. What the controller survives need not stand in the way of the rest.
		if name := r.Violations[0].Invariant; name != string(scenario.NoCrash) && name != string(scenario.Settles) && !slices.Contains(b.value.Disable, scenario.BuiltIn(name)) {
			return retry(func(next *base) { next.overlook(name) })
		}
		return "it breaks " + r.Violations[0].Invariant + " as it is written"
	case verdict == oracle.Error && !r.BadFile():
		b.hunt.change(func() { b.failure = cmp.Or(b.failure, r.Err) })
		return r.Err.Error()
	case r.BadFile():
		mistake, _ := errors.AsType[*scenario.Mistake](r.Err) // its place is in a file that is never saved
		return mistake.Message
	case verdict != oracle.Pass:
		return whyUndecided(r)
	}
	bases, why := b.learn(r)
	if len(bases) == 0 {
		// The subject may need a sample that it does not name.
		more := filter(b.Spare, func(o scenario.Object) bool {
			return o.GetKind() != b.subject.GetKind() && b.others.Index(o.Unstructured) < 0
		})
		if len(more) > 0 && len(more) <= 2*mostOfAnything && slices.Contains(b.FromSamples, b.ground.Source) && !b.widened {
			return retry(func(next *base) {
				next.others, next.widened, next.firstWhy, next.fresh = slices.Concat(more, b.others), true, why, &sync.Map{}
			})
		}
		return cmp.Or(b.firstWhy, why)
	}
	isNew := b.isNew(b.signature)
	for _, own := range bases {
		if own.label += b.suffix; isNew && !own.isReferred() && !b.unused {
			own.weight = favoured
		} else if isNew && !b.unused {
			own.weight = favoured / 2
		}
		known := false
		b.hunt.change(func() {
			if known = slices.Contains(b.subjects, own.label); !known {
				b.subjects = append(b.subjects, own.label)
			}
		})
		for i := 0; i < len(generators) && !known; i++ {
			generators[i](own)
		}
	}
	return ""
}

// overlook stops judging by an invariant that the plain run breaks.
func (b *base) overlook(name string) {
	if scenario.BuiltIn(name).Rule() != "" {
		b.value.Disable = append(slices.Clone(b.value.Disable), scenario.BuiltIn(name))
	}
	b.value.Invariants = orNil(filter(b.value.Invariants, func(i scenario.Invariant) bool { return i.Name != name }))
}

// planOwn runs a scenario as it is written, and then tries faults in it: sooner if it made the controller do something new.
func (h *hunt) planOwn(source *load.Source, like *base) {
	b := h.newBase(source, opening(source.Value().Steps))
	if b == nil {
		b = new(*like)
	}
	b.label = source.ID()
	value := source.Value()
	s := story{base: b, family: coverage.Faults, sort: "as it is written", write: func(story) draft {
		return draft{did: "as it is written", steps: value.Steps, checks: value.Checks}
	}}
	s.then = func(r *finished.Run) {
		if rank := 3; r.Verdict() == oracle.Pass {
			if h.isNew(search.Signature(r.History)) && oracle.SceneOf(r.History).Trouble() == "" {
				h.change(func() { rank, b.weight = 0, favoured })
			}
			b.planFaultsIn(rank, "", true, value)
		}
	}
	h.plan(s)
}
