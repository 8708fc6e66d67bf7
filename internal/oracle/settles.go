package oracle

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

const (
	// LoopChanges to one object, over at least half of the deadline, are a loop.
	LoopChanges = 4
	// ShortestLoop is the least time that a controller gets before a loop cuts a wait short.
	ShortestLoop = 10 * time.Second
	// usualRate is the requests a second to which controller-runtime long held a client.
	usualRate = 20
	// A change this soon after one to a permanently broken pod only mirrors it.
	mirrorWithin = time.Second
)

// EndlessChanges to one object are a loop however fast they come: at the usual rate they would outlast the deadline.
func EndlessChanges(deadline time.Duration) int {
	return usualRate * int(max(deadline, ShortestLoop)/time.Second)
}

// LoopID is the same for an object and for those that are made to replace it.
func LoopID(object *unstructured.Unstructured) history.ObjectID {
	id := history.IDOf(object)
	id.Name = cmp.Or(object.GetGenerateName(), id.Name)
	return id
}

// settles explains a run that was still restless at its deadline, if the controller is why.
func settles(j *judge) *Violation {
	h := j.h
	if h.Ending != history.Restless {
		return nil
	}
	type loop struct {
		changes           int
		first, last       time.Duration
		kind, label, what string
	}
	loops, order := map[history.ObjectID]*loop{}, []*loop{}
	since, mirror := lastDisturbance(h), mirrorOf(permanentStrikes(h))
	for e, state := range h.Replay() {
		r := e.Revision
		if mirror(e) || r == nil || r.Author != history.Controller || r.Chatter() || e.At < since {
			continue
		}
		what := "created and deleted"
		if previous := state.Previous(r.Object); previous != nil && !r.Deleted {
			changes := history.Changes(previous, r.Object, j.s.Ignore)
			if len(changes) == 0 {
				continue
			}
			what = history.Summarize(changes)
		}
		id := LoopID(r.Object)
		if loops[id] == nil {
			loops[id] = &loop{first: e.At, kind: id.Kind, label: strings.Replace(state.Label(r.Object), "/"+r.Object.GetName(), "/"+id.Name, 1)}
			order = append(order, loops[id])
		}
		l := loops[id]
		l.changes, l.last, l.what = l.changes+1, e.At, what
	}
	deadline := time.Duration(j.s.Deadline)
	for _, l := range order {
		lasted := l.changes >= LoopChanges && l.last-l.first >= min(h.End-since, deadline)/2
		// The wait that saw the loop may have taken a few of another's changes for the controller's.
		endless := l.changes >= EndlessChanges(deadline)/2 && h.End-l.last < deadline/2
		if lasted || endless {
			message := fmt.Sprintf("the controller changed %s %d times and had not stopped; last: %s", l.label, l.changes, l.what)
			return &Violation{Message: message, Cause: gist(l.label), Outcome: outcomef("Controller rewrites the %s endlessly", l.kind)}
		}
	}
	return nil
}

// mirrorOf returns a function that, fed every entry in order, says whether the
// entry comes right after a permanent fault showed itself.
func mirrorOf(permanent []history.Entry) func(history.Entry) bool {
	pods, faults := map[types.UID]bool{}, map[string]bool{}
	for _, e := range permanent {
		pods[types.UID(e.Fault.Pod)], faults[e.Fault.Name] = true, true
	}
	shown := -mirrorWithin
	return func(e history.Entry) bool {
		if e.Fault != nil && faults[e.Fault.Name] || e.Revision != nil && e.Revision.Author != history.Controller && pods[e.Revision.Object.GetUID()] {
			shown = e.At
		}
		return e.At-shown < mirrorWithin
	}
}

// restless doubts a run that never came to rest, unless a permanent fault may have kept it going.
func (j *judge) restless() {
	since := lastDisturbance(j.h)
	if j.h.Ending == history.Restless && !slices.Contains(j.s.Disable, scenario.Settles) &&
		!slices.ContainsFunc(permanentStrikes(j.h), func(e history.Entry) bool { return e.Fault.Pod != "" || e.At >= since }) {
		j.doubtf("things were still happening at the deadline")
	}
}

// permanentStrikes lists the strikes of the faults that are still on at the end. It leaves
// out delays, which make nothing fail, and so explain nothing that the controller gets wrong.
func permanentStrikes(h *history.History) (strikes []history.Entry) {
	for _, e := range h.Entries {
		if f := e.Fault; f != nil && f.Permanent && f.State == history.Fired && f.Action != string(scenario.Delay) {
			strikes = append(strikes, e)
		} else if f != nil && f.State == history.Ended {
			strikes = slices.DeleteFunc(strikes, func(s history.Entry) bool { return s.Fault.Name == f.Name })
		}
	}
	return strikes
}
