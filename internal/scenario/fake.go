package scenario

import (
	"regexp"
	"strings"
)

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

// A Method gives the same answer to every call. Its op is its name without the service's.
type Method struct {
	Pos Position `json:"-"`
	// Name is package.Service/Method, or any end of that which only one method has.
	Name string `json:"name"`
	// Reply is a message in protobuf's JSON form, or a list of them for a stream.
	Reply any `json:"reply"`
	// Error is the name of a status code to fail with, and Message its text.
	Error   string `json:"error"`
	Message string `json:"message"`
}

// A FakeProgram is the user's own server, which is started anew for each run.
type FakeProgram struct {
	Pos     Position          `json:"-"`
	Command Command           `json:"command"`
	Env     map[string]string `json:"env"`
	// Port is where it listens. The default is a free one, which it gets as $PORT.
	Port int `json:"port"`
}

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
