// Package oracle judges a history. Everything here is a pure function of one.
package oracle

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/suggest"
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
	// At is when it broke. It is zero for something that was owed and never came.
	At time.Duration `json:"-"`
}

// A Judgement is what a history shows.
type Judgement struct {
	Violations []Violation
	// Doubts are reasons why a run with no violation still proves too little.
	Doubts []string
}

// A judge collects the findings on one history.
type judge struct {
	Judgement
	h *history.History
	s *scenario.Scenario
	// err is the first expression that could not be evaluated.
	err error
}

// Judge checks a finished run. The error is a *scenario.Mistake.
func Judge(h *history.History, s *scenario.Scenario) (Judgement, error) {
	j := &judge{h: h, s: s}
	if doubt := watchedElsewhere(h); doubt != "" {
		j.doubtf("%s", doubt)
	} else {
		j.steps()
	}
	for i := range s.Invariants {
		j.safety(&s.Invariants[i])
	}
	if h.Ending != history.CutShort {
		j.liveness()
	}
	j.builtIn(scenario.NoCrash, noCrash)
	j.builtIn(scenario.NoRace, noRace)
	j.builtIn(scenario.ConditionsValid, conditionsValid)
	j.builtIn(scenario.NoForbidden, noForbidden)
	j.builtIn(scenario.SingleLeader, singleLeader)
	if h.Ending == history.Restless {
		j.restless()
	}
	j.coverage()
	return j.Judgement, j.err
}

// Owed lists what the controller must still put right before a run can pass.
func Owed(h *history.History, s *scenario.Scenario) ([]Violation, error) {
	j := &judge{h: h, s: s}
	j.liveness()
	return j.Violations, j.err
}

func (j *judge) liveness() {
	if watchedElsewhere(j.h) != "" || slices.ContainsFunc(j.h.Entries, func(e history.Entry) bool { return e.Step != nil && e.Step.Abandons }) {
		return
	}
	final := j.h.Final()
	for i := range j.s.Invariants {
		switch invariant := &j.s.Invariants[i]; {
		case invariant.Eventually != nil:
			j.eventually(invariant, final)
		// A misspelt resource is a doubt about the scenario, not a debt of the controller.
		case invariant.FollowedBy != nil && j.unknownResource(invariant.FollowedBy) == "":
			j.followedBy(invariant)
		}
	}
	j.builtIn(scenario.NoStuckWrite, noStuckWrite)
	j.builtIn(scenario.DeletionCompletes, func(h *history.History) *Violation { return deletionCompletes(h, final) })
}

func (j *judge) builtIn(name scenario.BuiltIn, check func(*history.History) *Violation) {
	if slices.Contains(j.s.Disable, name) {
		return
	}
	if v := check(j.h); v != nil {
		v.Invariant = string(name)
		j.Violations = append(j.Violations, *v)
	}
}

func (j *judge) violatef(invariant string, at time.Duration, format string, args ...any) {
	j.Violations = append(j.Violations, Violation{invariant, fmt.Sprintf(format, args...), at})
}

func (j *judge) doubtf(format string, args ...any) {
	if doubt := fmt.Sprintf(format, args...); !slices.Contains(j.Doubts, doubt) {
		j.Doubts = append(j.Doubts, doubt)
	}
}

// noting keeps the first error, and returns holds.
func (j *judge) noting(holds bool, err error) bool {
	j.err = cmp.Or(j.err, err)
	return holds
}

func (j *judge) steps() {
	for _, e := range j.h.Entries {
		switch step := e.Step; {
		case step == nil:
		case step.Differs != "":
			j.violatef(State, e.At, "%s (%s)", step.Differs, step.Where)
		case step.Broken != "":
			j.violatef(Assertion, e.At, "%s (%s)", step.Broken, step.Where)
		case step.Unmet != "":
			j.doubtf("%s (%s)", step.Unmet, step.Where)
		}
	}
}

func (j *judge) restless() {
	j.builtIn(scenario.Settles, func(h *history.History) *Violation { return settles(h, j.s.Ignore) })
	if !slices.Contains(j.s.Disable, scenario.Settles) && len(permanentFaults(j.h)) == 0 {
		j.doubtf("things were still happening at the deadline")
	}
}

// coverage doubts a run in which a fault or an invariant had nothing to act on.
func (j *judge) coverage() {
	armed, fired, seen := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, e := range j.h.Entries {
		if e.Fault != nil {
			armed[e.Fault.Name] = true
			fired[e.Fault.Name] = fired[e.Fault.Name] || e.Fault.State == history.Fired
		}
		if e.Revision != nil {
			seen[e.Revision.Object.GroupVersionKind().GroupKind().String()] = true
		}
	}
	for _, step := range j.s.Steps {
		if f := step.Inject; f != nil && armed[f.Name] && !fired[f.Name] {
			j.doubtf("the fault %q never fired: %s", f.Name, cmp.Or(j.unknownResource(&f.Match), whyUnfired(f)))
		}
	}
	for _, invariant := range j.s.Invariants {
		if kind, known := j.h.Kinds.Find(invariant.Each); invariant.Each != "" && !known {
			j.doubtf("%s: the cluster has no kind %q%s", invariant.Name, invariant.Each, suggest.Hint(invariant.Each, j.h.Kinds.Names()))
		} else if known && !seen[kind.GroupKind().String()] {
			j.doubtf("%s checked nothing: no %s appears in the history", invariant.Name, kind.Name)
		}
		for _, m := range []*scenario.Match{invariant.After, invariant.Never, invariant.FollowedBy} {
			if unknown := j.unknownResource(m); unknown != "" {
				j.doubtf("%s: %s", invariant.Name, unknown)
			}
		}
	}
}

func whyUnfired(f *scenario.Fault) string {
	why := "nothing fitted " + f.Match.String()
	if f.Skip > 0 {
		why += fmt.Sprintf(" beyond the %d to skip", f.Skip)
	}
	if f.After != nil {
		why += " after " + f.After.String()
	}
	if f.Do == scenario.StaleList {
		why += " as a list with resourceVersion=0; that takes a restart, and a client that does not stream its lists"
	}
	if f.Do == scenario.Conflict {
		why += " with a resource version, which a conflict needs"
	}
	return why
}

func (j *judge) unknownResource(m *scenario.Match) string {
	if m == nil || m.Resource == "" {
		return ""
	}
	resource, _, _ := strings.Cut(m.Resource, "/")
	if _, known := j.h.Kinds.Find(resource); known {
		return ""
	}
	return fmt.Sprintf("the cluster has no resource %q%s", resource, suggest.Hint(resource, j.h.Kinds.Resources()))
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

// permanentFaults lists the strikes of the faults that are still on at the end.
func permanentFaults(h *history.History) (strikes []*history.Fault) {
	for _, e := range h.Entries {
		if f := e.Fault; f != nil && f.Permanent && f.State == history.Fired {
			strikes = append(strikes, f)
		} else if f != nil && f.State == history.Ended {
			strikes = slices.DeleteFunc(strikes, func(s *history.Fault) bool { return s.Name == f.Name })
		}
	}
	return strikes
}
