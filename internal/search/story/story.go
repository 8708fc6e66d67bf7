// Package story has what a search tries, as plain values: samples, and a list of moves. Any story can be written as a scenario.
//
// The moves on the left are laid out as the steps on the right:
//
//	{Early, Edit: size 2}                            (the subject will have size 2)
//	{Early, Steps: inject, Meanwhile: heal}          inject
//	{Creates, Waits: settle}                         apply the subject; heal; settle
//	{Edit: size 3, Waits: settle}                    patch the subject
//	{AtOnce, Steps: restart, Waits: settle}          restart; settle
package story

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/values"
)

// A Story is what happens to some samples.
type Story struct {
	// Base has the settings, variables and invariants.
	Base scenario.Scenario
	// Samples are the objects that it starts from. Subject is the one that edits are made to, and Ref names that in a step.
	Samples scenario.Objects
	Subject scenario.Object
	Ref     scenario.Ref
	Moves   []Move
	// Checks are those of the move that was added last.
	Checks []scenario.Check
}

// A Role is the part that a move plays.
type Role int

// The roles.
const (
	// A Disturbance is something that a user, or the world, does.
	Disturbance Role = iota
	// Given moves are the user's own: those of a scenario, or those that create the samples.
	Given
	// A Fault strikes during the next move that is none. The story without its faults is its control.
	Fault
)

// A Move is a few ordinary steps, with a name. They are taken in the order of its fields.
type Move struct {
	// Name reads as in "the controller restarts". Moves with one name stay or go together.
	Name string
	Role Role

	// AtOnce leaves out the waits of the move before.
	AtOnce bool
	Steps  []scenario.Step
	// Edit changes the subject: with a patch if that exists, and otherwise in the form in which it will be created.
	Edit *values.Edit
	// Creates applies the subject.
	Creates bool
	Waits   []scenario.Step

	// Early moves go before the subject is created, where others go last.
	Early bool
	// Meanwhile are the steps of a fault, or of an early move, that come between the next move's steps and its waits.
	Meanwhile []scenario.Step
	// Foreground makes the next move delete in the foreground.
	Foreground bool
	// Replaces names a move that it takes the place of.
	Replaces string
	// Next are the moves that may follow one which leaves the subject Broken.
	Next []Move

	Judging
}

// Judging says how a move bears on the way in which its story is judged.
type Judging struct {
	// Checks are the laws that the story is judged by. The built-in invariants apply without them.
	Checks     []scenario.Check
	Disable    []scenario.BuiltIn
	Admission  []scenario.Injection
	Invariants []scenario.Invariant
	// Doubtful, if set, is why a sound controller may break those invariants.
	Doubtful string
	// Final is set if no move can follow it. Broken is set if only a remedy or a deletion can.
	Final, Broken bool
	// EndsHealthy is set if it ends with the sample in a healthy world, on which the user's `eventually` may count.
	EndsHealthy bool
	// HindersDeletion is set if it gives the controller a reason to hold on to what is deleted.
	HindersDeletion bool
}

// Settle waits for quiet.
var Settle = scenario.Step{Settle: &scenario.Settle{}}

// Apply is the step that applies some objects. A refusal ends the story, and is no failure.
func Apply(objects ...scenario.Object) scenario.Step {
	return scenario.Step{Apply: new(scenario.Objects(objects)), MayBeRefused: true}
}

// Control is the step that stops or starts the controller.
func Control(do scenario.ControlAction) scenario.Step {
	return scenario.Step{Controller: &scenario.Control{Do: do}}
}

// Expr compiles an expression of a story's own. The names in those have no quotes.
func Expr(format string, args ...any) *scenario.Expr {
	compiled, _ := scenario.NewExpr(fmt.Sprintf(format, args...)) // loading the story tells of a mistake
	return compiled
}

// With returns the story with one more move, by whose checks it is then judged.
func (s Story) With(m Move) Story {
	s = s.Without(m.Replaces)
	at := len(s.Moves)
	if m.Early {
		at = max(0, slices.IndexFunc(s.Moves, func(m Move) bool { return m.Creates }))
	}
	s.Moves, s.Checks = slices.Insert(s.Moves, at, m), m.Checks
	return s
}

// Without returns the story without the moves of some names.
func (s Story) Without(names ...string) Story {
	s.Moves = slices.DeleteFunc(slices.Clone(s.Moves), func(m Move) bool { return slices.Contains(names, m.Name) })
	return s
}

// Rewritten returns the story with each of the steps that act put through a function.
func (s Story) Rewritten(rewrite func(scenario.Step) scenario.Step) Story {
	s.Moves = slices.Clone(s.Moves)
	for i, m := range s.Moves {
		if m.Steps != nil {
			s.Moves[i].Steps, s.Moves[i].Meanwhile = lists.Map(m.Steps, rewrite), lists.Map(m.Meanwhile, rewrite)
		}
	}
	return s
}

// Has reports whether a move fits.
func (s Story) Has(fits func(Move) bool) bool { return slices.ContainsFunc(s.Moves, fits) }

// Names lists those of the moves that have one of some roles, once each.
func (s Story) Names(roles ...Role) (names []string) {
	for _, m := range s.Moves {
		if slices.Contains(roles, m.Role) && !slices.Contains(names, m.Name) {
			names = append(names, m.Name)
		}
	}
	return names
}

// Edits lists those of its moves.
func (s Story) Edits() (edits []values.Edit) {
	for _, m := range s.Moves {
		if m.Edit != nil {
			edits = append(edits, *m.Edit)
		}
	}
	return edits
}

// Input is the subject as the story leaves it.
func (s Story) Input() scenario.Object { return values.Edited(s.Subject, s.Edits()...) }

// String says what is done, as in `with spec.size: 2, after the controller restarts`.
func (s Story) String() string {
	var inputs, later, parts []string
	for _, m := range s.Moves {
		switch {
		case m.Role != Disturbance:
		case m.Early && m.Edit != nil && m.Steps == nil:
			inputs = append(inputs, m.Name)
		default:
			later = append(later, m.Name)
		}
	}
	if len(inputs) > 0 {
		parts = append(parts, "with "+strings.Join(inputs, " and "))
	}
	if len(later) > 0 {
		parts = append(parts, "after "+strings.Join(later, ", and then "))
	}
	if faults := s.Names(Fault); len(faults) > 0 {
		parts = append(parts, `under the fault "`+strings.Join(faults, " + ")+`"`)
	}
	return cmp.Or(strings.Join(parts, ", "), "as it is written")
}

// Scenario writes the story out.
func (s Story) Scenario() scenario.Scenario {
	value := s.Base
	value.Steps, _ = s.Layout()
	value.Checks = slices.Concat(value.Checks, s.Checks)
	value.Invariants = s.usersInvariants(value.Steps)
	for _, m := range s.Moves {
		value.Disable = slices.Concat(value.Disable, m.Disable)
		value.Admission = slices.Concat(value.Admission, m.Admission)
		value.Invariants = slices.Concat(value.Invariants, m.Invariants)
	}
	value.Disable = slices.Compact(slices.Sorted(slices.Values(value.Disable)))
	return value
}

// usersInvariants leaves out those that count on the sample's own end, or on an object that the story may delete.
func (s Story) usersInvariants(steps []scenario.Step) (kept []scenario.Invariant) {
	endsElsewhere := s.Has(func(m Move) bool { return m.Role == Disturbance && !m.EndsHealthy })
	deletes := s.Subject.Unstructured != nil && slices.ContainsFunc(steps, func(step scenario.Step) bool { return step.Delete != nil })
	for _, i := range s.Base.Invariants {
		if (i.Eventually == nil || !endsElsewhere) && (i.Always == nil || !deletes || !i.Always.Calls("get")) {
			kept = append(kept, i)
		}
	}
	return kept
}

// JudgedBy returns the story without its other checks and invariants, which might find nothing to look at in a shorter one.
func (s Story) JudgedBy(name string) Story {
	s.Checks = slices.DeleteFunc(slices.Clone(s.Checks), func(c scenario.Check) bool { return string(c) != name })
	s.Base.Invariants = slices.DeleteFunc(slices.Clone(s.Base.Invariants), func(i scenario.Invariant) bool { return i.Name != name })
	return s
}

// HasSamples reports whether it still applies each of its samples.
func (s Story) HasSamples() bool {
	steps, _ := s.Layout()
	applied := slices.DeleteFunc(steps, func(step scenario.Step) bool { return step.Apply == nil })
	return len(scenario.ObjectsAfter(applied, nil)) >= len(s.Samples)
}
