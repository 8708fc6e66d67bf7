package scenario

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsettle-k8s/unsettle/fakes/broker"
	httpfake "github.com/unsettle-k8s/unsettle/fakes/http"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/lists"
)

// A Step has exactly one action, and perhaps Refused. An action is a field with a `step` tag,
// which says whether it writes as the user, acts in another way, or waits.
type Step struct {
	Pos               Position        `json:"-"`
	Apply             *Objects        `json:"apply" step:"writes"`
	Patch             *Patch          `json:"patch" step:"writes"`
	Delete            *Delete         `json:"delete" step:"writes"`
	Scale             *Scale          `json:"scale" step:"writes"`
	RolloutRestart    *RolloutRestart `json:"rolloutRestart" step:"writes"`
	Evict             *Eviction       `json:"evict" step:"writes"`
	Node              *NodeChange     `json:"node" step:"acts"`
	Assert            *Assert         `json:"assert" step:"waits"`
	Inject            *Fault          `json:"inject" step:"acts"`
	Heal              string          `json:"heal" step:"acts"`
	Await             *Await          `json:"await" step:"waits"`
	Settle            *Settle         `json:"settle" step:"waits"`
	Advance           Duration        `json:"advance" step:"acts"`
	Controller        *Control        `json:"controller" step:"acts"`
	ControllerManager ManagerControl  `json:"controllerManager" step:"acts"`
	Kubelet           *Kubelet        `json:"kubelet" step:"acts"`
	Fake              *FakeChange     `json:"fake" step:"acts"`
	Connect           *Connect        `json:"connect" step:"waits"`
	Chaos             *Chaos          `json:"chaos" step:"acts"`
	Upgrade           *Upgrade        `json:"upgrade" step:"acts"`
	Rollback          *Rollback       `json:"rollback" step:"acts"`

	Refused *Refusal `json:"refused"`
	// MayBeRefused makes a refusal of the write the end of the run, and no failure.
	MayBeRefused bool `json:"mayBeRefused"`
	// Comment goes above the step when it is written.
	Comment string `json:"-"`
}

// HasExpectations reports whether the scenario says what should come of it, or has a fault, after which anything may.
func (s *Scenario) HasExpectations() bool {
	return len(s.Invariants) > 0 || len(s.Checks) > 0 || slices.ContainsFunc(s.Steps, func(step Step) bool {
		checks := step.Assert != nil || step.Await != nil || step.Connect != nil || step.Settle != nil && len(step.Settle.State) > 0
		return checks || step.Refused != nil || step.MayBeRefused || step.Inject != nil || step.Chaos != nil
	})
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

func (p *Patch) describe() string { return fmt.Sprintf("patch %s %s", p.Ref, history.Show(p.Merge)) }

// A Scale sets a workload's replicas, as an autoscaler or `kubectl scale` does.
type Scale struct {
	Ref
	Replicas *int64 `json:"replicas"`
}

func (s *Scale) describe() string {
	return fmt.Sprintf("scale %s to %d", s.Ref, *cmp.Or(s.Replicas, new(int64)))
}

// A RolloutRestart has a workload replace its pods, as `kubectl rollout restart` does.
type RolloutRestart struct{ Ref }

func (r *RolloutRestart) describe() string { return "restart the pods of " + r.String() }

// A Delete is a deletion by the user.
type Delete struct {
	Ref
	Propagation Propagation `json:"propagation"`
}

func (d *Delete) describe() string {
	return strings.TrimSpace(fmt.Sprintf("delete %s %s", d.Ref, d.Propagation))
}

// Propagation says what becomes of a deleted object's dependents.
type Propagation metav1.DeletionPropagation

func (Propagation) Choices() []string {
	return lists.Strings(metav1.DeletePropagationBackground, metav1.DeletePropagationForeground, metav1.DeletePropagationOrphan)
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

func (a *Assert) describe() string {
	if a.Expr == nil {
		return "assert " + a.Resource.String()
	}
	return "assert " + strings.Join(strings.Fields(a.Expr.Source), " ")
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

func (a *Await) describe() string { return "await " + cmp.Or(a.Fault, a.String()) }

func (*Await) Shorthand() string { return "fault" }

// A Control stops or starts the named controller, or all of them.
type Control struct {
	Pos  Position      `json:"-"`
	Do   ControlAction `json:"do"`
	Name string        `json:"name"`
	// Replica counts from 1; 0 is all of them.
	Replica int `json:"replica"`
}

func (c *Control) describe() string {
	return string(c.Do) + " " + history.ProcessName(cmp.Or(c.Name, "the controller"), c.Replica)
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

func (ControlAction) Choices() []string { return lists.Strings(Stop, Start, Restart) }

// An Upgrade replaces the named controller's program. Args and Env stay unless they are given.
type Upgrade struct {
	Name string `json:"name"`
	Program
}

func (u *Upgrade) describe() string { return "upgrade " + cmp.Or(u.Name, "the controller") }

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

func (c *Connect) describe() string { return "connect to Service/" + c.Service }

func (*Connect) Shorthand() string { return "service" }

// A ManagerControl is what a step does to Kubernetes' built-in controllers.
type ManagerControl string

func (m ManagerControl) describe() string { return string(m) + " the controller manager" }

// What a step can do to the controller manager.
const (
	Pause  ManagerControl = "pause"
	Resume ManagerControl = "resume"
)

func (ManagerControl) Choices() []string { return lists.Strings(Pause, Resume) }

// A FakeChange changes how the named fake behaves, with the keys of its type.
type FakeChange struct {
	Pos  Position `json:"-"`
	Name string   `json:"name"`
	BrokerChange
	HTTPChange
	RuleChange
	StateChange
}

func (f *FakeChange) describe() string {
	return "change " + f.Name + ": " + strings.Join(f.Pos.KeysBut("name"), ", ")
}

// These aliases let both kinds of change lend their keys to one step.
type (
	// BrokerChange is what a step can do to a broker.
	BrokerChange = broker.Change
	// HTTPChange is what a step can do to an HTTP fake.
	HTTPChange = httpfake.Change
)

var actions = slices.DeleteFunc(reflect.VisibleFields(reflect.TypeFor[Step]()), func(f reflect.StructField) bool { return f.Tag.Get("step") == "" })

// StepKeys lists the keys of the actions.
func StepKeys() (keys []string) {
	for _, action := range actions {
		keys = append(keys, action.Tag.Get("json"))
	}
	return keys
}

// action returns the tags and the value of the step's action.
func (s *Step) action() (reflect.StructTag, any) {
	for _, action := range actions {
		if value := reflect.ValueOf(s).Elem().FieldByIndex(action.Index); !value.IsZero() {
			return action.Tag, value.Interface()
		}
	}
	return "", nil
}

// Key is that of the step's action.
func (s *Step) Key() string {
	tag, _ := s.action()
	return tag.Get("json")
}

// Acts reports whether the step changes something, as opposed to waiting.
func (s *Step) Acts() bool {
	tag, _ := s.action()
	return tag.Get("step") != "waits"
}

// Writes reports whether the step is a request by the user.
func (s *Step) Writes() bool {
	tag, _ := s.action()
	return tag.Get("step") == "writes"
}

// String describes the step in a line: as its action says, or else by its key and its value.
func (s *Step) String() string {
	switch tag, action := s.action(); action := action.(type) {
	case interface{ describe() string }:
		return action.describe()
	case string, fmt.Stringer:
		return fmt.Sprint(tag.Get("json"), " ", action)
	default:
		return tag.Get("json")
	}
}
