// Package scenario has the plain values that scenario, config and invariant files stand for.
package scenario

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/unsettle-k8s/unsettle/fakes/broker"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/scenario/project"
)

// APIVersion is the version of every file format in this package.
const APIVersion = "unsettle.dev/v1"

// DefaultPatience takes the place of DefaultDeadline where the waiting can be skipped.
const DefaultPatience = 15 * time.Minute

// LongestAdvance is within the life of the certificates.
const LongestAdvance = 365 * 24 * time.Hour

// DefaultDeadline is how long a controller has to put things right.
const DefaultDeadline = 30 * time.Second

// Header opens every file.
type Header struct {
	Pos        Position `json:"-"`
	APIVersion string   `json:"apiVersion"`
	Kind       string   `json:"kind"`
}

// Vars are the values of ${NAME}. One that is null must be given with --set.
type Vars map[string]*string

// A Config says which controllers to test, and in what cluster.
type Config struct {
	Header
	Vars        Vars         `json:"vars"`
	Controllers []Controller `json:"controllers"`
	Manifests   []Manifest   `json:"manifests"`
	StandIns    []StandIn    `json:"standIns"`
	Kubernetes  string       `json:"kubernetes"`
	Accept      []Acceptance `json:"accept"`
	// Samples, if any, are the files whose objects a hunt starts from.
	Samples []Path `json:"samples"`
	Settings

	// Dir is the controllers' working directory.
	Dir string `json:"-"`
	// Install is what Manifests hold.
	Install *Install `json:"-"`
}

// An Acceptance says that what a search would report is by design.
type Acceptance struct {
	Pos Position `json:"-"`
	// Cause is as the finding gives it.
	Cause  string `json:"cause"`
	Reason string `json:"reason"`
}

// A Manifest is a file, a folder, a kustomization or a chart, or else a command that prints objects.
type Manifest struct {
	Pos  Position `json:"-"`
	Path Path     `json:"path"`
	// Helm has more arguments for rendering a chart.
	Helm    []string `json:"helm"`
	Command Command  `json:"command"`
}

func (*Manifest) Shorthand() string { return "path" }

// A StandIn takes the place of another project's CRD. Kind is written as group/version/Kind.
type StandIn struct {
	Pos  Position `json:"-"`
	Kind string   `json:"kind"`
	// Plural and Namespaced are guessed unless they are given.
	Plural     string `json:"plural"`
	Namespaced *bool  `json:"namespaced"`
}

func (*StandIn) Shorthand() string { return "kind" }

// An Install is a set of manifests. Scenarios that share one can share a cluster.
type Install struct {
	// Project has the objects to install, and what they say of the controllers.
	project.Project
	// Kinds are the built-in kinds and those that Objects define.
	Kinds kinds.Catalog
	// Digest is equal for equal Objects, and Size is their length as JSON.
	Digest string
	Size   int
}

// A Program is what a controller's process runs. It has either Command or Build.
type Program struct {
	Pos     Position `json:"-"`
	Command Command  `json:"command"`
	Build   Path     `json:"build"`
	// BuildFlags are for `go build`.
	BuildFlags []string `json:"buildFlags"`
	// Race builds it with the race detector.
	Race bool              `json:"race"`
	Args []string          `json:"args"`
	Env  map[string]string `json:"env"`
	// Files are those that its image would have, by their paths there. A relative one starts at the working directory.
	Files map[string]Path `json:"files"`
	// BaseDir is set for a program of a base. It is the working directory, in place of the config's.
	BaseDir string `json:"-"`
}

// A Controller is one program under test.
type Controller struct {
	Name string `json:"name"`
	Program
	// Deployment and Container name the manager in the manifests, where they cannot be guessed.
	Deployment string `json:"deployment"`
	Container  string `json:"container"`
	Replicas   int    `json:"replicas"`
	// WebhookPort is where it serves webhooks, if the manifests do not say.
	WebhookPort int `json:"webhookPort"`
	// Isolate demands or forbids private namespaces, which it otherwise gets where there are any.
	Isolate *bool `json:"isolate"`
	// External leaves starting it to the user.
	External bool `json:"external"`
}

// Settings may stand in a config or in a scenario. The scenario's values win, and lists add up.
type Settings struct {
	Deadline Duration `json:"deadline"`
	// Patience is the time for a recovery under a skipped clock. In a loaded scenario it is 0 if a Deadline was written.
	Patience Duration  `json:"patience"`
	Clock    ClockMode `json:"clock"`
	// Quiet is the silence after which a run counts as settled.
	Quiet   Duration        `json:"quiet"`
	Disable []BuiltIn       `json:"disable"`
	Ignore  history.Ignored `json:"ignore"`
	// Mask has the paths that are not compared, beside those under Ignore.
	Mask      history.Ignored `json:"mask"`
	Kubelet   *Kubelet        `json:"kubelet"`
	Admission []Injection     `json:"admission"`
	Fakes     []Fake          `json:"fakes"`
	// Cluster describes the fake nodes. It may be nil.
	Cluster *Cluster `json:"cluster"`
	// UpgradeKeepsPods makes it a failure if an upgrade replaces pods.
	UpgradeKeepsPods bool `json:"upgradeKeepsPods"`
	// DefaultCommand is what a real node runs in containers that name no command.
	DefaultCommand []string `json:"defaultCommand"`
}

// A ClockMode says whether a run skips the time in which nothing happens.
type ClockMode string

// The clocks. Skip is the default, and falls back to Real where it cannot work.
const (
	Skip ClockMode = "skip"
	Real ClockMode = "real"
)

// Choices lists the values.
func (ClockMode) Choices() []string { return lists.Strings(Skip, Real) }

// A BuiltIn is an invariant that is on unless disabled.
type BuiltIn string

// The built-in invariants.
const (
	ConditionsValid   BuiltIn = "conditions-valid"
	NoCrash           BuiltIn = "no-crash"
	Settles           BuiltIn = "settles"
	NoStuckWrite      BuiltIn = "no-stuck-write"
	DeletionCompletes BuiltIn = "deletion-completes"
	NoForbidden       BuiltIn = "no-forbidden"
	NoRace            BuiltIn = "no-race"
	SingleLeader      BuiltIn = "single-leader"
)

func (BuiltIn) Choices() []string {
	return lists.Strings(ConditionsValid, NoCrash, Settles, NoStuckWrite, DeletionCompletes, NoForbidden, NoRace, SingleLeader)
}

// Kubelet sets how fast the fake node moves pods along.
type Kubelet struct {
	Pos  Position `json:"-"`
	Pace Pace     `json:"pace"`
	// Every is the length of a stage at the timed pace.
	Every Duration `json:"every"`
}

func (*Kubelet) Shorthand() string { return "pace" }

func (k *Kubelet) describe() string { return "set the kubelet's pace to " + string(k.Pace) }

// A Pace says when a pod takes its next stage.
type Pace string

// The paces of the kubelet.
const (
	Paced   Pace = "paced"
	Instant Pace = "instant"
	Timed   Pace = "timed"
)

func (Pace) Choices() []string { return lists.Strings(Paced, Instant, Timed) }

// An Injection changes objects at admission. It adds containers to pods, as a service mesh does, or has a Merge for a Kind, as a policy engine does.
type Injection struct {
	Pos            Position           `json:"-"`
	Pod            *PodSelector       `json:"pod"`
	InitContainers []corev1.Container `json:"initContainers"`
	Containers     []corev1.Container `json:"containers"`
	Kind           string             `json:"kind"`
	Merge          map[string]any     `json:"merge"`
}

// A Fake is an outside service, or what runs in some pods.
type Fake struct {
	Pos  Position `json:"-"`
	Name string   `json:"name"`
	// Hosts are globs of the names and addresses that it answers for, and Pods the pods.
	Hosts []string     `json:"hosts"`
	Pods  *PodSelector `json:"pods"`
	// Ports, if any, are the only ones that it answers on.
	Ports []int `json:"ports"`

	Broker  *broker.Config `json:"broker"`
	HTTP    *HTTP          `json:"http"`
	GRPC    *GRPC          `json:"grpc"`
	Program *FakeProgram   `json:"program"`
	Exec    []Rule         `json:"exec"`
	Logs    []Rule         `json:"logs"`

	// State is what each pod starts with, and Group what the pods of one owner share.
	State map[string]any `json:"state"`
	Group map[string]any `json:"group"`
	Agent []AgentRule    `json:"agent"`
}

// A Scenario is steps to take and invariants to judge them by.
type Scenario struct {
	Header
	Name        string `json:"name"`
	Description string `json:"description"`
	ConfigFile  Path   `json:"config"`
	// StartsOn, if set, is the release that is in place until an `upgrade`.
	StartsOn *Base `json:"base"`
	Vars     Vars  `json:"vars"`
	// Labels are for selecting scenarios on the command line.
	Labels Labels `json:"labels"`
	// KnownFailure, if set, keeps a violation from failing the build.
	KnownFailure *KnownFailure `json:"knownFailure"`
	Settings
	Include    []Path      `json:"include"`
	Steps      []Step      `json:"steps"`
	Invariants []Invariant `json:"invariants"`
	Checks     []Check     `json:"checks"`

	// Comment has the lines that open the file when it is written.
	Comment []string `json:"-"`
	// Config's settings are already merged into the scenario's. With a base, it has the controllers and the manifests of that, and Own is as it was written.
	Config, Own *Config `json:"-"`
	// Kinds adds the CRDs that the steps apply to those of the config.
	Kinds kinds.Catalog `json:"-"`
	// Private has the variables that --set, or a Go program, gave and whose values may be secret.
	Private map[string]string `json:"-"`
	// Notices are doubts about the file that only a run can settle, each with its place.
	Notices []string `json:"-"`
}

// Labels are written as a map, or as a list of names, whose values are then empty.
type Labels map[string]string

// A KnownFailure says where a scenario's failure is tracked.
type KnownFailure struct {
	Pos  Position `json:"-"`
	Link string   `json:"link"`
	// Invariants, if any, are the only ones that may break.
	Invariants []string `json:"invariants"`
}

func (*KnownFailure) Shorthand() string { return "link" }

// An Invariant has exactly one of Always, Eventually, Never and FollowedBy.
type Invariant struct {
	Pos         Position `json:"-"`
	Name        string   `json:"name"`
	Description string   `json:"description"`
	Each        string   `json:"each"`
	When        *Expr    `json:"when"`
	Always      *Expr    `json:"always"`
	Eventually  *Expr    `json:"eventually"`
	// After is the trigger of Never, where it is optional, and of FollowedBy.
	After      *Match `json:"after"`
	Never      *Match `json:"never"`
	FollowedBy *Match `json:"followedBy"`
}
