package hunt

import (
	"fmt"
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/search"
)

// A story is one thing that happens to a subject. It is a trial, and writes its own scenario.
type story struct {
	*base
	family coverage.Family
	// sort is the same for stories that differ only in their objects.
	sort string
	rank int
	// edits make its input of the sample.
	edits []edit
	write func(story) draft
	// then, if set, is given the result of its trial, to plan the stories that follow from it.
	then func(*finished.Run)

	// Shrinking sets the rest. without are objects to leave out, and together applies the others in one step.
	without  scenario.Objects
	together bool
	// steps, unless it is 0, is how many are kept. only, if set, is the one invariant or check that is.
	steps int
	only  string
	// dropped has the indexes of earlier steps that are left out.
	dropped []int
}

// A draft is what a story does, and what it is judged by.
type draft struct {
	// did reads as in "after the controller restarts".
	did        string
	steps      []scenario.Step
	checks     []scenario.Check
	disable    []scenario.BuiltIn
	admission  []scenario.Injection
	invariants []scenario.Invariant
	// endsElsewhere is set if it does not end with the sample in a healthy world, on which the user's `eventually` may count.
	endsElsewhere bool
	// perhaps, if set, is why whatever it breaks may be meant.
	perhaps string
	// hindersDeletion is set if it gives the controller a reason to hold on to what is deleted.
	hindersDeletion bool
}

func (s story) Name() string { return s.label + ": " + s.shrunk().did }

func (s story) Ground() *search.Ground { return s.ground }

func (s story) Control() scenario.Scenario { return scenario.Scenario{} }

func (s story) Scenario() scenario.Scenario {
	d, value := s.shrunk(), s.value
	value.Steps, value.Checks = d.steps, d.checks
	value.Admission, value.Disable = slices.Concat(value.Admission, d.admission), slices.Concat(value.Disable, d.disable)
	if !s.hasStatus {
		value.Checks = filter(value.Checks, func(c scenario.Check) bool { return c != scenario.TellsTheUser })
	} else if slices.Contains(value.Checks, scenario.TellsTheUser) && len(s.edits) > 0 {
		// The server may refuse a child because of the input. That is the user's mistake, so long as they are told.
		value.Disable = append(value.Disable, scenario.NoStuckWrite)
	}
	if slices.ContainsFunc(d.steps, func(step scenario.Step) bool { return step.Delete != nil }) {
		// What the user's `always` gets may be the very thing that the story deletes.
		value.Invariants = filter(value.Invariants, func(i scenario.Invariant) bool { return i.Always == nil || !i.Always.Calls("get") })
	}
	value.Invariants = append(filter(value.Invariants, func(i scenario.Invariant) bool {
		return i.Eventually == nil || !d.endsElsewhere && len(s.edits) == 0
	}), d.invariants...)
	if s.only != "" {
		value.Checks = filter(value.Checks, func(c scenario.Check) bool { return string(c) == s.only })
		value.Invariants = filter(value.Invariants, func(i scenario.Invariant) bool { return i.Name == s.only })
	}
	// The loader takes an empty list for a mistake, and the writer leaves out only a nil one.
	value.Checks, value.Invariants = orNil(value.Checks), orNil(value.Invariants)
	return value
}

func orNil[T any](items []T) []T {
	if len(items) == 0 {
		return nil
	}
	return items
}

// Try compares the run with single fresh runs that other stories share. A confirmation makes its own.
func (s story) Try(run func(runner.Job) *finished.Run) search.Attempt {
	value, others := s.Scenario(), oracle.Comparisons{Varying: s.varying}
	needs := oracle.Needs(&value)
	if needs.Fresh {
		others.Fresh = []*history.History{s.freshRun(value)}
	}
	if earlier := value; needs.Before > 0 {
		earlier.Steps = value.Steps[:needs.Before]
		others.Before = []*history.History{s.freshRun(earlier)}
	}
	r := run(runner.Job{Comparisons: others})
	// The user's invariants were written for other steps, and may find nothing to look at in these.
	r.Doubts = filter(r.Doubts, func(d oracle.Doubt) bool {
		return !slices.ContainsFunc(value.Invariants, func(i scenario.Invariant) bool { return i.Name == d.Invariant })
	})
	a := search.Attempt{Result: r, Suspect: s}
	if r.Verdict() == oracle.Violated {
		a.Perhaps = s.perhaps(r)
	}
	return a
}

// input is the subject as the story first creates it.
func (s story) input() scenario.Object { return edited(s.subject, s.edits...) }

// with describes the story's edits, as in " with spec.replicas: 2".
func (s story) with() string {
	var words []string
	for _, e := range s.edits {
		words = append(words, e.String())
	}
	if len(words) == 0 {
		return ""
	}
	return " with " + strings.Join(words, " and ")
}

// after says what happens to the story's input.
func (s story) after(format string, args ...any) string {
	if len(s.edits) == 0 {
		return "after " + fmt.Sprintf(format, args...)
	}
	return strings.TrimSpace(s.with()) + ", after " + fmt.Sprintf(format, args...)
}

// references are the objects that are created beside the subject.
func (s story) references() scenario.Objects {
	objects := filter(s.others, func(o scenario.Object) bool { return s.without.Index(o.Unstructured) < 0 })
	for _, e := range s.edits {
		for _, o := range e.needs {
			if objects.Index(o.Unstructured) < 0 {
				objects = append(objects, o)
			}
		}
	}
	return objects
}

// create returns the steps that make the references and a form of the subject.
func (s story) create(subject scenario.Object) []scenario.Step {
	return s.createAll(append(s.references(), subject))
}

func (s story) createAll(objects scenario.Objects) []scenario.Step {
	objects = scenario.ObjectsAfter([]scenario.Step{{Apply: &objects}}, nil)
	steps := scenario.Creating(objects)
	if s.together {
		steps = []scenario.Step{{Apply: &objects}}
	}
	steps[len(steps)-1].MayBeRefused = len(s.edits) > 0
	return slices.Concat(s.opening, steps, s.closing)
}

// refTo names an object in a step.
func (b *base) refTo(o scenario.Object) scenario.Ref {
	kind := b.ground.Source.Sample.Kinds.Qualified(o.GetKind(), o.GroupVersionKind().Group)
	return scenario.Ref{Kind: strings.TrimSuffix(kind, "."), Name: o.GetName(), Namespace: o.GetNamespace()}
}

func (b *base) change(from, to scenario.Object) scenario.Step {
	return scenario.Step{Patch: &scenario.Patch{Ref: b.refTo(from), Merge: mergePatch(from.Object, to.Object)}, MayBeRefused: true}
}

// remove deletes an object, and waits until it has gone.
func (b *base) remove(o scenario.Object) []scenario.Step {
	ref := b.refTo(o)
	gone := expr(fmt.Sprintf("get('%s', '%s') == null", ref.Kind, strings.TrimPrefix(ref.Namespace+"/"+ref.Name, "/")))
	return []scenario.Step{{Delete: &scenario.Delete{Ref: ref}, MayBeRefused: true}, {Assert: &scenario.Assert{Expr: gone}}}
}

// expr compiles an expression of the hunt's own. The names in those have no quotes.
func expr(text string) *scenario.Expr {
	compiled, _ := scenario.NewExpr(text) // loading the story tells of a mistake
	return compiled
}

func apply(objects ...scenario.Object) scenario.Step {
	return scenario.Step{Apply: new(scenario.Objects(objects)), MayBeRefused: true}
}

var (
	settle  = scenario.Step{Settle: &scenario.Settle{}}
	restart = scenario.Step{Controller: &scenario.Control{Do: scenario.Restart}}
)

func then(steps []scenario.Step, more ...scenario.Step) []scenario.Step {
	return slices.Concat(steps, more)
}
