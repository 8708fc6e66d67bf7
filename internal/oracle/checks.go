package oracle

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// checks are in the order in which they are reported. The error of one says why the run gave it nothing to judge.
var checks = []struct {
	name  scenario.Check
	judge func(*plot) ([]Departure, error)
}{
	{scenario.Deterministic, deterministic},
	{scenario.RestartChangesNothing, restartChangesNothing},
	{scenario.IdleChangesNothing, idleChangesNothing},
	{scenario.NeighboursApart, neighboursApart},
	{scenario.RestoresChildren, restoresChildren},
	{scenario.TellsTheUser, tellsTheUser},
	{scenario.FollowsSpec, followsSpec},
	{scenario.OrderFree, orderFree},
	{scenario.StartsAfresh, startsAfresh},
}

// Comparisons are the other runs that checks judge one by.
type Comparisons struct {
	// Fresh are runs of the scenario's Fresh form. What differs among them is not compared.
	Fresh []*history.History
	// Before is a fresh run of the objects before their last change, if that came with no pause.
	Before []*history.History
	// Contrast is a run in which the pod's main container fails in place of an injected one.
	Contrast []*history.History
	// Varying has the fields that are known to differ between any two runs, as Varying lists them.
	Varying []string
}

// Needed says which Comparisons a scenario's checks need.
type Needed struct {
	Fresh, Contrast bool
	// Before, unless it is 0, is the index of the step that makes the last change.
	Before int
}

// Needs says what to compare a run of the scenario with.
func Needs(s *scenario.Scenario) (n Needed) {
	has := func(check scenario.Check) bool { return slices.Contains(s.Checks, check) }
	podsFail := has(scenario.TellsTheUser) && slices.ContainsFunc(s.Steps, func(step scenario.Step) bool {
		return step.Inject != nil && step.Inject.Match.Target() == scenario.OnPod
	})
	n.Fresh = podsFail || has(scenario.FollowsSpec) || has(scenario.OrderFree) || has(scenario.StartsAfresh)
	n.Contrast = podsFail && len(s.Admission) > 0
	for i, step := range s.Steps {
		if step.Writes() && has(scenario.FollowsSpec) {
			if n.Before = 0; i > 0 && s.Steps[i-1].Writes() {
				n.Before = i
			}
		}
	}
	return n
}

// A Departure is what a check saw that it did not expect.
type Departure struct {
	Check   scenario.Check
	Message string
	// Cause is the same for departures that one bug would explain, whatever the objects are called.
	Cause string
	// Perhaps, if it is set, is why this may be meant. It is then only a note.
	Perhaps string
	// Differences have what was expected beside what was there.
	Differences []Difference
	// At is when it happened. It is zero for a reaction that never came.
	At time.Duration
}

// RealClock is why a reaction that never came proves nothing in a run whose clock could not be moved.
const RealClock = "the clock could not be moved, so a timer of the controller's may yet put it right"

func (d Departure) String() string {
	if d.Perhaps == "" {
		return d.Message
	}
	return d.Message + "; but " + d.Perhaps
}

// perhaps returns the departure with the first of the reasons that is given, unless it has one.
func (d Departure) perhaps(reasons ...string) Departure {
	d.Perhaps = cmp.Or(d.Perhaps, cmp.Or(reasons...))
	return d
}

// when returns a reason if it applies.
func when(applies bool, reason string) string {
	if applies {
		return reason
	}
	return ""
}

// checks reports one departure of each check: the first that is certain, or else the first.
func (j *judge) checks() {
	if len(j.s.Checks) == 0 || j.h.Ending == history.CutShort || !j.hadItsChance() {
		return
	}
	p := newPlot(j.h, j.s, j.others)
	for _, check := range checks {
		if !slices.Contains(j.s.Checks, check.name) {
			continue
		}
		departures, err := check.judge(p)
		if err != nil {
			j.doubtAbout(string(check.name), "%s checked nothing: %v", check.name, err)
		}
		if len(departures) == 0 {
			continue
		}
		d := departures[max(0, slices.IndexFunc(departures, func(d Departure) bool { return d.Perhaps == "" }))]
		switch d.Check = check.name; {
		case d.Perhaps != "":
			j.Notes = append(j.Notes, fmt.Sprintf("%s: %s", d.Check, d))
		case d.At == 0 && j.h.RealClock != "":
			d.Perhaps = RealClock
			j.doubtAbout(string(d.Check), "%s: %s", d.Check, d)
		default:
			j.violatef(string(d.Check), d.At, "%s", d)
		}
		j.Departures = append(j.Departures, d)
	}
}

// unmetChecks lists the reactions that have yet to come. Those that may be meant are waited for too, as the reason may pass.
func (j *judge) unmetChecks() {
	if len(j.s.Checks) == 0 {
		return
	}
	p := newPlot(j.h, j.s, j.others)
	for _, check := range checks {
		if slices.Contains(j.s.Checks, check.name) {
			departures, _ := check.judge(p) // Judge reports it
			if i := slices.IndexFunc(departures, func(d Departure) bool { return d.At == 0 }); i >= 0 {
				j.violatef(string(check.name), 0, "%s", departures[i])
			}
		}
	}
}

// Declined is the refusal that ended a run at a step which allows that, or "".
func Declined(h *history.History) string {
	for _, e := range h.Entries {
		if e.Step != nil && e.Step.Declined != "" {
			return e.Step.Declined
		}
	}
	return ""
}
