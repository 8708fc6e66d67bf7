package oracle

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/state"
)

// maxDifferences bounds the evidence that a violation carries.
const maxDifferences = 20

// A deviation is how a run came to its last inputs, other than by creating them.
type deviation struct {
	*trace
	// step is the one that made it, and write what that wrote. A fault writes nothing.
	step  int
	write *userWrite
	// from is the state that the step found, and fresh that of a run with no deviation.
	from, fresh *state.State
}

// sameInputsSameState finds how a run ends otherwise than one that only creates its last inputs.
func sameInputsSameState(t *trace) ruling {
	d, none := t.deviation()
	if none != "" {
		return notJudged(none)
	}
	r := d.compare(1)
	if r.isCertain() && t.Make != nil {
		r = d.compare(2) // what differs between two fresh runs is made up
	}
	if r.departure == nil {
		return r
	}
	first := r.departure.Differences[0]
	for _, difference := range r.departure.Differences {
		r.departure.Also = append(r.departure.Also, string(t.check)+": "+causeOf(difference, t.end))
	}
	if slices.Contains([]string{onlyReferredTo, mayBeOptional}, r.departure.Excuse) && d.needsAProd(first) {
		r.departure.Excuse = ""
		r.departure.Message += ", until the object is touched or the controller restarts: a watch is missing"
	}
	return r.unless(func() string { return d.saidSo(first) }, d.askedFor, d.stuckRollout,
		func() string { return t.finished(d.fresh) },
		func() string { return d.didWhatItCould(r.departure) },
		func() string { return d.notTheFaults(first) })
}

// deviation finds the step that a check is about, or says that there is none.
func (t *trace) deviation() (d *deviation, none string) {
	d = &deviation{trace: t, step: -1}
	switch t.check {
	case scenario.FollowsSpec:
		d.write, none = t.lastWrite(userWrite.changesInput), "no step changes an object of the user's"
	case scenario.StartsAfresh:
		d.write, none = t.lastWrite(t.createsAgain), "no step creates an object again after it has gone"
	case scenario.RestoresChildren:
		d.write, none = t.lastWrite(func(w userWrite) bool { return !w.input }), "no step deletes or edits a child"
		d.step = slices.IndexFunc(t.steps, failsPods)
	default:
		none = "nothing comes late: no step makes or changes an object after the first, and none injects a fault"
		if d.step = slices.IndexFunc(t.steps, func(s scenario.Step) bool { return s.Inject != nil }); d.step < 0 {
			d.write = t.lastWrite(func(w userWrite) bool { return w.input && !w.deletes && w.step > t.writes[0].step })
		}
	}
	if d.write != nil {
		d.step = d.write.step
	}
	if d.step < 0 {
		return nil, none
	}
	d.from = t.before(d.step)
	if earlier := t.Runs["earlier"]; earlier != nil && !t.restsBefore(d.step) {
		d.from = t.take(earlier)
	}
	return d, ""
}

func (t *trace) createsAgain(w userWrite) bool {
	return w.creates() && slices.ContainsFunc(t.writes, func(earlier userWrite) bool {
		return earlier.deletes && earlier.step < w.step && history.IDOf(earlier.after) == history.IDOf(w.after)
	})
}

// compare judges the end by a number of fresh runs.
func (d *deviation) compare(runs int) ruling {
	expected, unfit := d.trace.fresh(runs)
	if unfit != "" {
		return notJudged(unfit)
	}
	d.fresh = expected.States[0]
	if len(d.fresh.Children) == 0 && len(d.from.Children) > 0 {
		return notJudged("a fresh run of the same objects has no children, as when it is paused")
	}
	if !d.fresh.HasWork() && !d.fresh.Inputs.Any(d.fresh.Touched) {
		return notJudged("the controller makes nothing in a fresh run that could be compared")
	}
	if fault := d.faultInTheWay(); fault != "" {
		return notJudged("the fault " + fault + " keeps a pod that is needed from being ready, which the controller may rightly wait for")
	}
	var ofChildren, ofStatus []state.Difference
	for _, difference := range expected.Compare(state.Take(d.h, expected.Noise.Names...)) {
		object := d.end.Find(difference.Object())
		switch {
		case object != nil && d.end.Maker(object) == history.User && strings.HasPrefix(difference.Path(), "spec"):
			if !difference.IsSpelling() {
				return notJudged("the user's objects differ from those of a fresh run, as admission or the controller gave them other values: " + difference.String())
			}
		case d.dependsOnHistory(difference):
		case object == nil || d.end.Maker(object) != history.User && !difference.InStatus():
			ofChildren = append(ofChildren, difference)
		case !strings.HasPrefix(difference.Path(), "metadata"):
			ofStatus = append(ofStatus, difference)
		}
	}
	// A status may only reflect the children.
	blamed := ofChildren
	if len(ofChildren) == 0 {
		ofStatus = d.conditionsFirst(slices.DeleteFunc(ofStatus, d.keepsARecord))
		blamed = ofStatus
	}
	all := slices.Concat(ofChildren, ofStatus)
	var departures []Departure
	for i, difference := range blamed[:min(len(blamed), maxDifferences)] {
		departures = append(departures, Departure{Excuse: d.keptOnPurpose(difference, expected), Violation: Violation{
			Message: d.describe(difference), Cause: causeOf(difference, d.end), Differences: slices.Concat(all[i:], all[:i])[:min(len(all), maxDifferences)],
			Outcome: d.outcome(difference),
		}})
	}
	return d.broken(departures...)
}

// conditionsFirst puts what tells of trouble ahead of what a failing pod may rightly have changed, such as the name of a primary.
func (d *deviation) conditionsFirst(ofStatus []state.Difference) []state.Difference {
	if d.write != nil || !failsPods(d.steps[d.step]) {
		return ofStatus
	}
	isCondition := func(difference state.Difference) bool {
		return strings.HasPrefix(difference.Path(), "status.conditions")
	}
	return slices.Concat(lists.Keep(ofStatus, isCondition), lists.Drop(ofStatus, isCondition))
}

// leavesAMark reports whether a change to the inputs has given a field a new value, if not that of a fresh run.
func (d *deviation) leavesAMark(difference state.Difference) bool {
	changesInputs := d.check == scenario.FollowsSpec || d.check == scenario.OrderFree && d.write != nil
	return changesInputs && difference.Have != nil && difference.Have != d.from.Facts()[difference.Key]
}

// dependsOnHistory recognises what a sound controller may leave otherwise than in a fresh run.
func (d *deviation) dependsOnHistory(difference state.Difference) bool {
	key, have := difference.Key, difference.Have
	condition, isReason := strings.CutSuffix(key, "].reason")
	switch {
	case difference.IsCount(), state.IsKept(difference.Kind()), cmp.Or(have, difference.Want) == state.SomeTime, difference.Want == state.AnyValue:
		return true
	case isReason:
		return d.end.Facts()[condition+"].status"] == d.fresh.Facts()[condition+"].status"]
	case difference.Path() == "":
		return d.isRenumbered(key)
	case d.leavesAMark(difference) && (difference.InStatus() || strings.Contains(key, "metadata.")):
		return true
	case strings.HasSuffix(key, ".nodePort") && have != nil && difference.Want != nil: // the server allots one that nobody asks for
		return !d.end.Inputs.Any(func(input state.Object) bool { return state.Mentions(state.TextOf(input), fmt.Sprint(difference.Want)) })
	case strings.HasSuffix(key, ".imagePullPolicy"): // the server chose it for the first image
		return d.write == nil || !strings.Contains(strings.ToLower(fmt.Sprint(d.write.changes())), "pullpolicy")
	}
	// An autoscaler's count is an input.
	scaled := len(d.end.Children.OfKind("HorizontalPodAutoscaler"))+len(d.end.Children.OfKind("ScaledObject")) > 0
	_, isCount := cmp.Or(have, difference.Want).(int64)
	return scaled && (difference.Path() == "spec.replicas" || difference.InStatus() && isCount)
}

// keepsARecord reports whether a difference in a status only tells what has happened.
func (d *deviation) keepsARecord(difference state.Difference) bool {
	switch d.check {
	case scenario.StartsAfresh:
		return false
	case scenario.FollowsSpec:
		return !d.passedThrough(difference) && d.isDiary(difference, d.step)
	}
	return d.end.Trouble() == ""
}

func (d *deviation) outcome(difference state.Difference) Outcome {
	isOld := difference.Have != nil && difference.Have == d.from.Facts()[difference.Key]
	switch {
	case difference.InFake():
	case difference.Path() != "" && isOld:
		return fieldOutcome("%s keeps the old %s", difference)
	case difference.Path() == "" && difference.Have == nil && d.check == scenario.RestoresChildren:
		return outcomef("%s does not come back", difference.Kind())
	}
	return stateOutcome(difference)
}

func (d *deviation) describe(difference state.Difference) string {
	switch {
	case d.check == scenario.RestoresChildren && difference.Path() == "" && difference.Have == nil:
		return difference.Key + " does not come back"
	case d.write == nil || d.check == scenario.RestoresChildren:
		return difference.Against("a run that was not disturbed")
	case d.check == scenario.OrderFree:
		return difference.Against("a run that had " + d.end.Label(d.write.after) + " from the start")
	}
	return difference.Against("a new " + d.write.after.GetKind() + " with the same spec")
}
