package oracle

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

func noCrash(j *judge) *Violation {
	for _, e := range j.h.Entries {
		if p := e.Process; p != nil && (p.State == history.Panicked || p.State == history.Exited) {
			message := fmt.Sprintf("the controller %s %s: %s", history.ProcessName(p.Name, p.Replica), p.State, p.Detail)
			return &Violation{Message: message, At: e.At, Cause: crashCause(p.Detail), Outcome: crashOutcome(p)}
		}
	}
	return nil
}

// sourceLine fits the frame of a stack that a panic's report ends with.
var sourceLine = regexp.MustCompile(`\S+\.go:\d+$`)

// crashCause tells one panic from another by its place or, without one, by its words.
func crashCause(detail string) string {
	line, _, _ := strings.Cut(detail, "\n")
	return cmp.Or(sourceLine.FindString(line), gist(strings.ReplaceAll(line, `"`, "")))
}

func crashOutcome(p *history.Process) Outcome {
	switch {
	case p.State == history.Exited:
		return Outcome{"Controller exits"}
	case strings.Contains(p.Detail, "nil pointer dereference"):
		return Outcome{"Controller panics on a nil pointer", "Controller panics"}
	}
	return Outcome{"Controller panics"}
}

// crashesElsewhere reports a crash in an experiment. The scenario makes that experiment too, and so replays it.
func (j *judge) crashesElsewhere() {
	for _, name := range slices.Sorted(maps.Keys(j.evidence.Runs)) {
		h := j.evidence.Runs[name]
		if h == nil || slices.Contains(j.s.Disable, scenario.NoCrash) || slices.ContainsFunc(j.Violations, Violation.IsCrash) {
			continue
		}
		if v := noCrash(&judge{h: h}); v != nil {
			message := fmt.Sprintf("in the experiment %q, %s", name, v.Message)
			j.Violations = append(j.Violations, Violation{Invariant: string(scenario.NoCrash), Message: message, Cause: v.Cause, Outcome: v.Outcome})
		}
	}
}
