package oracle

import (
	"fmt"
	"slices"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/state"
	"github.com/unsettle-k8s/unsettle/internal/untyped"
)

const (
	// longestQueue is how much longer than the first object a second may wait to be noticed.
	longestQueue = time.Minute
	// Requests at rest are out of proportion if there are so many, and each object costs mostGrowth times what one alone does.
	fewestRequests, mostGrowth = 100, 3
)

// firstAndLast returns the writes that create the first and the last object of the kind that the user created last. They may be one.
func (t *trace) firstAndLast() (first, last *userWrite) {
	last = t.lastWrite(func(w userWrite) bool { return w.input && w.creates() })
	if last == nil {
		return nil, nil
	}
	return &t.writes[slices.IndexFunc(t.writes, func(w userWrite) bool { return w.input && w.creates() && w.after.GetKind() == last.after.GetKind() })], last
}

// allAreServed finds a controller that does nothing for one object while it waits for another.
func allAreServed(t *trace) ruling {
	first, second := t.firstAndLast()
	if first == nil || first.step == second.step || !slices.ContainsFunc(t.steps[:second.step], failsPods) {
		return notJudged("no step creates a second object of a kind while the pods of the first are failing")
	}
	usual, noticed := t.wait(*first)
	if !noticed {
		return notJudged("the controller did nothing for the first object")
	}
	waited, noticed := t.wait(*second)
	if noticed && waited <= usual+longestQueue {
		return holds
	}
	label := t.end.Label(second.after)
	d := Departure{Violation: Violation{
		Message: fmt.Sprintf("the controller does nothing for %s while the pods of %s do not start", label, t.end.Label(first.after)), Cause: second.after.GetKind(),
		Differences: []state.Difference{{Key: label + " is noticed", Have: Words("never"), Want: Words("within " + history.Span(longestQueue))}},
		Outcome:     outcomef("One %s whose pods do not start holds up the others", second.after.GetKind()),
	}}
	if noticed {
		d.Message += ", for " + history.Span(waited)
		d.At, d.Differences[0].Have = t.h.End, Words("after "+history.Span(waited))
	}
	return t.broken(d).unless(func() string {
		calm := t.undisturbed(func(i int) bool { return failsPods(t.s.Steps[i]) })
		if calm == nil {
			return ""
		}
		again := newTrace(calm.History, t.s, t.Evidence)
		_, same := again.firstAndLast()
		if same == nil {
			return ""
		}
		waited, noticed := again.wait(*same)
		return when(!noticed || waited > usual+longestQueue, "it is no quicker when the pods do start")
	})
}

// wait is the time from an object's creation until the controller wrote to it, said something of it, or made anything.
func (t *trace) wait(created userWrite) (time.Duration, bool) {
	var since *time.Duration
	for e, world := range t.h.Replay() {
		switch r := e.Revision; {
		case r == nil:
		case since == nil && r.Object.GetUID() == created.after.GetUID():
			since = &e.At
		case since == nil || r.Author != history.Controller:
		case r.Object.GetUID() == created.after.GetUID(), untyped.Text(r.Object.Object, "involvedObject", "uid") == string(created.after.GetUID()),
			!r.Chatter() && world.Previous(r.Object) == nil:
			return e.At - *since, true
		}
	}
	return 0, false
}

// restScales finds a controller whose requests at rest grow much faster than the number of its objects.
func restScales(t *trace) ruling {
	_, last := t.firstAndLast()
	few, many := -1, -1
	for i, step := range t.steps {
		switch {
		case last == nil || step.Advance == 0 || !t.restsBefore(i):
		case i < last.step:
			few = i
		default:
			many = i
		}
	}
	if few < 0 || many < 0 {
		return notJudged("there must be an `advance` after a `settle` both before and after the step that creates more objects")
	}
	kind := last.after.GetKind()
	before, after := len(t.before(few).Subjects.OfKind(kind)), len(t.end.Subjects.OfKind(kind))
	if before == 0 || after < before*(mostGrowth+1) || t.end.Trouble() != "" {
		return notJudged(fmt.Sprintf("it takes %d times as many objects of a kind as at first, all of them healthy", mostGrowth+1))
	}
	perObject := func(step, objects int) float64 {
		return float64(max(1, t.requestsIn(step))) / float64(objects) / time.Duration(t.steps[step].Advance).Minutes()
	}
	if t.requestsIn(many) < fewestRequests || perObject(many, after) <= mostGrowth*perObject(few, before) {
		return holds
	}
	return t.broken(Departure{Violation: Violation{
		Message: fmt.Sprintf("at rest, the controller sends %.1f requests a minute for each of %d %ss, and only %.1f for each of %d", perObject(many, after), after, kind, perObject(few, before), before),
		Cause:   kind, At: t.h.End, Outcome: outcomef("Idle API requests grow faster than the number of %s objects", kind),
		Differences: []state.Difference{{Key: kind + " requests at rest", Have: int64(t.requestsIn(many)), Want: Words("in proportion to the objects")}},
	}})
}

func (t *trace) requestsIn(step int) int {
	return lists.Count(t.h.Entries[t.h.Start(step):t.h.Start(step+1)], func(e history.Entry) bool {
		r := e.Request
		return r != nil && r.Actor == history.Controller && r.Verb != "watch" && !r.Chatter()
	})
}
