package load

import (
	"encoding/json"
	"path"
	"reflect"
	"regexp"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// A shape is a JSON Schema, in draft 7, which editors know best.
type shape struct {
	Schema      string   `json:"$schema,omitempty"`
	Ref         string   `json:"$ref,omitempty"`
	Description string   `json:"description,omitempty"`
	Type        []string `json:"type,omitempty"`
	Enum        []string `json:"enum,omitempty"`
	Pattern     string   `json:"pattern,omitempty"`
	Minimum     *int     `json:"minimum,omitempty"`
	Items       *shape   `json:"items,omitempty"`
	MinItems    int      `json:"minItems,omitempty"`
	Required    []string `json:"required,omitempty"`

	Properties map[string]shape `json:"properties,omitempty"`
	// Others is false, or a shape.
	Others any `json:"additionalProperties,omitempty"`

	AnyOf       []shape          `json:"anyOf,omitempty"`
	AllOf       []shape          `json:"allOf,omitempty"`
	If          *shape           `json:"if,omitempty"`
	Then        *shape           `json:"then,omitempty"`
	Definitions map[string]shape `json:"definitions,omitempty"`
}

// Schema returns a JSON Schema for scenario, config and invariant files. It knows
// their keys and values, but not the rules between them, which Load checks.
func Schema() []byte {
	defined := definitions{"variable": {Type: types("string"), Pattern: writtenVar.String()}}
	root := shape{
		Schema: "http://json-schema.org/draft-07/schema#", Description: "A scenario, a config or a list of invariants for unsettle.",
		Type: types("object"), Required: []string{"apiVersion", "kind"}, Definitions: defined,
	}
	var kindNames []string
	for _, file := range []struct {
		kind   string
		goType reflect.Type
	}{{"Scenario", reflect.TypeFor[scenario.Scenario]()}, {"Config", reflect.TypeFor[scenario.Config]()}, {"Invariants", reflect.TypeFor[invariantsFile]()}} {
		kindNames = append(kindNames, file.kind)
		root.AllOf = append(root.AllOf, shape{
			If:   &shape{Required: []string{"kind"}, Properties: map[string]shape{"kind": {Enum: []string{file.kind}}}},
			Then: new(defined.of(file.goType)),
		})
	}
	root.Properties = map[string]shape{"apiVersion": {Enum: []string{scenario.APIVersion}}, "kind": {Enum: kindNames}}
	text, _ := json.MarshalIndent(root, "", "  ") // shapes always marshal
	return append(text, '\n')
}

func types(names ...string) []string { return names }

func refTo(name string) shape { return shape{Ref: "#/definitions/" + name} }

func orVariable(shapes ...shape) shape { return shape{AnyOf: append(shapes, refTo("variable"))} }

var anyScalar = shape{Type: types("string", "number", "boolean")}

type definitions map[string]shape

// of follows decoder.decode.
func (defined definitions) of(t reflect.Type) shape {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch target := reflect.New(t).Interface().(type) {
	case *scenario.Duration, *scenario.Times, *scenario.Expr, *scenario.Path, *scenario.Command, *scenario.PodSelector, *scenario.Labels, *scenario.Objects, *scenario.Chaos:
		return defined.define(t, func() shape { return defined.ofCustom(target) })
	case enum:
		return defined.define(t, func() shape {
			return orVariable(shape{Enum: target.Choices()}, shape{Type: types("string"), Pattern: inAnyCase(target.Choices())})
		})
	case json.Unmarshaler:
		return shape{}
	}
	switch t.Kind() {
	case reflect.Struct:
		return defined.define(t, func() shape { return defined.ofStruct(t) })
	case reflect.String:
		return defined.named("text", func() shape { return shape{Type: append(types("null"), anyScalar.Type...)} })
	case reflect.Bool:
		return defined.named("boolean", func() shape { return orVariable(shape{Type: types("boolean", "null")}) })
	case reflect.Int, reflect.Int32, reflect.Int64:
		return defined.named("count", func() shape { return orVariable(shape{Type: types("integer", "null"), Minimum: new(0)}) })
	case reflect.Slice:
		return shape{Type: types("array", "null"), Items: new(defined.of(t.Elem()))}
	case reflect.Map:
		return shape{Type: types("object", "null"), Others: defined.of(t.Elem())}
	}
	return shape{}
}

func (defined definitions) define(t reflect.Type, build func() shape) shape {
	return defined.named(strings.TrimPrefix(strings.TrimPrefix(path.Base(t.PkgPath())+"."+t.Name(), "scenario."), "load."), build)
}

func (defined definitions) named(name string, build func() shape) shape {
	if _, ok := defined[name]; !ok {
		defined[name] = shape{} // a type may contain itself
		defined[name] = build()
	}
	return refTo(name)
}

func (defined definitions) ofStruct(t reflect.Type) shape {
	full := shape{Type: types("object", "null"), Properties: map[string]shape{}, Others: false}
	var short shape
	target, isAbbreviated := reflect.New(t).Interface().(abbreviated)
	for key, index := range layoutOf(t).fields {
		value, owner := defined.of(t.FieldByIndex(index).Type), t
		if isAbbreviated && key == target.Shorthand() {
			short = value
		}
		if depth := len(index) - 1; depth > 0 {
			owner = t.FieldByIndex(index[:depth]).Type
		}
		if text := descriptions[owner][key]; text != "" && value.Ref != "" {
			value = shape{Description: text, AllOf: []shape{value}} // what stands beside $ref is ignored
		} else {
			value.Description = text
		}
		full.Properties[key] = value
	}
	if isAbbreviated && shortForm(t, target) == yaml.SequenceNode {
		return shape{AnyOf: []shape{full, short}}
	}
	if isAbbreviated {
		return shape{AnyOf: []shape{full, {Type: anyScalar.Type, AllOf: []shape{short}}}}
	}
	return full
}

// ofCustom allows anything for a type that it does not know.
func (defined definitions) ofCustom(target any) shape {
	text := defined.of(reflect.TypeFor[string]())
	switch target.(type) {
	case *scenario.Duration:
		return orVariable(shape{Type: types("number", "string"), Minimum: new(0), Pattern: `^([0-9.]+|([0-9.]+(ns|us|µs|ms|s|m|h))+)$`})
	case *scenario.Times:
		return orVariable(shape{Type: types("integer", "string"), Minimum: new(1), Pattern: `^[1-9][0-9]*$`}, shape{Enum: []string{"all"}})
	case *scenario.Expr, *scenario.Path:
		return anyScalar
	case *scenario.Command:
		return shape{Type: types("array"), MinItems: 1, Items: &text}
	case *scenario.PodSelector:
		return shape{Type: append(types("object"), anyScalar.Type...)}
	case *scenario.Labels:
		return shape{Type: types("object", "array", "null"), Others: text, Items: &text}
	case *scenario.Objects:
		return shape{Type: types("string", "object", "array"), Required: []string{"kind"}, MinItems: 1, Items: new(refTo("Objects"))}
	case *scenario.Chaos:
		return defined.of(reflect.TypeFor[scenario.Objects]())
	}
	return shape{}
}

// inAnyCase is a pattern for the words. Patterns in a schema have no flags.
func inAnyCase(words []string) string {
	var pattern strings.Builder
	for _, r := range strings.Join(words, "|") {
		if unicode.IsLetter(r) {
			pattern.WriteString("[" + string(unicode.ToUpper(r)) + string(unicode.ToLower(r)) + "]")
		} else if r == '|' {
			pattern.WriteRune(r)
		} else {
			pattern.WriteString(regexp.QuoteMeta(string(r)))
		}
	}
	return "^(" + pattern.String() + ")$"
}

// descriptions are what an editor shows for a key, by the type that declares it.
var descriptions = map[reflect.Type]map[string]string{
	reflect.TypeFor[scenario.Config](): {
		"vars":        "Values for ${NAME}. --set outranks them, and one without a value must be set.",
		"controllers": "The programs under test.",
		"standIns":    "Kinds of other projects, as group/version/Kind, that get a CRD which takes any fields.",
		"manifests":   "Files, folders, kustomizations, charts or commands whose objects are installed.",
		"samples":     "The files whose objects a hunt starts from. By default it takes the project's plainest.",
		"kubernetes":  "The release to run, such as 1.34.3.",
		"accept":      "What a hunt or an exploration would report, and is by design.",
	},
	reflect.TypeFor[scenario.Acceptance](): {"cause": "The cause, as the finding gives it.", "reason": "Why it is by design."},
	reflect.TypeFor[scenario.Manifest]():   {"command": "A command that prints objects.", "helm": "More arguments for helm template, if the path is a chart."},
	reflect.TypeFor[scenario.Program](): {
		"command":    "The program and its arguments. A bare name is looked up on PATH.",
		"build":      "A Go package to compile and run, in place of a command.",
		"buildFlags": "Flags for go build, such as -tags=all.",
		"files":      "Files of the project that its image would have, by their paths there.",
		"race":       "Build with the race detector.",
		"args":       "More arguments.",
		"env":        "Environment variables.",
	},
	reflect.TypeFor[scenario.Controller](): {
		"deployment":  "Its Deployment in the manifests, where that cannot be guessed, or none.",
		"container":   "Its container in that Deployment.",
		"replicas":    "How many processes to run.",
		"webhookPort": "Where it serves webhooks, if the manifests do not say.",
		"isolate":     "false keeps it out of private namespaces.",
		"external":    "You start it yourself.",
	},
	reflect.TypeFor[scenario.Settings](): {
		"deadline":  "How long the controller has after the last step or fault.",
		"quiet":     "The silence after which a run counts as settled.",
		"patience":  "How long it has where the waiting can be skipped, and no deadline is given.",
		"clock":     "Whether to skip the time in which nothing happens.",
		"disable":   "Built-in invariants to turn off.",
		"ignore":    "Field paths whose changes do not count, such as a heartbeat.",
		"mask":      "Field paths that checks and searches do not compare.",
		"kubelet":   "How fast the fake node moves pods along.",
		"cluster":   "The fake nodes: how many, in how many zones, with what labels and room.",
		"admission": "Containers to add to pods, as a service mesh does, or a merge patch for each object of a kind.",
		"fakes":     "Stand-ins for outside services.",

		"upgradeKeepsPods": "An upgrade that replaces pods breaks survives-upgrade.",
	},
	reflect.TypeFor[scenario.Fake](): {
		"hosts":   "Globs of the host names, Service names and addresses that it answers for.",
		"pods":    "The pods that it answers for: a glob of their names, or their labels.",
		"ports":   "The only ports that it answers on.",
		"grpc":    "Replies to the methods of a descriptor set.",
		"program": "Your own server, for any protocol over TCP.",
		"exec":    "Rules that answer commands in its pods. The first that fits answers.",
		"logs":    "Rules that answer requests for its pods' logs.",
		"state":   "What each pod starts with. It is lost or kept as the pod's volumes are.",
		"group":   "What the pods of one owner share.",
		"agent":   "Rules that each running pod follows whenever anything changes.",
	},
	reflect.TypeFor[scenario.Effect](): {
		"when": "CEL that must be true for the rule to fit.",
		"set":  "New values for state.NAME or group.NAME.",
	},
	reflect.TypeFor[scenario.FakeProgram](): {
		"perPod": "Run a process for each pod, which starts and dies with it.",
		"clock":  "skip lets time be skipped while the program is idle. Its own clock stays real.",
	},
	reflect.TypeFor[scenario.Scenario](): {
		"name":         "By default, the file's name.",
		"config":       "The config file. By default, the nearest unsettle.yaml.",
		"base":         "The release to start on: a git ref, or a config or a binary.",
		"vars":         "Values for ${NAME}, over those of the config.",
		"include":      "Files of kind Invariants.",
		"steps":        "What happens, in order. Each step has one action.",
		"invariants":   "What must hold, beside the built-in invariants.",
		"checks":       "The checks of unsettle hunt to judge the run by.",
		"labels":       "For selecting scenarios on the command line.",
		"knownFailure": "Where the failure is tracked. A violation then does not fail the build.",
	},
	reflect.TypeFor[scenario.Step](): {
		"apply":             "Create or update objects as the user: a path, an object or a list.",
		"patch":             "Send a merge patch as the user.",
		"delete":            "Delete an object as the user.",
		"scale":             "Set a workload's replicas, as an autoscaler does.",
		"rolloutRestart":    "Replace a workload's pods, as kubectl rollout restart does.",
		"evict":             "Evict a pod as the user, once its disruption budget allows.",
		"node":              "Cordon, uncordon, drain, lose or recover nodes.",
		"assert":            "Wait until a CEL expression is true, or an object has the given fields.",
		"inject":            "Arm a fault.",
		"heal":              "End the named fault, and release what it holds.",
		"await":             "Wait until the named fault has fired, or a request fits a match.",
		"settle":            "Wait for quiet.",
		"controller":        "Stop, start or restart the controller. Stopping is SIGKILL.",
		"controllerManager": "Pause or resume Kubernetes' own controllers.",
		"kubelet":           "Change the fake node's pace.",
		"fake":              "Change how a fake behaves.",
		"connect":           "Wait until a Service answers an HTTP request.",
		"chaos":             "Start Chaos Mesh experiments.",
		"upgrade":           "Replace the controller's program or, if empty, go from the base to the config's own controllers and manifests.",
		"rollback":          "Put the base in again.",
		"advance":           "Let this much time pass, for the controller and the cluster.",
		"mayBeRefused":      "If the server refuses this write, the run ends there and passes.",
		"refused":           "The refusal that this write must meet.",
	},
	reflect.TypeFor[scenario.Fault](): {
		"match":     "The requests, watches, calls or pods to strike.",
		"do":        "What happens to them.",
		"skip":      "How many that fit to let pass first.",
		"times":     "How often to strike: a number, or all.",
		"for":       "How long the fault lasts from its first firing.",
		"after":     "A request that must come first.",
		"permanent": "The fault is not healed when the steps end.",
		"by":        "The length of a delay.",
		"then":      "What happens to a held request on release.",
	},
	reflect.TypeFor[scenario.Match](): {
		"verb":     "An API verb. write is create, update, patch or delete.",
		"resource": "A plural, perhaps with a subresource, as in pods/status.",
		"name":     "A glob of the object's name.",
		"where":    "CEL on request.",
		"fake":     "The name of a fake.",
		"pod":      "A glob of the pod's name, or its labels.",
	},
	reflect.TypeFor[scenario.Invariant](): {
		"each":       "A kind, whose objects are bound to self and oldSelf.",
		"when":       "CEL that says when the invariant applies.",
		"always":     "CEL that is true of every revision.",
		"eventually": "CEL that becomes true, and stays so, once the faults end.",
		"after":      "The request that triggers never or followedBy.",
		"never":      "A request that must not be made.",
		"followedBy": "A request that must follow the trigger.",
	},
}
