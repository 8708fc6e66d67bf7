package oracle

import (
	"time"

	"github.com/unsettle-k8s/unsettle/internal/state"
)

// A Verdict is the outcome of a run.
type Verdict string

// The verdicts.
const (
	Pass     Verdict = "pass"
	Violated Verdict = "violation"
	// Inconclusive: nothing broke, but the run did not test what it set out to.
	Inconclusive Verdict = "inconclusive"
	// Error says nothing about the controller.
	Error Verdict = "error"
	// Skipped: the scenario needs what cannot be done here.
	Skipped Verdict = "skipped"
)

// The names under which failed steps are reported.
const (
	Assertion = "assert"
	// State is that of a `settle` that never came to the state that it wanted.
	State = "state"
)

// A Violation is a broken invariant or assertion.
type Violation struct {
	Invariant string `json:"invariant"`
	Message   string `json:"message"`
	// At is when it broke. It is zero for something that never came.
	At time.Duration `json:"-"`
	// Cause is the same for violations of an invariant that one bug would explain, whatever the objects are called.
	Cause string `json:"-"`
	// Outcome is for a title. It is nil where the invariant's name says all that is known.
	Outcome Outcome `json:"-"`
	// Also has other symptoms that came with it, and Differences what was expected beside what was there.
	Also        []string           `json:"-"`
	Differences []state.Difference `json:"-"`
}

// A Departure is what a check saw that it did not expect.
type Departure struct {
	Violation
	// Excuse, if it is set, is why this may be meant. It is then only a note.
	Excuse string
	// Listed, if it is set, is the symptom under which the user has accepted it, or knows of it.
	Listed string
}

// A Doubt is a reason why a run with no violation still proves too little.
type Doubt struct {
	// Invariant is the one that it is about, if any.
	Invariant, Message string
}

// A Judgement is what a history shows.
type Judgement struct {
	Violations []Violation
	Doubts     []Doubt
	// Notes are warnings that bear on no verdict.
	Notes []string
	// Oddities are the departures that may be meant. Each is among the Notes too.
	Oddities []Departure
	// Mismatch is set if a violation comes of comparing with a Baseline.
	Mismatch *Mismatch
}

// Verdict sums the judgement up.
func (j Judgement) Verdict() Verdict {
	switch {
	case len(j.Violations) > 0:
		return Violated
	case len(j.Doubts) > 0:
		return Inconclusive
	}
	return Pass
}
