package search

import (
	"fmt"
	"slices"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/search/points"
	"github.com/unsettle-k8s/unsettle/internal/search/story"
	"github.com/unsettle-k8s/unsettle/internal/state"
)

// referenceRuns is how many fault-free runs show what varies by itself.
const referenceRuns = 3

// References are what fault-free runs of a story show.
type References struct {
	// Runs are those runs. The rest is set only if they all passed.
	Runs []*finished.Run
	// Trial has their Baselines, and Plan the points at which a fault could strike in its story.
	Trial Trial
	points.Plan
	Notes []string
}

// Learn runs a story as it is, to find its fault points and what varies by itself.
func (s *Search) Learn(t Trial) References {
	l := References{Runs: repeat(referenceRuns, func() *finished.Run { return s.run(t, reference) }), Trial: t}
	if len(having(l.Runs, oracle.Pass)) < referenceRuns || oracle.Declined(l.Runs[0].History) != "" {
		return l
	}
	var histories []*history.History
	for _, r := range l.Runs {
		histories = append(histories, r.History)
	}
	l.learnStates(histories, l.Runs[0].Scenario)
	l.Plan = points.Find(t.Story, histories, t.Noise.Learn(histories...))
	l.dropPassingAssertions()
	return l
}

// With returns the trial with faults at some points.
func (l References) With(at ...points.Point) Trial {
	return l.Trial.With(points.In(l.Trial.Story, at...))
}

func (l *References) learnStates(histories []*history.History, s *scenario.Scenario) {
	if slices.ContainsFunc(s.Steps, func(step scenario.Step) bool { return step.Inject != nil && step.Inject.Permanent }) {
		l.Notes = append(l.Notes, "states were not compared, as a permanent fault keeps changing them")
		return
	}
	l.Trial.Baselines = map[string]*state.Expected{}
	_, places := l.Trial.Story.Layout()
	for i, place := range places {
		moment := l.Trial.Story.Moment(place)
		if moment == "" {
			continue
		}
		var settled []*history.History
		for _, h := range histories {
			settled = append(settled, h.Until(h.Start(i+1)))
		}
		// A hunt's story ends well, so trouble on the way is a wait for a retry, which a fault may cut short.
		if len(l.Trial.Story.Names(story.Disturbance)) > 0 && state.Take(settled[0]).Trouble() != "" {
			continue
		}
		l.Trial.Baselines[moment] = state.Expect(settled, l.Trial.Noise, slices.Concat(s.Ignore, s.Mask))
	}
}

// dropPassingAssertions leaves out the assertions that hold only on the way to the end
// of their move. A controller may rightly skip such a state when it is disturbed.
func (l *References) dropPassingAssertions() {
	_, places := l.Trial.Story.Layout()
	moves := slices.Clone(l.Trial.Story.Moves)
	for i, place := range slices.Backward(places) {
		end := i + len(l.Trial.Story.Moves[place.Move].Waits) - place.Wait + 1
		passes := func(r *finished.Run) bool {
			holds, _ := oracle.Holds(r.Scenario.Steps[i].Assert, r.History.Until(r.History.Start(end)).Final()) // the run passed, so it can be evaluated
			return !holds
		}
		if step := &l.Runs[0].Source.Sample.Steps[i]; place.Wait > 0 && step.Assert != nil && slices.ContainsFunc(l.Runs, passes) {
			l.Notes = append(l.Notes, fmt.Sprintf("left out %q: it holds only for a while, and a fault may rightly skip that", step))
			moves[place.Move].Waits = slices.Delete(slices.Clone(moves[place.Move].Waits), place.Wait-1, place.Wait)
		}
	}
	l.Trial.Story.Moves = moves
}
