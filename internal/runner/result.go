package runner

import (
	"errors"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// A Result is what came of one run.
type Result struct {
	Job
	oracle.Judgement
	// Err is what kept the run from being judged.
	Err error
	// Skip is why the scenario was not run.
	Skip string
	// Scenario is the job's, bound to this run. It and
	// History are nil if the run never began.
	Scenario *scenario.Scenario
	History  *history.History
	// Logs is what the controllers printed, in order.
	Logs []history.LogLine
	// Took leaves out starting the control plane and cleaning up.
	Took time.Duration
}

// Verdict sums the result up.
func (r *Result) Verdict() oracle.Verdict {
	switch {
	case r.Skip != "":
		return oracle.Skipped
	case r.Err != nil:
		return oracle.Error
	}
	return r.Judgement.Verdict()
}

// BadFile reports whether the error is a mistake in the scenario that only running could reveal.
func (r *Result) BadFile() bool {
	_, ok := errors.AsType[*scenario.Mistake](r.Err)
	return ok
}
