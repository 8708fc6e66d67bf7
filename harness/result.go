package harness

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/report"
)

// A Verdict is the outcome of a run.
type Verdict string

// The verdicts, as report.json spells them.
const (
	Pass Verdict = "pass"
	// Violated means that an invariant or an assertion is broken.
	Violated Verdict = "violation"
	// Inconclusive means that nothing broke, but the run did not test what it set out to.
	Inconclusive Verdict = "inconclusive"
	// Error means that the harness or its environment failed.
	Error Verdict = "error"
	// Skipped means that the scenario needs what cannot be done here.
	Skipped Verdict = "skipped"
)

// A Result is what came of one run. It holds no Secret's value.
type Result struct {
	Verdict    Verdict
	Violations []Violation

	story string
	fails bool
}

// A Violation is a broken invariant, or a failed assertion under the name "assert".
type Violation struct{ Invariant, Message string }

func resultOf(r report.Result) Result {
	result := Result{Verdict: Verdict(r.Verdict), fails: r.FailsBuild(), story: cmp.Or(r.Story, fmt.Sprintf("%s %s %s", r.Label(), r.Name(), strings.Join(r.Reasons, "; ")))}
	for _, v := range r.Violations {
		result.Violations = append(result.Violations, Violation{v.Invariant, v.Message})
	}
	if r.KnownFailure != nil && result.Verdict == Pass {
		result.story += "\nIt is marked as a known failure, but has passed: " + r.KnownFailure.Link
	}
	return result
}

// Err is the run's story if it should fail a build, and nil for a pass, a skip or a known failure.
func (r Result) Err() error {
	if !r.fails && r.Verdict != "" {
		return nil
	}
	return errors.New(cmp.Or(r.story, "no run was made"))
}

// String is the story that the command would print.
func (r Result) String() string { return r.story }

// GomegaString makes a failed expectation show the story.
func (r Result) GomegaString() string { return r.story }
