package scenario

import (
	"regexp"
	"strings"

	httpfake "github.com/unsettle-k8s/unsettle/fakes/http"
)

// An Effect lets a rule depend on the state of a fake's pods, and change it.
type Effect struct {
	// When must be true for the rule to fit.
	When *Expr       `json:"when"`
	Set  Assignments `json:"set"`
}

// Assignments give values, which may hold templates, to names such as state.role or group.leader.
type Assignments map[string]any

// An AgentRule is followed in each running pod of a fake, whenever anything has changed.
type AgentRule struct {
	Pos Position `json:"-"`
	Effect
	// Patch is merged into the pod, or into the object that its kind and metadata.name give.
	Patch map[string]any `json:"patch"`
}

// HTTP is an [httpfake.Config] whose routes may have effects.
type HTTP struct {
	Routes      []Route               `json:"routes"`
	Collections []httpfake.Collection `json:"collections"`
}

func (*HTTP) Shorthand() string { return "routes" }

// A Route answers the requests that it matches.
type Route struct {
	Pos Position `json:"-"`
	httpfake.Route
	Effect
}

// A Rule answers an exec, or a request for a log, in the pods of a fake.
type Rule struct {
	Pos Position `json:"-"`
	// Name is the op of its calls.
	Name string `json:"name"`
	// Command fits the words of an exec, joined by spaces.
	Command Pattern `json:"command"`
	// Stdin, if set, makes the command read its input to the end.
	Stdin Pattern `json:"stdin"`
	// Pod and Container are globs.
	Pod       string `json:"pod"`
	Container string `json:"container"`
	// After names a rule that must have answered before this one fits.
	After string `json:"after"`
	Effect
	Output
}

// Output is what a command prints, and how it ends.
type Output struct {
	Stdout string `json:"stdout"`
	Stderr string `json:"stderr"`
	Exit   int    `json:"exit"`
}

// In a Pattern, * stands for any text and all else for itself, as commands are full of brackets. "" fits anything.
type Pattern string

// Fits reports whether the pattern fits the whole text.
func (p Pattern) Fits(text string) bool {
	expression, err := regexp.Compile("(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(string(p)), `\*`, ".*") + "$")
	return p == "" || err == nil && expression.MatchString(text)
}

// A StateChange sets the state of the running pods that fit a glob.
type StateChange struct {
	Pod string      `json:"pod"`
	Set Assignments `json:"set"`
}

// A RuleChange gives a rule another output.
type RuleChange struct {
	Rule   string  `json:"rule"`
	Output *Output `json:"output"`
}

// GRPC is a service that is known by its descriptors.
type GRPC struct {
	Pos Position `json:"-"`
	// Descriptors is a FileDescriptorSet, with its imports.
	Descriptors Path     `json:"descriptors"`
	Methods     []Method `json:"methods"`
}

// A Method answers the calls of its name. Its op is its name without the service's.
type Method struct {
	Pos Position `json:"-"`
	// Name is package.Service/Method, or any end of that which only one method has.
	Name string `json:"name"`
	// Reply is a message in protobuf's JSON form, or a list of them for a stream.
	Reply any `json:"reply"`
	// Error is the name of a status code to fail with, and Message its text.
	Error   string `json:"error"`
	Message string `json:"message"`
	Effect
}

// A FakeProgram is the user's own server, which is started anew for each run.
type FakeProgram struct {
	Pos     Position          `json:"-"`
	Command Command           `json:"command"`
	Env     map[string]string `json:"env"`
	// Port is where it listens. The default is a free one, which it gets as $PORT.
	Port int `json:"port"`
	// PerPod runs a process for each pod. It is called on the pod's own ports, unless Port is set.
	PerPod bool `json:"perPod"`
	// Clock is Skip if the program can bear that time passes for all but itself.
	Clock ClockMode `json:"clock"`
}

func (*FakeProgram) Shorthand() string { return "command" }

// The ops of a FakeProgram.
const (
	OpConnect = "connect"
	OpSend    = "send"
)

// PortSuffix makes ${FAKE_name} the fake's port, in place of its URL.
const PortSuffix = "_PORT"

// Listens reports whether the fake takes connections, and not only execs.
func (f *Fake) Listens() bool {
	return f.Broker != nil || f.HTTP != nil || f.GRPC != nil || f.Program != nil
}

// Named reports whether the fake takes calls that are not for its own address.
func (f *Fake) Named() bool { return f.Listens() && (len(f.Hosts) > 0 || f.Pods != nil) }

// KeepsState reports whether the fake has a state for each of its pods.
func (f *Fake) KeepsState() bool { return f.State != nil || f.Group != nil || f.Agent != nil }

// RunsPerPod reports whether the fake has a process for each of its pods.
func (f *Fake) RunsPerPod() bool { return f.Program != nil && f.Program.PerPod }
