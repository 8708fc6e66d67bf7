package scenario

import (
	"cmp"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsettle-k8s/unsettle/fakes/broker"
	httpfake "github.com/unsettle-k8s/unsettle/fakes/http"
	"github.com/unsettle-k8s/unsettle/internal/history"
)

// A Step has exactly one action, and perhaps Refused.
type Step struct {
	Pos               Position       `json:"-"`
	Apply             *Objects       `json:"apply"`
	Patch             *Patch         `json:"patch"`
	Delete            *Delete        `json:"delete"`
	Assert            *Assert        `json:"assert"`
	Inject            *Fault         `json:"inject"`
	Heal              string         `json:"heal"`
	Await             *Await         `json:"await"`
	Settle            *Settle        `json:"settle"`
	Controller        *Control       `json:"controller"`
	ControllerManager ManagerControl `json:"controllerManager"`
	Kubelet           *Kubelet       `json:"kubelet"`
	Fake              *FakeChange    `json:"fake"`
	Connect           *Connect       `json:"connect"`
	Chaos             *Chaos         `json:"chaos"`
	Upgrade           *Upgrade       `json:"upgrade"`

	Refused *Refusal `json:"refused"`
	// Comment goes above the step when it is written.
	Comment string `json:"-"`
}

// A Ref names an object. With no namespace it is in the run's.
type Ref struct {
	Pos       Position `json:"-"`
	Kind      string   `json:"kind"`
	Name      string   `json:"name"`
	Namespace string   `json:"namespace"`
}

func (r Ref) String() string { return r.Kind + "/" + r.Name }

// A Patch is a JSON merge patch by the user.
type Patch struct {
	Ref
	Merge       map[string]any `json:"merge"`
	Subresource string         `json:"subresource"`
}

// A Delete is a deletion by the user.
type Delete struct {
	Ref
	Propagation Propagation `json:"propagation"`
}

// Propagation says what becomes of a deleted object's dependents.
type Propagation metav1.DeletionPropagation

func (Propagation) Choices() []string {
	return words(metav1.DeletePropagationBackground, metav1.DeletePropagationForeground, metav1.DeletePropagationOrphan)
}

// A Refusal is the answer that a step expects instead of success.
type Refusal struct {
	Code int `json:"code"`
	// Message is text that the server's message must contain.
	Message string `json:"message"`
}

func (*Refusal) Shorthand() string { return "code" }

// An Assert waits until Expr is true, or until Resource is a subset of a live object.
type Assert struct {
	Pos      Position `json:"-"`
	Expr     *Expr    `json:"expr"`
	Resource *Objects `json:"resource"`
	Within   Duration `json:"within"`
	// For is how long it must then stay true.
	For Duration `json:"for"`
}

func (*Assert) Shorthand() string { return "expr" }

// A Settle waits for quiet and, if it has a State, until the snapshot has those values too.
type Settle struct {
	State map[string]any `json:"state"`
}

// An Await waits until Fault has fired, or else until a request fits Match.
type Await struct {
	Match
	Fault  string   `json:"fault"`
	Times  int      `json:"times"`
	Within Duration `json:"within"`
	// Ended also waits for the fault to run its course.
	Ended bool `json:"ended"`
}

func (*Await) Shorthand() string { return "fault" }

// A Control stops or starts the named controller, or all of them.
type Control struct {
	Pos  Position      `json:"-"`
	Do   ControlAction `json:"do"`
	Name string        `json:"name"`
	// Replica counts from 1; 0 is all of them.
	Replica int `json:"replica"`
}

func (*Control) Shorthand() string { return "do" }

// A ControlAction is what a step does to a controller.
type ControlAction string

// What a step can do to a controller.
const (
	Stop    ControlAction = "stop"
	Start   ControlAction = "start"
	Restart ControlAction = "restart"
)

func (ControlAction) Choices() []string { return words(Stop, Start, Restart) }

// An Upgrade replaces the named controller's program. Args and Env stay unless they are given.
type Upgrade struct {
	Name string `json:"name"`
	Program
}

// A Connect waits until a Service answers an HTTP request that goes through the API server.
type Connect struct {
	Pos Position `json:"-"`
	// Service is a glob, as a controller may make the name up.
	Service   string `json:"service"`
	Namespace string `json:"namespace"`
	// Port is a name or a number; by default the Service's first.
	Port   string   `json:"port"`
	Path   string   `json:"path"`
	Within Duration `json:"within"`
}

func (*Connect) Shorthand() string { return "service" }

// A ManagerControl is what a step does to Kubernetes' built-in controllers.
type ManagerControl string

// What a step can do to the controller manager.
const (
	Pause  ManagerControl = "pause"
	Resume ManagerControl = "resume"
)

func (ManagerControl) Choices() []string { return words(Pause, Resume) }

// A FakeChange changes how the named fake behaves, with the keys of its type.
type FakeChange struct {
	Pos  Position `json:"-"`
	Name string   `json:"name"`
	BrokerChange
	HTTPChange
}

// These aliases let both kinds of change lend their keys to one step.
type (
	// BrokerChange is what a step can do to a broker.
	BrokerChange = broker.Change
	// HTTPChange is what a step can do to an HTTP fake.
	HTTPChange = httpfake.Change
)

// Acts reports whether the step changes something, as opposed to waiting.
func (s *Step) Acts() bool {
	return s.Assert == nil && s.Await == nil && s.Settle == nil && s.Connect == nil
}

// Writes reports whether the step is a request by the user.
func (s *Step) Writes() bool { return s.Apply != nil || s.Patch != nil || s.Delete != nil }

// String describes the step in a line.
func (s *Step) String() string {
	switch {
	case s.Apply != nil:
		return "apply " + s.Apply.String()
	case s.Patch != nil:
		return fmt.Sprintf("patch %s %s", s.Patch.Ref, history.Show(s.Patch.Merge))
	case s.Delete != nil:
		return strings.TrimSpace(fmt.Sprintf("delete %s %s", s.Delete.Ref, s.Delete.Propagation))
	case s.Assert != nil && s.Assert.Expr != nil:
		return "assert " + strings.Join(strings.Fields(s.Assert.Expr.Source), " ")
	case s.Assert != nil:
		return "assert " + s.Assert.Resource.String()
	case s.Inject != nil:
		return "inject " + s.Inject.Name
	case s.Heal != "":
		return "heal " + s.Heal
	case s.Await != nil:
		return "await " + cmp.Or(s.Await.Fault, s.Await.String())
	case s.Controller != nil:
		return fmt.Sprintf("%s %s", s.Controller.Do, history.ProcessName(cmp.Or(s.Controller.Name, "the controller"), s.Controller.Replica))
	case s.Upgrade != nil:
		return "upgrade " + cmp.Or(s.Upgrade.Name, "the controller")
	case s.Connect != nil:
		return "connect to Service/" + s.Connect.Service
	case s.Chaos != nil:
		return "chaos " + s.Chaos.String()
	case s.ControllerManager != "":
		return fmt.Sprintf("%s the controller manager", s.ControllerManager)
	case s.Kubelet != nil:
		return fmt.Sprintf("set the kubelet's pace to %s", s.Kubelet.Pace)
	case s.Fake != nil:
		return fmt.Sprintf("change %s: %s", s.Fake.Name, strings.Join(s.Fake.Pos.KeysBut("name"), ", "))
	}
	return "settle"
}
