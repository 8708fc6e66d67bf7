package explore

import (
	"fmt"
	"slices"
	"strings"
	"time"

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

// A planner lists the points of one phase.
type planner struct {
	script *script
	phase  int
	// hold outlasts the phase, so that all of it happens under the fault.
	hold time.Duration
	// site is where the points that are added next strike.
	site   string
	points []point
	pruned int
}

// points lists every single fault, likeliest first. seen has each reference run's phases.
func (s *script) points(seen [][]observation) (points []point, pruned int) {
	for k := range s.phases {
		var runs []observation
		var calls [][]call
		var busy time.Duration
		for _, phases := range seen {
			runs, calls, busy = append(runs, phases[k]), append(calls, phases[k].calls), max(busy, phases[k].busy)
		}
		p := planner{script: s, phase: k, hold: min(maxHold, minHold+busy.Round(minHold/2))}
		found, unsteady := targets(calls)
		changed := common(runs, func(o observation) []string { return o.changed })
		for _, t := range found {
			p.atCall(t, changed)
		}
		p.atWatches(changed, common(runs, func(o observation) []string { return o.staleOK }))
		p.atPods(runs)
		p.atSteps()
		points, pruned = append(points, p.points...), pruned+p.pruned+unsteady
	}
	for i := range points {
		points[i].place = i
	}
	slices.SortStableFunc(points, func(a, b point) int { return a.likelihood - b.likelihood })
	return points, pruned
}

// add takes a point if it is worth trying, and otherwise counts it as pruned.
func (p *planner) add(worth bool, sort string, pt point) {
	if !worth {
		p.pruned++
		return
	}
	pt.phase, pt.name = p.phase, pt.what+", after "+p.script.phases[p.phase].name
	pt.cell = Cell{Point: pt.name, Phase: p.script.phases[p.phase].name, Site: p.site, Fault: sort}
	p.points = append(p.points, pt)
}

func (p *planner) atCall(t target, watched []string) {
	p.site = t.what
	fault := func(do string) string {
		text := "match: " + t.match + "\ndo: " + do
		// A service may promise that its own errors change nothing. A gateway's timeout promises nothing.
		if strings.HasSuffix(do, string(scenario.LoseReply)) {
			text += "\ncode: 504"
		}
		if t.skip > 0 {
			text += fmt.Sprintf("\nskip: %d", t.skip)
		}
		return text
	}
	do := func(worth bool, action scenario.Action, likelihood int) {
		p.add(worth, string(action), point{what: string(action) + " " + t.what, fault: fault(string(action)), likelihood: likelihood})
	}
	// Where a call changes nothing, failing it afterwards is the same as failing it before.
	changes, outside := t.call.Answer.Changed, t.call.Fake != ""
	do(changes, scenario.LoseReply, misleads)
	do(changes, scenario.CrashAfter, misleads)
	do(true, scenario.CrashBefore, interrupts)
	do(true, scenario.Reject, fails)
	p.add(changes, "slow", point{what: "slow " + t.what, fault: fault(fmt.Sprintf("delay\nby: %v", slowWrite)), likelihood: slows})
	if !outside {
		do(t.call.CarriesVersion(), scenario.Conflict, fails)
		p.add(changes && t.skip == 0 && slices.Contains(watched, t.call.Resource), "hold watch", point{
			what:  "hold watch " + t.call.Resource + " from " + t.what,
			fault: watchFault(t.call.Resource, scenario.Hold) + "\nafter: " + t.match, hold: p.hold, likelihood: interrupts,
		})
	}

	phases := p.script.phases
	if p.phase+1 == len(phases) || !p.script.onlyUser(phases[p.phase]) || !p.script.onlyUser(phases[p.phase+1]) {
		return
	}
	early := "the next step during " + t.what
	p.add(changes, "next step early", point{what: early, fault: fault("hold"), hurry: true, likelihood: interrupts})
	if outside {
		p.add(changes, "early, then fail", point{what: early + ", which then fails", fault: fault("hold\nthen: lose-reply"), hurry: true, likelihood: misleads})
	}
}

func watchFault(resource string, action scenario.Action) string {
	return fmt.Sprintf("match: {verb: watch, resource: %s}\ndo: %s", resource, action)
}

func (p *planner) atWatches(changed, staleOK []string) {
	for _, resource := range changed {
		p.site = "watch " + resource
		p.add(true, "hold watch", point{what: "hold watch " + resource, fault: watchFault(resource, scenario.Hold), hold: p.hold, likelihood: misleads})
		p.add(true, "expire", point{what: "expire watch " + resource, fault: watchFault(resource, scenario.Expire), hold: p.hold, likelihood: fails})
		// Going back past two phases can undo a delete and a create of the same name.
		for k := p.phase; k < min(p.phase+2, len(p.script.phases)); k++ {
			_, settles := p.script.closingSettle(p.script.phases[k])
			p.add(settles && slices.Contains(staleOK, resource), "stale list"+strings.Repeat(", later", k-p.phase), point{
				what:  "restart" + strings.Repeat(" a step later", k-p.phase) + " onto a stale list of " + resource,
				fault: watchFault(resource, scenario.StaleList), hold: minHold, restartAfter: k + 1, likelihood: fails,
			})
		}
	}
}

func (p *planner) atPods(runs []observation) {
	p.site = "pods"
	stuck := func(how string) point {
		return point{what: "a pod that stays " + how, fault: "match: {pod: \"*\"}\ndo: " + how, hold: minHold, likelihood: slows}
	}
	starts := !slices.ContainsFunc(runs, func(o observation) bool { return !o.podStarts })
	ends := !slices.ContainsFunc(runs, func(o observation) bool { return !o.podEnds })
	if starts || ends {
		p.add(true, "fast", point{what: "fast pods", before: []string{"kubelet: instant"}, likelihood: misleads})
		p.add(true, "slow", point{what: "slow pods", before: []string{fmt.Sprintf("kubelet: {pace: timed, every: %v}", slowStage)}, likelihood: slows})
	}
	if starts {
		p.add(true, "pending", stuck("pending"))
		p.add(true, "unready", stuck("unready"))
	}
	if ends {
		p.add(true, "stuck-terminating", stuck("stuck-terminating"))
	}
}

func (p *planner) atSteps() {
	phase := p.script.phases[p.phase]
	_, settles := p.script.closingSettle(phase)
	p.site = "the step itself"
	p.add(settles, "restart", point{what: "restart when idle", restartAfter: p.phase + 1, likelihood: interrupts})
	p.add(p.script.onlyUser(phase), "controller down", point{
		what: "the controller down", before: []string{"controller: stop"}, after: []string{settle, "controller: start"}, likelihood: interrupts,
	})
	if slices.ContainsFunc(phase.acts, func(s step) bool { return canGoForeground(p.script.steps[s.base].Delete) }) {
		p.add(true, "foreground", point{what: "foreground deletion", foreground: true, likelihood: misleads})
	}
}
