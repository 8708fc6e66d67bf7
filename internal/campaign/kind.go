package campaign

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/report"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

// OnRealClock cuts each of a scenario's advances to a wait that can be sat out. It returns the longest that it cut, or 0.
func OnRealClock(source *load.Source, most scenario.Duration) (_ *load.Source, longest scenario.Duration, err error) {
	value, timing := source.Value(), source.Timing()
	value.Steps = slices.Clone(value.Steps)
	for i, step := range value.Steps {
		if step.Advance > most {
			longest, value.Steps[i].Advance = max(longest, step.Advance), most
		}
		// An advance that is longer than the deadline would be skipped.
		if wait := value.Steps[i].Advance; wait > max(source.Sample.Deadline, timing.Deadline) {
			timing.Deadline = wait
		}
	}
	if longest > 0 {
		if source, err = source.Derive(value, source.File()); err != nil {
			return nil, 0, err
		}
	}
	return source.WithTiming(timing), longest, nil
}

// OnKind says whether a run on kind showed a finding. shown is that run without its secrets, and cut is as OnRealClock gave it.
func OnKind(f report.Finding, r *finished.Run, shown report.Result, cut scenario.Duration) coverage.OnKind {
	skipped := history.Span(time.Duration(cut))
	switch verdict := r.Verdict(); {
	case verdict == oracle.Violated && (r.Symptoms().SameCause(f.Symptoms) || r.Shows(f.Cause)):
		if cut > 0 {
			return coverage.OnKind{Result: coverage.Seen, Why: fmt.Sprintf("with a short wait in place of %s of skipped time", skipped)}
		}
		return coverage.OnKind{Result: coverage.Seen}
	case verdict == oracle.Skipped || verdict == oracle.Error:
		return coverage.OnKind{Result: coverage.NotPossible, Why: shown.Headline()}
	case verdict == oracle.Violated:
		return coverage.OnKind{Result: coverage.NotSeen, Why: "it failed in another way, " + shown.Headline()}
	case cut > 0:
		return coverage.OnKind{Result: coverage.NotPossible, Why: fmt.Sprintf("it rests on %s of skipped time, and did not show after a short wait; --wait sits that out", skipped)}
	}
	return coverage.OnKind{Result: coverage.NotSeen, Why: cmp.Or(shown.Headline(), "the run passed")}
}
