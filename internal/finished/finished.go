// Package finished has what is left of a run once it is over. Searches and reports read that, and need no runner for it.
package finished

import (
	"errors"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/cover"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

// A Run is what came of running one scenario.
type Run struct {
	// Source, Dir and Seed are those of the runner.Job that asked for it. Evidence has the experiments that it was judged by.
	Source   *load.Source
	Dir      string
	Seed     uint64
	Evidence oracle.Evidence

	oracle.Judgement
	// Err is what kept the run from being judged.
	Err error
	// Skip is why the scenario was not run.
	Skip string
	// Forced is set if that is for lack of user namespaces or of a movable clock, and not by the user's choice.
	Forced bool
	// Guarded is set if the run was ended to protect others' objects. Its one doubt says which.
	Guarded bool
	// Scenario is the job's, bound to this run. It and
	// History are nil if the run never began.
	Scenario *scenario.Scenario
	History  *history.History
	// Logs is what the controllers printed, in order.
	Logs []history.LogLine
	// Versions has a line for each program that took part, as far as its version is known.
	Versions []string
	// Resumed is set if it took up an earlier job's run. Taken then has the steps that led to its end, that job's included.
	Resumed bool
	Taken   []scenario.Step
	// OnBase is the run of the same story on the base, if a hunt has made one.
	OnBase *Run
	// Reached has the blocks of the controllers' code that ran, if they were built to tell.
	Reached cover.Blocks
	// Took leaves out starting the control plane and cleaning up.
	Took time.Duration
}

// Verdict sums the run up.
func (r *Run) Verdict() oracle.Verdict {
	switch {
	case r.Skip != "":
		return oracle.Skipped
	case r.Err != nil:
		return oracle.Error
	}
	return r.Judgement.Verdict()
}

// BadFile reports whether the error is a mistake in the scenario that only running could reveal.
func (r *Run) BadFile() bool {
	_, ok := errors.AsType[*scenario.Mistake](r.Err)
	return ok
}
