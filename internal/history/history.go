// Package history records what happened in a run. Checks and stories are pure
// functions of a History.
package history

import (
	"fmt"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unsettle-k8s/unsettle/internal/clock"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
)

// FormatVersion is the version of a saved History.
const FormatVersion = 1

// A History is a whole run, in causal order.
type History struct {
	FormatVersion int           `json:"formatVersion"`
	Namespace     string        `json:"namespace"`
	Kinds         kinds.Catalog `json:"kinds"`
	Entries       []Entry       `json:"entries"`
	// End is when the history was taken.
	End time.Duration `json:"end"`
	// Ending is how the run ended.
	Ending Ending `json:"ending"`
	// Deliveries are the watch events that the controllers were sent, in order.
	Deliveries []Delivery `json:"deliveries,omitempty"`
	// Skips are the spans that were skipped. Every time in the history includes them.
	Skips clock.Skips `json:"skips,omitempty"`
	// RealClock is why nothing could be skipped, if that is so.
	RealClock string `json:"realClock,omitempty"`
	// Recoveries are the times at which the controller put something right that was being waited for, woken only by a timer of its own.
	Recoveries []Recovery `json:"recoveries,omitempty"`
	// Before has the objects that were there when the run began, as far as its scenario may ask for them.
	Before []*unstructured.Unstructured `json:"before,omitempty"`
}

// A Recovery came At a time, After a wait of some length.
type Recovery struct {
	At    time.Duration `json:"at"`
	After time.Duration `json:"after"`
}

func (r Recovery) String() string { return "recovered after " + Span(r.After) + ", by its own timer" }

// Span writes a length of time in its two largest units, as in 4m 58s.
func Span(d time.Duration) string {
	if d < time.Minute {
		return d.Round(100 * time.Millisecond).String()
	}
	large, small, names := time.Minute, time.Second, "ms"
	if d.Round(small) >= time.Hour {
		large, small, names = time.Hour, time.Minute, "hm"
	}
	if d = d.Round(small); d%large == 0 {
		return fmt.Sprintf("%d%c", d/large, names[0])
	}
	return fmt.Sprintf("%d%c %d%c", d/large, names[0], d%large/small, names[1])
}

// An Ending says why a run stopped, which decides what can be judged.
type Ending string

// The ways in which a run ends.
const (
	// Quiet: nothing was happening any more.
	Quiet Ending = "quiet"
	// Restless: things were still happening at the deadline.
	Restless Ending = "restless"
	// CutShort: the controller had no fair chance to settle, so only safety is judged.
	CutShort Ending = "cut-short"
)

// An Entry is one thing that happened. Exactly one of its pointers is set.
type Entry struct {
	// At is the time since the run began.
	At       time.Duration `json:"at"`
	Step     *Step         `json:"step,omitempty"`
	Revision *Revision     `json:"revision,omitempty"`
	Request  *Request      `json:"request,omitempty"`
	Watch    *Watch        `json:"watch,omitempty"`
	Fault    *Fault        `json:"fault,omitempty"`
	Process  *Process      `json:"process,omitempty"`
	Fake     *Fake         `json:"fake,omitempty"`

	// known is the highest resource version known to exist at the time.
	known uint64
}

// An Actor is who did something.
type Actor string

// The actors of a run.
const (
	User       Actor = "user"
	Controller Actor = "controller"
	Kubelet    Actor = "kubelet"
	// Kubernetes is the controller manager, or the API server itself.
	Kubernetes Actor = "kubernetes"
	// Injected is the author of a fault's competing write.
	Injected Actor = "fault"
	// Setup is the author of what existed before the first step.
	Setup Actor = "setup"
)

// A Step is the start of a scenario step, or its failure.
type Step struct {
	// Where is the step's file and line.
	Where string `json:"where"`
	Text  string `json:"text"`
	// Acts is set if the step changes something, as opposed to waiting.
	Acts bool `json:"acts,omitempty"`
	// Broken says how an assertion failed.
	Broken string `json:"broken,omitempty"`
	// Differs says how the state at a settle was not the one wanted.
	Differs string `json:"differs,omitempty"`
	// Unmet says what a step waited for in vain.
	Unmet string `json:"unmet,omitempty"`
	// Declined is the server's refusal of a write that it was allowed to refuse.
	Declined string `json:"declined,omitempty"`
	// Abandons is set if that left some of the user's steps untaken, on which invariants may count.
	Abandons bool `json:"abandons,omitempty"`
}

// Failed reports whether this is the failure of a step, and not its start.
func (s *Step) Failed() bool {
	return s.Broken != "" || s.Differs != "" || s.Unmet != "" || s.Declined != ""
}

// A Revision is one stored state of an object.
type Revision struct {
	Object  *unstructured.Unstructured `json:"object"`
	Deleted bool                       `json:"deleted,omitempty"`
	// Author is set in a History, not in a live Log.
	Author Actor `json:"author,omitempty"`
}

// Version is the revision's place in the order of all writes.
func (r *Revision) Version() uint64 { return ParseVersion(r.Object.GetResourceVersion()) }

// ParseVersion reads a resource version. It is 0 for one that is not a number.
func ParseVersion(s string) uint64 {
	version, _ := strconv.ParseUint(s, 10, 64)
	return version
}

// A Watch is a change in the state of one of a controller's watches.
type Watch struct {
	Controller string     `json:"controller"`
	Replica    int        `json:"replica,omitempty"`
	Group      string     `json:"group,omitempty"`
	Resource   string     `json:"resource"`
	State      WatchState `json:"state"`
}

// GroupResource is what is watched.
func (w *Watch) GroupResource() schema.GroupResource {
	return schema.GroupResource{Group: w.Group, Resource: w.Resource}
}

// A WatchState is what happened to a watch.
type WatchState string

// The states of a watch.
const (
	// Syncing: the controller has asked to watch, and has yet to get the initial state.
	Syncing WatchState = "syncing"
	// Established: the controller has the initial state and is being sent changes.
	Established WatchState = "established"
	// Broken: a fault ended the stream, and the controller has to open another.
	Broken WatchState = "broken"
	// Lagging and Delivered enclose the time for which an event is delayed.
	Lagging   WatchState = "lagging"
	Delivered WatchState = "delivered"
)

// A Fault is a change in the state of an injected fault.
type Fault struct {
	Name  string     `json:"name"`
	State FaultState `json:"state"`
	// Action is the fault's `do`.
	Action string `json:"action"`
	// Target is what the fault matches or, once fired, what it struck.
	Target    string `json:"target"`
	Permanent bool   `json:"permanent,omitempty"`
	// Times is how often it strikes before it ends by itself; 0 if that has no limit.
	Times int `json:"times,omitempty"`
	// Pod is the UID of the pod that it struck.
	Pod string `json:"pod,omitempty"`
	// Watch is the resource whose watch it struck, or whose list it made stale.
	Watch string `json:"watch,omitempty"`
	// Cause is how this happens in production.
	Cause string `json:"cause,omitempty"`
}

// A FaultState is what happened to a fault.
type FaultState string

// The states of a fault.
const (
	Armed FaultState = "armed"
	Fired FaultState = "fired"
	Ended FaultState = "ended"
)

// A Process is a change in the state of a controller's process.
type Process struct {
	Name    string       `json:"name"`
	Replica int          `json:"replica,omitempty"`
	State   ProcessState `json:"state"`
	Detail  string       `json:"detail,omitempty"`
}

// ProcessName names a controller's only process, or one of its replicas.
func ProcessName(controller string, replica int) string {
	if replica == 0 {
		return controller
	}
	return controller + "-" + strconv.Itoa(replica)
}

// A ProcessState is what happened to a process.
type ProcessState string

// The states of a process.
const (
	Started ProcessState = "started"
	// Killed is the harness's doing; Exited and Panicked are the controller's.
	Killed   ProcessState = "killed"
	Exited   ProcessState = "exited"
	Panicked ProcessState = "panicked"
	// Raced: the race detector reported.
	Raced ProcessState = "raced"
	// Deposed: it exited after a fault had cost it its lease, as it should.
	Deposed ProcessState = "deposed"
	// GaveUp: it exited, as it may, and is started again. A fault struck it while it was starting, or no-crash is off.
	GaveUp ProcessState = "gave-up"
)

// Ended reports whether the process is gone, and the run goes on.
func (p *Process) Ended() bool { return p.State == Killed || p.State == Deposed || p.State == GaveUp }

// A Fake is the true state of a fake service, recorded whenever it changes.
type Fake struct {
	Name  string         `json:"name"`
	State map[string]any `json:"state"`
}

// Known is the highest resource version known to exist when the entry was added to a live Log.
func (e Entry) Known() uint64 { return e.known }

// Disturbs reports whether the entry gives the controller new grounds to act,
// and so restarts the deadline.
func (e Entry) Disturbs() bool {
	return e.Step != nil && e.Step.Acts || e.Fault != nil && e.Fault.State == Ended
}

// ChangesState reports whether an expression could have another value after the entry.
func (e Entry) ChangesState() bool {
	return e.Revision != nil || e.Fake != nil || e.Request != nil && e.Request.Fake != ""
}
