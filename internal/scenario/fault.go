package scenario

import (
	"slices"
	"time"

	"github.com/unsettle-k8s/unsettle/fakes/kubelet"
	"github.com/unsettle-k8s/unsettle/internal/lists"
)

// A Fault is something that goes wrong with whatever fits Match.
type Fault struct {
	Pos       Position `json:"-"`
	Name      string   `json:"name"`
	Match     Match    `json:"match"`
	Do        Action   `json:"do"`
	Skip      int      `json:"skip"`
	Times     Times    `json:"times"`
	For       Duration `json:"for"`
	After     *Match   `json:"after"`
	Permanent bool     `json:"permanent"`

	// Code, Body and Headers make up the reply; Reset drops the connection instead.
	Code    int               `json:"code"`
	Body    any               `json:"body"`
	Headers map[string]string `json:"headers"`
	Reset   bool              `json:"reset"`
	// By is the length of a delay.
	By Duration `json:"by"`
	// Network makes it strike all traffic to the API server, the opening of watches and dry runs included.
	Network bool `json:"-"`
	// Then is what happens to a held request on release.
	Then Action `json:"then"`
	// OnReply lets the server act first, and strikes its reply, whatever that is. Only experiments set it.
	OnReply bool `json:"-"`
}

func (f *Fault) describe() string { return "inject " + f.Name }

// An Action is what a fault does. The pod actions are the kubelet's failures.
type Action string

// The actions on requests and watches.
const (
	Reject      Action = "reject"
	LoseReply   Action = "lose-reply"
	Conflict    Action = "conflict"
	Delay       Action = "delay"
	Hold        Action = "hold"
	CrashBefore Action = "crash-before"
	CrashAfter  Action = "crash-after"
	Respond     Action = "respond"
	Close       Action = "close"
	Expire      Action = "expire"
	StaleList   Action = "stale-list"
)

// ActionsOn lists what can happen to each target.
var ActionsOn = map[Target][]string{
	OnRequest: lists.Strings(Reject, LoseReply, Conflict, Delay, Hold, CrashBefore, CrashAfter),
	OnWatch:   lists.Strings(Hold, Delay, Close, Expire, StaleList),
	OnFake:    lists.Strings(Reject, LoseReply, Respond, Delay, Hold, CrashBefore, CrashAfter),
	OnWebhook: lists.Strings(Reject, LoseReply, Delay, Hold, CrashBefore, CrashAfter),
	OnPod:     lists.Strings(kubelet.Failures()...),
}

func (Action) Choices() []string {
	all := slices.Concat(ActionsOn[OnRequest], ActionsOn[OnWatch], ActionsOn[OnFake], ActionsOn[OnPod])
	slices.Sort(all)
	return slices.Compact(all)
}

// NeedsAnswer reports whether the action strikes once the server has answered.
func (a Action) NeedsAnswer() bool { return a == LoseReply || a == CrashAfter }

// Crashes reports whether the action kills the controller.
func (a Action) Crashes() bool { return a == CrashBefore || a == CrashAfter }

// Holds reports whether the fault keeps things back until it ends. After a stale
// list, the events that would bring the client up to date are held.
func (f *Fault) Holds() bool { return f.Do == Hold || f.Do == StaleList }

// Lasts reports whether what the fault strikes stays struck until the fault ends.
func (f *Fault) Lasts() bool {
	return f.Holds() || f.Do == Delay || kubelet.Failure(f.Do).Lasting() ||
		(f.For > 0 && (f.Do == Expire || f.Do.Crashes()))
}

// Limit is how many times the fault may fire, or All.
func (f *Fault) Limit() Times {
	switch {
	case f.Match.Target() == OnWatch && f.Lasts():
		return All // striking only some events would reorder them
	case f.Times != 0:
		return f.Times
	case f.Permanent || (f.For > 0 && !f.Lasts()):
		return All // either would mean nothing after a single strike
	}
	return 1
}

// DelayBy is how long a delay lasts.
func (f *Fault) DelayBy() time.Duration { return f.By.Or(f.For.Or(time.Second)) }

// Lasts is the `for` of the named fault, or the duration of the named experiment.
func (s *Scenario) Lasts(name string) time.Duration {
	for _, step := range s.Steps {
		if step.Inject != nil && step.Inject.Name == name {
			return time.Duration(step.Inject.For)
		}
	}
	for _, e := range s.Experiments() {
		if e.Name() == name {
			return e.Duration
		}
	}
	return 0
}
