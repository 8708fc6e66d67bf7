// Package oracle judges runs. Everything here is a pure function of one history, or of several.
package oracle

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// builtIns are the invariants that hold for every sound controller, in the order in which they are reported.
var builtIns = []struct {
	name  scenario.BuiltIn
	when  moment
	check func(*judge) *Violation
}{
	{scenario.NoStuckWrite, atTheEnd, noStuckWrite},
	{scenario.NoStuckWrite, afterALoop, noTightLoopOfRefusals},
	{scenario.DeletionCompletes, atTheEnd, deletionCompletes},
	{scenario.NoCrash, throughout, noCrash},
	{scenario.NoRace, throughout, noRace},
	{scenario.ConditionsValid, throughout, conditionsValid},
	{scenario.NoForbidden, throughout, noForbidden},
	{scenario.SingleLeader, throughout, singleLeader},
	{scenario.Settles, throughout, settles},
}

// A moment is when an invariant must hold.
type moment int

const (
	throughout moment = iota
	// atTheEnd: until its deadline, the controller may still put it right.
	atTheEnd
	// afterALoop: at the end of a run whose steps were left, as the controller would not rest.
	afterALoop
)

// A judge collects what one history shows.
type judge struct {
	Judgement
	h *history.History
	s *scenario.Scenario
	// final is the state at the end.
	final    *history.State
	evidence *Evidence
	// err is the first expression that could not be evaluated.
	err error
}

func newJudge(h *history.History, s *scenario.Scenario, evidence *Evidence) *judge {
	return &judge{h: h, s: s, final: h.Final(), evidence: evidence}
}

// Judge checks a finished run that is compared with no other. The error is a *scenario.Mistake.
func Judge(h *history.History, s *scenario.Scenario) (Judgement, error) {
	return new(Evidence).Judge(h, s)
}

// Judge checks a finished run. The error is a *scenario.Mistake.
func (e *Evidence) Judge(h *history.History, s *scenario.Scenario) (Judgement, error) {
	j := newJudge(h, s, e)
	j.all()
	j.crashesElsewhere()
	review{j}.all()
	for _, recovery := range h.Recoveries {
		j.Notes = append(j.Notes, "the controller "+recovery.String())
	}
	return j.Judgement, j.err
}

func (j *judge) all() {
	if doubt := watchedElsewhere(j.h); doubt != "" {
		j.doubtf("%s", doubt)
	} else {
		j.steps()
	}
	j.invariants(throughout)
	ended := j.h.Ending != history.CutShort && j.hadItsChance()
	if ended {
		j.invariants(atTheEnd)
		j.builtIns(atTheEnd)
	} else if j.h.Ending != history.CutShort {
		j.builtIns(afterALoop)
	}
	j.builtIns(throughout)
	if ended {
		j.checks()
	}
	j.restless()
	if Declined(j.h) == "" {
		j.idleFaults()
		j.idleInvariants()
	}
	j.lastingState()
}

// Declined is the refusal that ended a run at a step which allows that, or "".
func Declined(h *history.History) string {
	if _, failure := h.Failure(); failure != nil {
		return failure.Declined
	}
	return ""
}

// Rejudge checks a saved run by the invariants of s alone. The rest was judged when it was made.
func Rejudge(h *history.History, s *scenario.Scenario) (Judgement, error) {
	j := newJudge(h, s, new(Evidence))
	j.invariants(throughout)
	if h.Ending != history.CutShort && j.hadItsChance() {
		j.invariants(atTheEnd)
	} else {
		for _, i := range s.Invariants {
			if i.Eventually != nil || i.FollowedBy != nil {
				j.doubtAbout(i.Name, "%s was not judged, as the run was cut short", i.Name)
			}
		}
	}
	j.idleInvariants()
	return j.Judgement, j.err
}

// Unmet lists what the controller must still put right before a run can pass.
func (e *Evidence) Unmet(h *history.History, s *scenario.Scenario) ([]Violation, error) {
	j := newJudge(h, s, e)
	if j.hadItsChance() {
		j.invariants(atTheEnd)
		j.builtIns(atTheEnd)
		j.unmetChecks()
	}
	return j.Violations, j.err
}

// hadItsChance is false if the controller saw nothing of the scenario, or the user's steps were not all taken.
func (j *judge) hadItsChance() bool {
	return watchedElsewhere(j.h) == "" && !slices.ContainsFunc(j.h.Entries, func(e history.Entry) bool { return e.Step != nil && e.Step.Abandons })
}

func (j *judge) builtIns(when moment) {
	for _, builtIn := range builtIns {
		if builtIn.when != when || slices.Contains(j.s.Disable, builtIn.name) {
			continue
		}
		if v := builtIn.check(j); v != nil {
			v.Invariant = string(builtIn.name)
			j.Violations = append(j.Violations, *v)
		}
	}
}

// invariants reports only the first violation of each: later ones mostly follow from it.
func (j *judge) invariants(when moment) {
	for n := range j.s.Invariants {
		switch i := &j.s.Invariants[n]; {
		case when == throughout && i.Always != nil:
			j.always(i)
		case when == throughout && i.Never != nil:
			j.never(i)
		case when == atTheEnd && i.Eventually != nil:
			j.eventually(i)
		// A misspelt resource is a doubt about the scenario, and not the controller's fault.
		case when == atTheEnd && i.FollowedBy != nil && j.unknownResource(i.FollowedBy) == "":
			j.followedBy(i)
		}
	}
}

func (j *judge) steps() {
	failed, _ := j.h.Failure()
	for i, e := range j.h.Entries {
		switch step := e.Step; {
		case step == nil:
		case step.Differs != "":
			j.stateViolation(j.h.Until(i), failed, fmt.Sprintf("%s (%s)", step.Differs, step.Where), e.At)
		case step.Broken != "":
			j.assertionViolation(failed, step, e.At)
		case step.Unmet != "":
			j.doubtf("%s (%s)", step.Unmet, step.Where)
		case step.Declined != "":
			j.Notes = append(j.Notes, fmt.Sprintf("the run ended early, as %s (%s)", step.Declined, step.Where))
		}
	}
}

func (j *judge) violatef(invariant string, at time.Duration, format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	j.Violations = append(j.Violations, Violation{Invariant: invariant, Message: message, At: at, Cause: gist(message)})
}

func (j *judge) doubtf(format string, args ...any) { j.doubtAbout("", format, args...) }

func (j *judge) doubtAbout(invariant, format string, args ...any) {
	if doubt := (Doubt{invariant, fmt.Sprintf(format, args...)}); !slices.Contains(j.Doubts, doubt) {
		j.Doubts = append(j.Doubts, doubt)
	}
}

// noting keeps the first error, and returns holds.
func (j *judge) noting(holds bool, err error) bool {
	j.err = cmp.Or(j.err, err)
	return holds
}

// lastDisturbance is when the controller's deadline began.
func lastDisturbance(h *history.History) time.Duration {
	for _, e := range slices.Backward(h.Entries) {
		if e.Disturbs() {
			return e.At
		}
	}
	return 0
}
