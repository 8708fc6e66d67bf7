package hunt

import (
	"cmp"
	"slices"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/search"
	"github.com/unsettle-k8s/unsettle/internal/search/explore"
)

// faultsPerRank is how many of one scenario's points are tried before those of the next get a turn.
const faultsPerRank = 15

// faults are the explorer's points in the sample's life.
func faults(b *base) {
	if !b.isReferred() {
		b.planFaultsIn(0, "", true, b.life(b.create(b.subject), b.subject))
	}
}

func (b *base) create(subject scenario.Object) []scenario.Step { return story{base: b}.create(subject) }

// calm waits for the controller, and then takes a step. The explorer compares states at each settle.
func (b *base) calm(next ...scenario.Step) []scenario.Step {
	return slices.Concat(b.finish(), []scenario.Step{settle}, next)
}

// life ends some steps with the deletion of the subject.
func (b *base) life(steps []scenario.Step, subject scenario.Object) scenario.Scenario {
	value := b.value
	if !b.isReferred() {
		steps = then(steps, b.calm(b.remove(subject)...)...)
	}
	value.Steps = then(steps, b.calm()...)
	return value
}

// planFaults explores a story that this shard has tried.
func (s story) planFaults(rank int, what string, steps []scenario.Step, subject scenario.Object) {
	value := s.life(steps, subject)
	value.Invariants = orNil(filter(value.Invariants, func(i scenario.Invariant) bool { return i.Eventually == nil }))
	s.planFaultsIn(rank, what+", ", false, value)
}

// planFaultsIn learns a scenario's points when its turn comes. If shared is set, each shard does that, and takes its part of them.
func (b *base) planFaultsIn(rank int, what string, shared bool, value scenario.Scenario) {
	b.enqueue(&item{base: b, family: coverage.Faults, rank: rank, name: b.label + ": " + what + value.Name, prepare: func() {
		source, err := b.ground.Source.Derive(value, b.ground.Source.File())
		if err != nil {
			return
		}
		for i, t := range (explore.Options{Masks: b.Masks}).Singles(b.search, source) {
			trial := faulty{t, b.hunt, b.label + ": " + what + "under the fault "}
			if !shared || b.search.Shard.Has(trial.Name()) {
				b.enqueue(&item{base: b, family: coverage.Faults, sort: "a fault", rank: rank + i/faultsPerRank, order: uint64(i) + 1, name: trial.Name(), trial: trial})
			}
		}
	}})
}

// A faulty trial is one of the explorer's, named as a story.
type faulty struct {
	search.Trial
	hunt    *hunt
	opening string
}

func (f faulty) Name() string { return f.opening + "\"" + f.Trial.Name() + "\"" }

func (f faulty) Try(run func(runner.Job) *finished.Run) search.Attempt {
	a := f.Trial.Try(run)
	if a.Suspect = (faulty{a.Suspect, f.hunt, f.opening}); a.Result.Verdict() == oracle.Violated {
		a.Perhaps = cmp.Or(realClock(a.Result), f.hunt.tooLate(a.Result))
	}
	return a
}

func (f faulty) Shrink(invariant string, fails func(search.Trial) bool) search.Trial {
	return faulty{f.Trial.Shrink(invariant, fails), f.hunt, f.opening}
}
