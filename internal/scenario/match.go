package scenario

import (
	"cmp"
	"path"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/scenario/expr"
)

// A Match picks API requests, watches, calls to a fake or a webhook, or pods. Names, paths,
// containers and images are globs.
type Match struct {
	Pos Position `json:"-"`

	Verb       Verb   `json:"verb"`
	Resource   string `json:"resource"`
	Controller string `json:"controller"`
	Replica    int    `json:"replica"`
	// Group is that of Resource, once loading has resolved it.
	Group *string `json:"-"`

	Fake   string `json:"fake"`
	Op     string `json:"op"`
	Method string `json:"method"`
	Path   string `json:"path"`

	Webhook string `json:"webhook"`

	Name  string `json:"name"`
	Where *Expr  `json:"where"`

	Pod       *PodSelector `json:"pod"`
	Container string       `json:"container"`
	Image     string       `json:"image"`
}

// A Verb is an API verb, or Write.
type Verb string

// The verbs that a match treats specially.
const (
	// Write stands for create, update, patch and delete.
	Write Verb = "write"
	Watch Verb = "watch"
)

func (Verb) Choices() []string {
	return lists.Strings("get", "list", "create", "update", "patch", "delete", Write, Watch)
}

// A Target is the sort of thing that a match picks.
type Target string

// The targets of a match.
const (
	OnRequest Target = "a request"
	OnWatch   Target = "a watch"
	OnFake    Target = "a fake"
	OnWebhook Target = "a webhook"
	OnPod     Target = "a pod"
)

// Target says what the match picks, going by its keys.
func (m *Match) Target() Target {
	switch {
	case m.Pod != nil || m.Container != "" || m.Image != "":
		return OnPod
	case m.Webhook != "":
		return OnWebhook
	case m.Fake != "" || m.Op != "" || m.Method != "" || m.Path != "":
		return OnFake
	case m.Verb == Watch:
		return OnWatch
	}
	return OnRequest
}

// Fits reports whether vars.Request fits, in anything that it does. The error is a mistake in `where`.
func (m *Match) Fits(vars expr.Vars) (bool, error) {
	for _, vars.Request = range vars.Request.Effects() {
		if fits, err := m.FitsEffect(vars); fits || err != nil {
			return fits, err
		}
	}
	return false, nil
}

// FitsEffect is Fits for one of a request's effects.
func (m *Match) FitsEffect(vars expr.Vars) (bool, error) {
	if fits := m.FitsKeys(vars.Request); !fits || m.Where == nil {
		return fits, nil
	}
	return m.Where.True(vars)
}

// FitsKeys is FitsEffect without `where`.
func (m *Match) FitsKeys(r *history.Request) bool {
	if r.DryRun && !m.reads("request.dryRun") {
		return false
	}
	// The user's and the kubelet's requests fit only a match that asks who is acting.
	if r.Actor != history.Controller && r.Webhook == "" && !m.reads("request.actor") {
		return false
	}
	if !Glob(m.Name, cmp.Or(r.Name, r.GenerateName)) || !Glob(m.Controller, r.Controller) || (m.Replica != 0 && m.Replica != r.Replica) {
		return false
	}
	switch m.Target() {
	case OnFake:
		return r.Fake != "" && m.Fake == r.Fake && Glob(m.Op, r.Op) && Glob(strings.ToUpper(m.Method), r.Method) && Glob(m.Path, r.Path)
	case OnWebhook:
		return r.Webhook != "" && Glob(m.Webhook, r.Webhook) && Glob(m.Op, r.Op) && m.fitsResource(r)
	case OnPod:
		return false
	default:
		return r.ToAPI() && m.fitsVerb(r) && m.fitsResource(r)
	}
}

func (m *Match) fitsVerb(r *history.Request) bool {
	switch m.Verb {
	case "":
		return r.Verb != string(Watch)
	case Write:
		return r.IsWrite() || r.DryRun || r.Streams() && r.Verb != "get"
	default:
		return r.Verb == string(m.Verb)
	}
}

func (m *Match) fitsResource(r *history.Request) bool {
	resource, subresource, _ := strings.Cut(m.Resource, "/")
	resource, group, qualified := strings.Cut(resource, ".")
	if m.Group != nil {
		group, qualified = *m.Group, true
	}
	return m.Resource == "" ||
		resource == r.Resource && (!qualified || group == r.Group) && (subresource == r.Subresource || subresource == "*")
}

// NeedsAnswer reports whether `where` can be decided only once the request is answered.
func (m *Match) NeedsAnswer() bool {
	return m.reads("request.code") || m.reads("request.changed") || m.reads("request.reply")
}

// PicksObject reports whether the match tells one object from another.
func (m *Match) PicksObject() bool {
	return m.Name != "" || m.reads("request.object") || m.reads("request.name") || m.reads("request.namespace")
}

func (m *Match) reads(path string) bool {
	return m.Where != nil && m.Where.Program != nil && m.Where.Reads(path)
}

// FitsPod reports whether a pod fits. With no container, any of the pod's will do.
func (m *Match) FitsPod(pod *corev1.Pod, container *corev1.Container) bool {
	if container != nil {
		return m.Pod.Fits(pod) && Glob(m.Container, container.Name) && Glob(m.Image, container.Image)
	}
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			if m.FitsPod(pod, &containers[i]) {
				return true
			}
		}
	}
	return false
}

func (m *Match) String() string {
	var parts []string
	add := func(label, value string) {
		if value != "" {
			parts = append(parts, label+value)
		}
	}
	add("webhook ", m.Webhook)
	for _, value := range []string{string(m.Verb), m.Resource, m.Fake, m.Op, m.Method, m.Path, m.Name} {
		add("", value)
	}
	if m.Pod != nil {
		add("pod ", m.Pod.Text)
	}
	if m.Replica != 0 {
		add("of replica ", strconv.Itoa(m.Replica))
	}
	add("container ", m.Container)
	add("image ", m.Image)
	if m.Where != nil {
		add("where ", strings.Join(strings.Fields(m.Where.Source), " "))
	}
	return cmp.Or(strings.Join(parts, " "), "any request")
}

// A PodSelector is a name glob, or labels as a map or as "app=x".
type PodSelector struct {
	Text string
	// Labels is nil for a glob.
	Labels labels.Selector
	// uid, if set, is that of the only pod that fits.
	uid types.UID
}

// OnlyPod selects one pod, and no later one of its name.
func OnlyPod(pod *corev1.Pod) *PodSelector { return &PodSelector{Text: pod.Name, uid: pod.UID} }

// PodsNamed selects pods by a glob.
func PodsNamed(pattern string) *PodSelector { return &PodSelector{Text: pattern} }

// ParsePodSelector reads labels, such as "app=x", or else a glob.
func ParsePodSelector(text string) (s *PodSelector, err error) {
	if s = PodsNamed(text); strings.ContainsAny(text, "=(") {
		s.Labels, err = labels.Parse(text)
	}
	return s, err
}

// Fits reports whether the pod is selected. A nil selector selects every pod.
func (s *PodSelector) Fits(pod *corev1.Pod) bool {
	switch {
	case s == nil:
		return true
	case s.uid != "":
		return pod.UID == s.uid
	case s.Labels != nil:
		return s.Labels.Matches(labels.Set(pod.Labels))
	}
	// At admission a pod may have no name yet.
	return Glob(s.Text, cmp.Or(pod.Name, pod.GenerateName))
}

// Glob is path.Match, except that * also crosses slashes and "" fits anything.
func Glob(pattern, name string) bool {
	if pattern == "" || pattern == name {
		return true
	}
	ok, _ := path.Match(strings.ReplaceAll(pattern, "/", "\x00"), strings.ReplaceAll(name, "/", "\x00"))
	return ok
}

// ServesHost reports whether a call to host reaches the fake.
func (f *Fake) ServesHost(host string) bool {
	for _, pattern := range f.Hosts {
		if host != "" && Glob(strings.ToLower(pattern), host) {
			return true
		}
	}
	return false
}
