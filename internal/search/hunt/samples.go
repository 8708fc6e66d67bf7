package hunt

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unsettle-k8s/unsettle/internal/cover"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
	"github.com/unsettle-k8s/unsettle/internal/search"
	"github.com/unsettle-k8s/unsettle/internal/search/moves"
	"github.com/unsettle-k8s/unsettle/internal/search/story"
	"github.com/unsettle-k8s/unsettle/internal/values"
)

const (
	// restless is the real time after which a trial that does not come to rest is a suspect.
	restless = scenario.Duration(10 * time.Second)
	// realWait is the time for a reaction in a trial whose clock cannot be moved.
	realWait = scenario.Duration(5 * time.Second)
	// favoured is the weight of a subject that made the controller do something new.
	favoured = 4
	// mostSpare bounds the samples that are added for a subject that does not become healthy by itself.
	mostSpare = 16
)

// A subject is an object that the controller reconciles, in the world that it needs. Stories start from it.
type subject struct {
	sample *coverage.Sample
	// suffix ends its label where another has its name.
	suffix string
	// weight is its share of the stories.
	weight int
	// firstWhy is set once more samples have been added, to what was wrong without them.
	firstWhy string
	// plain is the sample as it is written, and what its run showed.
	plain moves.World
	// reached is the code that the sample runs as it is written.
	reached cover.Blocks
	// edits has one for each field. Of those that were tried alone, novel made the controller do something new,
	// reaching had an effect, and idle had none though they are of Kubernetes' own types. The hunt's lock guards them.
	edits, novel, reaching, idle []values.Edit
	// done is set once it is known to have finished for good.
	done atomic.Bool
}

// begin plans a plain run for each distinct set of objects: those that each scenario starts with, and those that it has before it deletes any.
func (h *hunt) begin() {
	var plain []task
	distinct, labels := sets.New[string](), sets.New[string]()
	for _, source := range slices.Concat(h.FromSamples, h.Scenarios, h.Reserves) {
		value, catalog := source.Value(), source.Sample.Kinds
		sample := &coverage.Sample{Name: scenario.Display(source.File()), Named: slices.Contains(h.Named, source.File())}
		planned := len(plain)
		for i, steps := range [][]scenario.Step{opening(value.Steps), beforeDeletion(value.Steps, catalog)} {
			objects := scenario.ObjectsAfter(steps, catalog)
			// A scenario with its own `ignore` or `disable` may need that for its values, so it lends none.
			if len(value.Ignore)+len(value.Disable) == 0 {
				h.lenders = slices.Concat(h.lenders, objects)
			}
			base := scenario.Scenario{Name: value.Name, Vars: value.Vars, Settings: value.Settings, Steps: steps, Invariants: slices.Concat(value.Invariants, specifications(source.Sample.Fakes))}
			key := fmt.Sprint(inputsOf(base, catalog), source.Sample.Config.Pos.File, source.Written(worldOf(value)))
			if len(objects) == 0 || distinct.Has(key) || value.StartsOn != nil {
				continue
			}
			t := task{subject: &subject{sample: sample, weight: favoured}, stage: plainRun, rank: i, order: uint64(len(plain)) + 1}
			t.Setting = search.Setting{Source: source, Quick: load.Timing{Restless: restless}, Label: history.Label(objects[len(objects)-1].Unstructured)}
			t.plain.Patience = oracle.Rest(source.Sample).Advance
			t.Story = story.Creating(base, objects[len(objects)-1], catalog)
			if labels.Has(t.Label) {
				t.suffix = " of " + source.Sample.Name + []string{"", ", as it ends"}[i]
			}
			distinct.Insert(key)
			labels.Insert(t.Label)
			plain = append(plain, t)
		}
		if slices.Contains(h.Reserves, source) {
			h.reserves, plain = append(h.reserves, plain[planned:]...), plain[:planned]
		}
		own := slices.Contains(h.Scenarios, source)
		if own {
			setting := search.Setting{Source: source, Quick: load.Timing{Restless: restless}, Label: source.ID()}
			h.queue.add(task{Trial: search.Trial{Setting: setting, Story: story.Of(source)}, subject: &subject{sample: sample, weight: 1}, stage: ownRun, family: coverage.Faults})
		}
		if own || len(plain) > planned {
			h.samples = append(h.samples, sample)
		}
	}
	for _, t := range plain {
		// A subject is hunted once under each label. What it does to an object that names it shows only where that is there too.
		if t.suffix == "" && slices.ContainsFunc(plain, func(other task) bool { return uses(other.Story, t.Story.Subject) }) {
			t.suffix, t.weight = " by itself", 1
		}
		h.planPlain(t)
	}
}

func (h *hunt) planPlain(t task) {
	t.Label += t.suffix
	h.queue.add(t)
}

// worldOf is what a scenario sets beside its objects, and that may make the same story go another way.
func worldOf(value scenario.Scenario) scenario.Scenario {
	settings := scenario.Settings{Fakes: value.Fakes, Cluster: value.Cluster, Kubelet: value.Kubelet}
	return scenario.Scenario{Vars: value.Vars, Invariants: value.Invariants, Settings: settings}
}

// uses reports whether an object is among a story's samples, and its subject names that.
func uses(s story.Story, o scenario.Object) bool {
	return s.Samples.Index(o.Unstructured) >= 0 && scenario.Names(s.Subject.Unstructured, o.Unstructured)
}

// opening is the steps before the first that changes or deletes what an earlier one made.
func opening(steps []scenario.Step) []scenario.Step {
	var made scenario.Objects
	isMade := func(o scenario.Object) bool { return made.Index(o.Unstructured) >= 0 }
	for i, step := range steps {
		switch {
		case step.Refused != nil:
		case step.Delete != nil, step.Patch != nil && step.Patch.Subresource == "", step.Apply != nil && slices.ContainsFunc(*step.Apply, isMade):
			return steps[:i]
		case step.Apply != nil:
			made = append(made, *step.Apply...)
		}
	}
	return steps
}

// beforeDeletion is the steps before the first that deletes one of the user's objects.
func beforeDeletion(steps []scenario.Step, catalog kinds.Catalog) []scenario.Step {
	for i, step := range steps {
		if step.Delete != nil && len(scenario.ObjectsAfter(steps[:i+1], catalog)) < len(scenario.ObjectsAfter(steps[:i], catalog)) {
			return steps[:i]
		}
	}
	return steps
}

// specifications hold the controller to the protocol of each fake that can tell a breach of it.
func specifications(fakes []scenario.Fake) (invariants []scenario.Invariant) {
	for _, fake := range fakes {
		if fake.Broker != nil {
			invariants = append(invariants, scenario.Invariant{
				Name: fake.Name + "-specification", Description: "Calls to a broker keep to the Open Service Broker API.",
				When: story.Expr("has(fakes['%s'].breaches)", fake.Name), Always: story.Expr("fakes['%s'].breaches == []", fake.Name),
			})
		}
	}
	return invariants
}

// inputsOf is equal for scenarios that end with the same objects in the same world.
func inputsOf(value scenario.Scenario, catalog kinds.Catalog) string {
	var texts []string
	for _, o := range scenario.ObjectsAfter(value.Steps, catalog) {
		text, _ := json.Marshal(o.Object) // it is JSON
		texts = append(texts, string(text))
	}
	for _, injection := range value.Admission {
		texts = append(texts, fmt.Sprint(injection.InitContainers, injection.Containers))
	}
	return strings.Join(slices.Sorted(slices.Values(texts)), "\n")
}
