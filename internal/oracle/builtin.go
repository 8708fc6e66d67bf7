package oracle

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unsettle-k8s/unsettle/fakes/kubelet"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/wait"
)

func noCrash(h *history.History) *Violation {
	for _, e := range h.Entries {
		if p := e.Process; p != nil && (p.State == history.Panicked || p.State == history.Exited) {
			return &Violation{Message: fmt.Sprintf("the controller %s %s: %s", history.ProcessName(p.Name, p.Replica), p.State, p.Detail), At: e.At}
		}
	}
	return nil
}

func noRace(h *history.History) *Violation {
	for _, e := range h.Entries {
		if p := e.Process; p != nil && p.State == history.Raced {
			return &Violation{Message: fmt.Sprintf("the controller %s has a data race: %s; its log has the stacks", history.ProcessName(p.Name, p.Replica), p.Detail), At: e.At}
		}
	}
	return nil
}

const (
	// A loop is this many changes to one object, over at least half of the deadline.
	loopChanges = 4
	// A change this soon after one to a permanently broken pod only mirrors it.
	mirrorWithin = time.Second
)

// settles explains a run that was still restless at its deadline, if the controller is why.
func settles(h *history.History, ignored history.Ignored) *Violation {
	type loop struct {
		changes     int
		first, last time.Duration
		what        string
	}
	loops := map[string]*loop{}
	since, mirror := lastDisturbance(h), mirrorOf(permanentFaults(h))
	for e, state := range h.Replay() {
		r := e.Revision
		if mirror(e) || r == nil || r.Author != history.Controller || r.Chatter() || e.At < since {
			continue
		}
		what := "created and deleted"
		if previous := state.Previous(r.Object); previous != nil && !r.Deleted {
			changes := history.Changes(previous, r.Object, ignored)
			if len(changes) == 0 {
				continue
			}
			what = history.Summarize(changes)
		}
		name := r.Object.GetKind() + "/" + cmp.Or(r.Object.GetGenerateName(), r.Object.GetName())
		if loops[name] == nil {
			loops[name] = &loop{first: e.At}
		}
		l := loops[name]
		l.changes, l.last, l.what = l.changes+1, e.At, what
	}
	for _, name := range slices.Sorted(maps.Keys(loops)) {
		if l := loops[name]; l.changes >= loopChanges && l.last-l.first >= (h.End-since)/2 {
			return &Violation{Message: fmt.Sprintf("the controller changed %s %d times and had not stopped; last: %s", name, l.changes, l.what)}
		}
	}
	return nil
}

// mirrorOf returns a function that, fed every entry in order, says whether the
// entry comes right after a permanent fault showed itself.
func mirrorOf(permanent []*history.Fault) func(history.Entry) bool {
	pods := map[types.UID]bool{}
	for _, f := range permanent {
		pods[types.UID(f.Pod)] = true
	}
	shown := -mirrorWithin
	return func(e history.Entry) bool {
		if e.Fault != nil && e.Fault.Permanent || e.Revision != nil && e.Revision.Author != history.Controller && pods[e.Revision.Object.GetUID()] {
			shown = e.At
		}
		return e.At-shown < mirrorWithin
	}
}

// stuckAfter is how many refusals in a row are more than bad luck.
const stuckAfter = 3

// noStuckWrite finds a write that the server keeps refusing and the controller keeps sending.
func noStuckWrite(h *history.History) *Violation {
	streaks := map[string][]*history.Request{}
	since := lastDisturbance(h)
	for _, e := range h.Entries {
		r := e.Request
		if r == nil || r.Actor != history.Controller || r.Fake != "" || !r.IsWrite() || r.Answer == nil || r.Answer.Injected || (r.Fault != "" && r.Refused()) {
			continue
		}
		// Conflicts from before the faults ended come from a stale cache, which has since caught up.
		if key := r.String(); !r.Refused() || (r.Answer.Code == http.StatusConflict && e.At < since) {
			delete(streaks, key)
		} else {
			streaks[key] = append(streaks[key], r)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(streaks)) {
		streak := streaks[key]
		if last := streak[len(streak)-1].Answer; last.At >= since && stillTrying(streak, h.End) {
			return &Violation{Message: fmt.Sprintf("%s was refused %d times in a row, last with %d: %s", key, len(streak), last.Code, last.Why())}
		}
	}
	return nil
}

func stillTrying(streak []*history.Request, now time.Duration) bool {
	if len(streak) < stuckAfter {
		return false
	}
	gaps := make([]time.Duration, len(streak)-1)
	for i := range gaps {
		gaps[i] = streak[i+1].Answer.At - streak[i].Answer.At
	}
	last := streak[len(streak)-1].Answer
	// Many controllers create blindly and accept AlreadyExists. Only backing off shows that one minds.
	if last.Reason == string(metav1.StatusReasonAlreadyExists) && !backsOff(gaps) {
		return false
	}
	return now-last.At < wait.RetryWithin(slices.Max(gaps))
}

func backsOff(gaps []time.Duration) bool {
	const doublings = 3
	if len(gaps) <= doublings {
		return false
	}
	for i := len(gaps) - doublings; i < len(gaps); i++ {
		if gaps[i] < gaps[i-1]*5/4 {
			return false
		}
	}
	return true
}

func deletionCompletes(h *history.History, final *history.State) *Violation {
	// Nothing is owed while a fault that can block a deletion is still on.
	if slices.ContainsFunc(permanentFaults(h), func(f *history.Fault) bool {
		return f.Pod == "" || f.Action == string(kubelet.StuckTerminating)
	}) {
		return nil
	}
	gone := map[types.UID]bool{}
	for _, e := range h.Entries {
		if e.Revision != nil && e.Revision.Deleted {
			gone[e.Revision.Object.GetUID()] = true
		}
	}
	for _, object := range final.All() {
		label, owners := history.Label(object), object.GetOwnerReferences()
		if object.GetDeletionTimestamp() != nil {
			message := label + " was deleted, but is still there"
			if finalizers := object.GetFinalizers(); len(finalizers) > 0 {
				message += ", held by " + strings.Join(finalizers, ", ")
			}
			return &Violation{Message: message}
		}
		if len(owners) > 0 && !slices.ContainsFunc(owners, func(o metav1.OwnerReference) bool { return !gone[o.UID] }) {
			return &Violation{Message: fmt.Sprintf("%s outlives its owner %s/%s", label, owners[0].Kind, owners[0].Name)}
		}
	}
	return nil
}
