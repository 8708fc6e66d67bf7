// Package points finds where a fault could strike in a story, from runs of it.
package points

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/search/story"
	"github.com/unsettle-k8s/unsettle/internal/state"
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
	// faultName is what a found file calls its fault.
	faultName = "unsettling"
)

// A Point is one way to disturb one move.
type Point struct {
	coverage.Cell
	// Likelihood orders the search; lower comes first.
	Likelihood int
	// FailsCall is set if a call of the controller's fails, or seems to.
	FailsCall bool
	// Sort is the same for points that differ only in their objects.
	Sort string
	// Next names the move that it hurries, if any.
	Next string
	// moves has its faults, by the index of the story's move that each goes before.
	moves map[int]story.Move
}

// In returns a story with the faults of some points.
func In(s story.Story, points ...Point) story.Story {
	original := s.Moves
	s.Moves = nil
	for i := range len(original) + 1 {
		for _, p := range points {
			if m, ok := p.moves[i]; ok {
				m.Name, m.Role = p.Point, story.Fault
				s.Moves = append(s.Moves, m)
			}
		}
		s.Moves = append(s.Moves, original[i:min(i+1, len(original))]...)
	}
	return s
}

// Compatible reports whether each of two points can still strike with the other in the story.
func Compatible(a, b Point) bool {
	for i, mine := range a.moves {
		theirs, meet := b.moves[i]
		if meet && (mine.AtOnce || theirs.AtOnce || matchIn(mine) != "" && matchIn(mine) == matchIn(theirs)) {
			return false
		}
	}
	return true
}

func matchIn(m story.Move) string {
	if len(m.Steps) == 0 || m.Steps[0].Inject == nil {
		return ""
	}
	return m.Steps[0].Inject.Match.String()
}

// A Plan has the points of a story.
type Plan struct {
	Points []Point
	// Pruned counts those that are impossible, or no different from another.
	Pruned int
	// Longest is the most time that the controller took over a move.
	Longest time.Duration
}

// A planner lists the points of one move.
type planner struct {
	Plan
	story story.Story
	// steps has those of each move.
	steps [][]scenario.Step
	move  int
	// hold outlasts the move, so that all of it happens under the fault.
	hold time.Duration
	// site is where the points that are added next strike.
	site string
}

// Find takes the calls that every one of some fault-free runs makes.
func Find(s story.Story, runs []*history.History, noise state.Noise) Plan {
	p := planner{story: s, steps: make([][]scenario.Step, len(s.Moves)+1)}
	steps, places := s.Layout()
	for i, step := range steps {
		p.steps[places[i].Move] = append(p.steps[places[i].Move], step)
	}
	var seen [][]observation
	for _, h := range runs {
		seen = append(seen, observe(s, h, noise))
	}
	for p.move = range s.Moves {
		var during []observation
		for _, moves := range seen {
			during = append(during, moves[p.move])
		}
		if len(p.steps[p.move]) > 0 {
			p.atMove(during)
		}
	}
	return p.Plan
}

func (p *planner) atMove(runs []observation) {
	var calls [][]call
	var busy time.Duration
	for _, o := range runs {
		calls, busy = append(calls, o.calls), max(busy, o.busy)
	}
	found, unsteady := targets(calls)
	p.hold = min(maxHold, minHold+busy.Round(minHold/2))
	p.Pruned += unsteady
	p.Longest = max(p.Longest, busy)
	changed := common(runs, func(o observation) []string { return o.changed })
	for _, t := range found {
		if p.site = t.what; t.call.Webhook != "" {
			p.atWebhook(t)
		} else {
			p.atCall(t, changed)
		}
	}
	p.atWatches(changed, common(runs, func(o observation) []string { return o.staleOK }))
	p.atPods(runs)
	p.atSteps(runs)
}

// add takes a point if it is worth trying, and otherwise counts it as pruned. Its moves go before this move and the next ones.
func (p *planner) add(worth bool, likelihood int, fault, what string, moves ...*story.Move) {
	if !worth {
		p.Pruned++
		return
	}
	after := p.story.Moves[p.move].Name
	point := Point{Cell: coverage.Cell{Point: what + ", after " + after, Phase: after, Site: p.site, Fault: fault}, Likelihood: likelihood, Sort: fault, moves: map[int]story.Move{}}
	for i, m := range moves {
		if m != nil {
			point.moves[p.move+i] = *m
		}
		if m != nil && m.AtOnce {
			point.Next = p.story.Moves[p.move+i].Name
		}
	}
	if first := moves[0]; first != nil && matchIn(*first) != "" {
		f := first.Steps[0].Inject
		point.Sort += string(f.Match.Target()) + f.Match.Op
		point.FailsCall = (f.Match.Target() == scenario.OnRequest || f.Match.Target() == scenario.OnFake) && f.Do != scenario.Delay && f.Do != scenario.Hold
	}
	p.Points = append(p.Points, point)
}

// injecting arms a fault before the move, whose waits begin when the fault's `for` has run out.
func injecting(f scenario.Fault) *story.Move {
	f.Name = faultName
	m := &story.Move{Steps: []scenario.Step{{Inject: &f}}}
	if f.For > 0 {
		m.Meanwhile = []scenario.Step{{Await: &scenario.Await{Fault: faultName, Ended: true}}}
	}
	return m
}

func (p *planner) atCall(t target, watched []string) {
	fault := func(do, then scenario.Action) *story.Move {
		f := scenario.Fault{Match: t.match, Skip: t.skip, Do: do, Then: then}
		// A service may promise that its own errors change nothing. A gateway's timeout promises nothing.
		if (do == scenario.LoseReply || then == scenario.LoseReply) && t.call.Protocol != history.TCP {
			f.Code = http.StatusGatewayTimeout
		} else if do == scenario.Delay {
			f.By = scenario.Duration(slowWrite)
		}
		return injecting(f)
	}
	fail := func(worth bool, do scenario.Action, likelihood int) {
		p.add(worth, likelihood, string(do), string(do)+" "+t.what, fault(do, ""))
	}
	// Where a call changes nothing, failing it afterwards is the same as failing it before.
	changes, outside := t.call.MayChange(), t.call.Fake != ""
	fail(changes, scenario.LoseReply, misleads)
	fail(changes, scenario.CrashAfter, misleads)
	fail(true, scenario.CrashBefore, interrupts)
	fail(true, scenario.Reject, fails)
	p.add(changes, slows, "slow", "slow "+t.what, fault(scenario.Delay, ""))
	if !outside {
		fail(t.call.CarriesVersion(), scenario.Conflict, fails)
		held := watchFault(t.call.Resource, scenario.Hold, p.hold)
		held.After = &t.match
		p.add(changes && t.skip == 0 && slices.Contains(watched, t.call.Resource), interrupts, "hold watch", "hold watch "+t.call.Resource+" from "+t.what, injecting(held))
	}

	if !p.onlyUser(p.move) || !p.onlyUser(p.move+1) {
		return
	}
	hurry := func(then scenario.Action) []*story.Move {
		hold := fault(scenario.Hold, then)
		hold.Meanwhile = []scenario.Step{{Await: &scenario.Await{Fault: faultName}}}
		return []*story.Move{hold, {AtOnce: true, Meanwhile: []scenario.Step{{Heal: faultName}}}}
	}
	early := "the next step during " + t.what
	p.add(changes, interrupts, "next step early", early, hurry("")...)
	if outside {
		p.add(changes, misleads, "early, then fail", early+", which then fails", hurry(scenario.LoseReply)...)
	}
}

// atWebhook fails no call whose failure the API server is told to ignore, as the
// object would rightly lack what the webhook adds.
func (p *planner) atWebhook(t target) {
	for _, do := range []scenario.Action{scenario.Reject, scenario.LoseReply} {
		p.add(!t.call.FailsOpen, fails, string(do), string(do)+" "+t.what, injecting(scenario.Fault{Match: t.match, Skip: t.skip, Do: do}))
	}
	by := scenario.Duration(slowWrite / 2) // the shortest timeout of a webhook is a second
	p.add(true, slows, "slow", "slow "+t.what, injecting(scenario.Fault{Match: t.match, Skip: t.skip, Do: scenario.Delay, By: by}))
}

func watchFault(resource string, do scenario.Action, lasts time.Duration) scenario.Fault {
	return scenario.Fault{Match: scenario.Match{Verb: scenario.Watch, Resource: resource}, Do: do, For: scenario.Duration(lasts)}
}

func (p *planner) atWatches(changed, staleOK []string) {
	for _, resource := range changed {
		p.site = "watch " + resource
		p.add(true, misleads, "hold watch", "hold "+p.site, injecting(watchFault(resource, scenario.Hold, p.hold)))
		p.add(true, fails, "expire", "expire "+p.site, injecting(watchFault(resource, scenario.Expire, p.hold)))
		// Going back past two moves can undo a delete and a create of the same name.
		for later := range min(2, len(p.story.Moves)-p.move) {
			moves := make([]*story.Move, later+2)
			stale := injecting(watchFault(resource, scenario.StaleList, minHold))
			moves[0], moves[later+1] = &story.Move{Steps: stale.Steps}, restarting(stale.Meanwhile...)
			p.add(p.settles(p.move+later) && slices.Contains(staleOK, resource), fails, "stale list"+strings.Repeat(", later", later),
				"restart"+strings.Repeat(" a step later", later)+" onto a stale list of "+resource, moves...)
		}
	}
}

func restarting(then ...scenario.Step) *story.Move {
	return &story.Move{Steps: append([]scenario.Step{story.Control(scenario.Restart)}, then...), Waits: []scenario.Step{story.Settle}}
}

func (p *planner) atPods(runs []observation) {
	p.site = "pods"
	stuck := func(how string) {
		f := scenario.Fault{Match: scenario.Match{Pod: scenario.PodsNamed("*")}, Do: scenario.Action(how), For: scenario.Duration(minHold)}
		p.add(true, slows, how, "a pod that stays "+how, injecting(f))
	}
	paced := func(k scenario.Kubelet) *story.Move { return &story.Move{Steps: []scenario.Step{{Kubelet: &k}}} }
	starts := !slices.ContainsFunc(runs, func(o observation) bool { return !o.podStarts })
	ends := !slices.ContainsFunc(runs, func(o observation) bool { return !o.podEnds })
	if starts || ends {
		p.add(true, misleads, "fast", "fast pods", paced(scenario.Kubelet{Pace: scenario.Instant}))
		p.add(true, slows, "slow", "slow pods", paced(scenario.Kubelet{Pace: scenario.Timed, Every: scenario.Duration(slowStage)}))
	}
	if starts {
		stuck("pending")
		stuck("unready")
	}
	if ends {
		stuck("stuck-terminating")
	}
}

func (p *planner) atSteps(runs []observation) {
	p.site = "the step itself"
	p.add(p.settles(p.move), interrupts, "restart", "restart when idle", nil, restarting())
	down := story.Move{Steps: []scenario.Step{story.Control(scenario.Stop)}, Meanwhile: []scenario.Step{story.Settle, story.Control(scenario.Start)}}
	needsWebhook := slices.ContainsFunc(runs, func(o observation) bool { return o.needsWebhook })
	p.add(p.onlyUser(p.move) && !needsWebhook, interrupts, "controller down", "the controller down", &down)
	if slices.ContainsFunc(p.steps[p.move], func(s scenario.Step) bool { return s.Delete != nil && s.Delete.Propagation == "" }) {
		p.add(true, misleads, "foreground", "foreground deletion", &story.Move{Foreground: true})
	}
}

// onlyUser reports whether a move is nothing but the user's writes, and then waits for their results.
func (p *planner) onlyUser(move int) bool {
	if move >= len(p.story.Moves) {
		return false
	}
	waits := p.story.Moves[move].Waits
	acts := p.steps[move][:max(0, len(p.steps[move])-len(waits))]
	return len(acts) > 0 && !slices.ContainsFunc(acts, func(s scenario.Step) bool { return !s.Writes() || s.Refused != nil }) &&
		!slices.ContainsFunc(waits, func(s scenario.Step) bool { return s.Await != nil })
}

// settles reports whether a move ends with a `settle`.
func (p *planner) settles(move int) bool {
	waits := p.story.Moves[move].Waits
	return len(waits) > 0 && waits[len(waits)-1].Settle != nil
}
