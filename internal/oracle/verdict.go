package oracle

import "time"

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
	// Departures are what the checks saw. Each is also among the Violations, the Doubts or the Notes.
	Departures []Departure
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
