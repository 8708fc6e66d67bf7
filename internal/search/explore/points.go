package explore

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// The order of the search. Faults that leave the controller with a wrong belief
// come before those that only make it try again.
const (
	misleads = iota
	interrupts
	fails
	slows
)

const (
	slowWrite = time.Second
	slowStage = 400 * time.Millisecond
	minHold   = time.Second
	maxHold   = 5 * time.Second
)

// A point is one way to disturb one phase.
type point struct {
	coverage.Cell
	phase int
	// likelihood orders the search; lower comes first.
	likelihood int
	// failsCall is set if a call of the controller's fails, or seems to.
	failsCall bool

	// inject, if it does anything, is armed before the phase. The phase's waits begin when its `for` has run out.
	inject  scenario.Fault
	comment string
	// hurry holds the fault's request while the user takes the next step.
	hurry bool
	// before and after go around the steps that act.
	before, after []scenario.Step
	// restartAfter is the phase, counted from 1, at whose end the controller restarts.
	restartAfter int
	// foreground turns the phase's deletes into foreground ones.
	foreground bool
}

// A planner lists the points of one phase.
type planner struct {
	*explorer
	phase int
	// hold outlasts the phase, so that all of it happens under the fault.
	hold time.Duration
	// site is where the points that are added next strike.
	site string
}

// plan finds every point. seen has each reference run's phases.
func (x *explorer) plan(seen [][]observation) {
	p := planner{explorer: x}
	for k := range x.phases {
		var runs []observation
		var calls [][]call
		var busy time.Duration
		for _, phases := range seen {
			runs, calls, busy = append(runs, phases[k]), append(calls, phases[k].calls), max(busy, phases[k].busy)
		}
		found, unsteady := targets(calls)
		p.phase, p.hold, p.pruned = k, min(maxHold, minHold+busy.Round(minHold/2)), p.pruned+unsteady
		changed := common(runs, func(o observation) []string { return o.changed })
		for _, t := range found {
			if t.call.Webhook != "" {
				p.atWebhook(t)
			} else {
				p.atCall(t, changed)
			}
		}
		p.atWatches(changed, common(runs, func(o observation) []string { return o.staleOK }))
		p.atPods(runs)
		p.atSteps()
	}
}

// add takes a point if it is worth trying, and otherwise counts it as pruned.
func (p *planner) add(worth bool, sort, what string, pt point) {
	if !worth {
		p.pruned++
		return
	}
	phase := p.phases[p.phase].name
	pt.phase, pt.Cell = p.phase, coverage.Cell{Point: what + ", after " + phase, Phase: phase, Site: p.site, Fault: sort}
	p.points, p.grid = append(p.points, pt), append(p.grid, pt.Cell)
}

func (p *planner) atCall(t target, watched []string) {
	p.site = t.what
	fault := func(do, then scenario.Action) scenario.Fault {
		f := scenario.Fault{Match: t.match, Skip: t.skip, Do: do, Then: then}
		// A service may promise that its own errors change nothing. A gateway's timeout promises nothing.
		if (do == scenario.LoseReply || then == scenario.LoseReply) && t.call.Protocol != history.TCP {
			f.Code = http.StatusGatewayTimeout
		} else if do == scenario.Delay {
			f.By = scenario.Duration(slowWrite)
		}
		return f
	}
	fail := func(worth bool, do scenario.Action, likelihood int) {
		p.add(worth, string(do), string(do)+" "+t.what, point{inject: fault(do, ""), failsCall: true, likelihood: likelihood})
	}
	// Where a call changes nothing, failing it afterwards is the same as failing it before.
	changes, outside := t.call.MayChange(), t.call.Fake != ""
	fail(changes, scenario.LoseReply, misleads)
	fail(changes, scenario.CrashAfter, misleads)
	fail(true, scenario.CrashBefore, interrupts)
	fail(true, scenario.Reject, fails)
	p.add(changes, "slow", "slow "+t.what, point{inject: fault(scenario.Delay, ""), likelihood: slows})
	if !outside {
		fail(t.call.CarriesVersion(), scenario.Conflict, fails)
		held := watchFault(t.call.Resource, scenario.Hold, p.hold)
		held.After = &t.match
		p.add(changes && t.skip == 0 && slices.Contains(watched, t.call.Resource), "hold watch",
			"hold watch "+t.call.Resource+" from "+t.what, point{inject: held, likelihood: interrupts})
	}

	if !p.onlyUser(p.phase) || !p.onlyUser(p.phase+1) {
		return
	}
	early := "the next step during " + t.what
	p.add(changes, "next step early", early, point{inject: fault(scenario.Hold, ""), hurry: true, likelihood: interrupts})
	if outside {
		p.add(changes, "early, then fail", early+", which then fails", point{inject: fault(scenario.Hold, scenario.LoseReply), hurry: true, likelihood: misleads})
	}
}

func watchFault(resource string, do scenario.Action, lasts time.Duration) scenario.Fault {
	return scenario.Fault{Match: scenario.Match{Verb: scenario.Watch, Resource: resource}, Do: do, For: scenario.Duration(lasts)}
}

func (p *planner) atWatches(changed, staleOK []string) {
	for _, resource := range changed {
		p.site = "watch " + resource
		p.add(true, "hold watch", "hold "+p.site, point{inject: watchFault(resource, scenario.Hold, p.hold), likelihood: misleads})
		p.add(true, "expire", "expire "+p.site, point{inject: watchFault(resource, scenario.Expire, p.hold), likelihood: fails})
		// Going back past two phases can undo a delete and a create of the same name.
		for k := p.phase; k < min(p.phase+2, len(p.phases)); k++ {
			_, settles := p.closingSettle(k)
			p.add(settles && slices.Contains(staleOK, resource), "stale list"+strings.Repeat(", later", k-p.phase),
				"restart"+strings.Repeat(" a step later", k-p.phase)+" onto a stale list of "+resource,
				point{inject: watchFault(resource, scenario.StaleList, minHold), restartAfter: k + 1, likelihood: fails})
		}
	}
}

func (p *planner) atPods(runs []observation) {
	p.site = "pods"
	stuck := func(how string) {
		f := scenario.Fault{Match: scenario.Match{Pod: scenario.PodsNamed("*")}, Do: scenario.Action(how), For: scenario.Duration(minHold)}
		p.add(true, how, "a pod that stays "+how, point{inject: f, likelihood: slows})
	}
	starts := !slices.ContainsFunc(runs, func(o observation) bool { return !o.podStarts })
	ends := !slices.ContainsFunc(runs, func(o observation) bool { return !o.podEnds })
	if starts || ends {
		fast, slow := scenario.Kubelet{Pace: scenario.Instant}, scenario.Kubelet{Pace: scenario.Timed, Every: scenario.Duration(slowStage)}
		p.add(true, "fast", "fast pods", point{before: []scenario.Step{{Kubelet: &fast}}, likelihood: misleads})
		p.add(true, "slow", "slow pods", point{before: []scenario.Step{{Kubelet: &slow}}, likelihood: slows})
	}
	if starts {
		stuck("pending")
		stuck("unready")
	}
	if ends {
		stuck("stuck-terminating")
	}
}

func (p *planner) atSteps() {
	_, settles := p.closingSettle(p.phase)
	p.site = "the step itself"
	p.add(settles, "restart", "restart when idle", point{restartAfter: p.phase + 1, likelihood: interrupts})
	p.add(p.onlyUser(p.phase), "controller down", "the controller down", point{
		before: []scenario.Step{control(scenario.Stop)}, after: []scenario.Step{settle, control(scenario.Start)}, likelihood: interrupts,
	})
	if slices.ContainsFunc(p.phases[p.phase].acts, p.canGoForeground) {
		p.add(true, "foreground", "foreground deletion", point{foreground: true, likelihood: misleads})
	}
}
