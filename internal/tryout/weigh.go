package tryout

import (
	"cmp"
	"slices"

	"github.com/unsettle-k8s/unsettle/internal/advice"
	"github.com/unsettle-k8s/unsettle/internal/cover"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/redact"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/scaffold"
)

// mostKindsToDo bounds those whose obstacles are listed. The kinds that have most samples come first.
const mostKindsToDo = 3

// weigh says how far a plan got. If it may choose, it also prefers for each kind the healthy samples that reach the most.
func (c *Choice) weigh(dir string, outcomes []outcome, mayChoose bool) {
	c.Reconciles = slices.ContainsFunc(outcomes, func(o outcome) bool { return o.written.Len() > 0 || o.isBug() })
	if c.Reconciles {
		c.Controllers = lists.Map(c.Controllers, func(known scaffold.Controller) scaffold.Controller {
			known.Guessed = false
			return known
		})
	}
	taken := reachingMost(lists.Keep(outcomes, func(o outcome) bool { return o.obstacle == "" }))
	if len(taken) == 0 {
		o := furthest(outcomes)
		c.Obstacle, c.lacking = o.inTheWay(), o.lacking
		return
	}
	for _, o := range taken {
		c.Healthy = lists.Add(c.Healthy, scenario.Display(o.Path))
	}
	c.ToDo = slices.Concat(c.ToDo, leftToDo(taken, outcomes))
	if !mayChoose {
		return
	}
	// A kind with no healthy sample keeps its plainest, so that a hunt says what that lacks.
	for _, o := range outcomes {
		if o.isBug() || len(ofKind(taken, o.GetKind())) == 0 {
			taken = append(taken, o)
		}
	}
	chosen := lists.Map(taken, func(o outcome) scaffold.Subject { return o.Subject })
	c.Prefer(dir, append(chosen, ofUntriedKinds(c.Subjects, outcomes)...))
}

func ofKind(outcomes []outcome, kind string) []outcome {
	return lists.Keep(outcomes, func(o outcome) bool { return o.GetKind() == kind })
}

func furthest(outcomes []outcome) outcome {
	return slices.MaxFunc(outcomes, func(a, b outcome) int { return a.written.Len() - b.written.Len() })
}

func (o outcome) inTheWay() string {
	if !o.began() {
		return o.obstacle
	}
	return scenario.Display(o.Path) + ": " + o.obstacle
}

// leftToDo tells of the calls that a healthy sample made in vain, and of the first kinds that have no healthy one.
func leftToDo(healthy, outcomes []outcome) (lines []string) {
	if i := slices.IndexFunc(healthy, outcome.isHalfAlive); i >= 0 {
		r := healthy[i].run
		lines = lists.Map(advice.Unanswered(r.History), redact.In(r.Source.Sample, r.History).Text)
	}
	unwell := lists.Drop(lists.Distinct(lists.Map(outcomes, outcome.GetKind)), func(kind string) bool { return len(ofKind(healthy, kind)) > 0 })
	for _, kind := range unwell[:min(len(unwell), mostKindsToDo)] {
		lines = lists.Add(lines, furthest(ofKind(outcomes, kind)).inTheWay())
	}
	return lines
}

// ofUntriedKinds keeps the kinds for which there was no time in the config, or no later hunt would see them.
func ofUntriedKinds(plainest []scaffold.Subject, outcomes []outcome) []scaffold.Subject {
	return lists.Drop(plainest, func(s scaffold.Subject) bool { return len(ofKind(outcomes, s.GetKind())) > 0 })
}

// reachingMost takes the best of each kind, and the next few if they reach code that those before them did not.
func reachingMost(healthy []outcome) (taken []outcome) {
	slices.SortStableFunc(healthy, func(a, b outcome) int { return cmp.Compare(b.reach(), a.reach()) })
	for _, o := range healthy {
		var reached cover.Blocks
		alike := ofKind(taken, o.GetKind())
		for _, other := range alike {
			reached = reached.With(other.run.Reached)
		}
		isNamesake := slices.ContainsFunc(alike, func(other outcome) bool { return other.GetName() == o.GetName() })
		if len(alike) == 0 || len(alike) < scaffold.PerKind && !isNamesake && o.run.Reached.Exceeds(reached) {
			taken = append(taken, o)
		}
	}
	return taken
}
