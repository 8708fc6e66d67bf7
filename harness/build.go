package harness

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/yaml"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// A Scenario is one that is built in Go. It means what the same keys do in a
// file, with paths relative to the working directory.
type Scenario struct {
	Name       string
	Steps      []Step
	Invariants []Invariant
	// YAML has any other top-level keys, such as "include: [invariants.yaml]".
	YAML string
}

// An Invariant has Always, Eventually or Never. Its expressions are CEL.
type Invariant struct {
	Name       string `json:"name"`
	Each       string `json:"each,omitempty"`
	When       string `json:"when,omitempty"`
	Always     string `json:"always,omitempty"`
	Eventually string `json:"eventually,omitempty"`
	Never      Match  `json:"never,omitzero"`
}

// A Fault is what [Inject] arms. For keys beyond these, use [YAML].
type Fault struct {
	Name  string `json:"name"`
	Match Match  `json:"match"`
	// Do is an action such as "reject", "hold" or "crash-after".
	Do string `json:"do"`
	// Times is how often it strikes: once by default, and without limit if negative.
	Times int `json:"-"`
	Code  int `json:"code,omitempty"`
}

// A Match picks requests, watches, calls to a fake, or pods.
type Match struct {
	Verb      string `json:"verb,omitempty"`
	Resource  string `json:"resource,omitempty"`
	Name      string `json:"name,omitempty"`
	Where     string `json:"where,omitempty"`
	Fake      string `json:"fake,omitempty"`
	Op        string `json:"op,omitempty"`
	Pod       string `json:"pod,omitempty"`
	Container string `json:"container,omitempty"`
}

// A Step is made by one of the functions that return it.
type Step struct {
	render func(*runtime.Scheme) (any, error)
}

type keys = map[string]any

func step(key string, value any) Step {
	return Step{func(*runtime.Scheme) (any, error) { return keys{key: value}, nil }}
}

// Apply creates or updates an object as the user. A typed object must be known to Options.Manager.Scheme, or be Kubernetes' own.
func Apply(object runtime.Object) Step {
	object = object.DeepCopyObject()
	return Step{func(scheme *runtime.Scheme) (any, error) {
		kind, err := apiutil.GVKForObject(object, scheme)
		if err != nil {
			if kind, _ = apiutil.GVKForObject(object, clientgoscheme.Scheme); kind.Empty() {
				return nil, err
			}
		}
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
		manifest := unstructured.Unstructured{Object: fields}
		manifest.SetGroupVersionKind(kind)
		// Go types write these even when they are not set.
		unstructured.RemoveNestedField(manifest.Object, "status")
		unstructured.RemoveNestedField(manifest.Object, "metadata", "creationTimestamp")
		return keys{"apply": manifest.Object}, err
	}}
}

// Delete deletes an object as the user.
func Delete(kind, name string) Step { return step("delete", keys{"kind": kind, "name": name}) }

// Assert waits until a CEL expression is true.
func Assert(expression string) Step { return step("assert", expression) }

// Inject arms a fault.
func Inject(fault Fault) Step {
	var times any = cmp.Or(fault.Times, 1)
	if fault.Times < 0 {
		times = "all"
	}
	return step("inject", struct {
		Fault
		Times any `json:"times"`
	}{fault, times})
}

// Await waits until the named fault has fired.
func Await(fault string) Step { return step("await", fault) }

// Heal ends the named fault.
func Heal(fault string) Step { return step("heal", fault) }

// Settle waits for quiet.
func Settle() Step { return step("settle", keys{}) }

// YAML is any step as a file has it, such as "controller: restart".
func YAML(text string) Step {
	return Step{func(*runtime.Scheme) (value any, err error) {
		err = yaml.UnmarshalStrict([]byte(text), &value)
		return value, err
	}}
}

// Build checks scenarios that are built in Go. A mistake is placed by line in the scenario's [Scenario.Text].
func Build(options Options, scenarios ...Scenario) (*Suite, error) {
	texts, paths := map[string][]byte{}, []string{}
	for _, s := range scenarios {
		path := scenario.Absolute(strings.ReplaceAll(s.Name, "/", "-") + " (in Go)")
		if s.Name == "" || texts[path] != nil {
			return nil, fmt.Errorf("each scenario needs a name of its own, which %q is not", s.Name)
		}
		text, err := s.Text(options.scheme())
		if err != nil {
			return nil, err
		}
		texts[path], paths = []byte(text), append(paths, path)
	}
	return loadSuite(options, paths, texts)
}

// Text is the scenario as a file, for the command to run or explore. The scheme may be nil.
func (s Scenario) Text(scheme *runtime.Scheme) (string, error) {
	steps := make([]any, len(s.Steps))
	for i, step := range s.Steps {
		if step.render == nil {
			return "", fmt.Errorf("scenario %s: step %d is empty", s.Name, i+1)
		}
		var err error
		if steps[i], err = step.render(cmp.Or(scheme, clientgoscheme.Scheme)); err != nil {
			return "", fmt.Errorf("scenario %s: step %d: %w", s.Name, i+1, err)
		}
	}
	text, err := yaml.Marshal(keys{"apiVersion": scenario.APIVersion, "kind": "Scenario", "name": s.Name, "steps": steps})
	if len(s.Invariants) > 0 {
		invariants, _ := yaml.Marshal(keys{"invariants": s.Invariants}) // plain text
		text = append(text, invariants...)
	}
	return string(text) + s.YAML, err
}

func configText(names, manifests []string) []byte {
	var controllers []keys
	for _, name := range names {
		controllers = append(controllers, keys{"name": name})
	}
	text, _ := yaml.Marshal(keys{"apiVersion": scenario.APIVersion, "kind": "Config", "controllers": controllers, "manifests": manifests}) // plain text
	return text
}
