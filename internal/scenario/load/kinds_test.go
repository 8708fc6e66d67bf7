package load

import (
	"strings"
	"testing"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

const widgetCRD = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  names: {kind: Widget, plural: widgets}
  versions:
    - name: v1
      served: true
      schema:
        openAPIV3Schema:
          properties:
            spec: {properties: {size: {}, replicas: {}, ports: {type: array, items: {properties: {port: {}}}}, disk: {properties: {class: {}}}}}
    - name: v1beta1
      served: true
      schema: {openAPIV3Schema: {properties: {spec: {properties: {sizes: {}}}}}}
`

func notebook(rest string) string {
	return "{apiVersion: kubeflow.org/v1, kind: Notebook, metadata: {name: a}, " + rest + "}\n"
}

// The steps with no want are right, or may be.
func TestKindsAndFields(t *testing.T) {
	apply := func(apiVersion, kind, rest string) string {
		return "apply: {apiVersion: " + apiVersion + ", kind: " + kind + ", metadata: {name: a}, " + rest + "}"
	}
	widget := func(rest string) string { return apply("example.com/v1", "Widget", rest) }
	for _, tc := range []struct{ step, want string }{
		{widget("spec: {size: 1, replcias: 1}"), `Widget.spec has no field "replcias"; did you mean "replicas"?`},
		{widget("spec: {ports: [{Port: 1}]}"), `Widget.spec.ports[] has no field "Port"; did you mean "port"?`},
		{widget("spec: {size: 1, class: a}"), `Widget.spec has no field "class"; it belongs in Widget.spec.disk`},
		{widget("spec: {disk: {size: 1}}"), `Widget.spec.disk has no field "size"; it belongs one level up, in Widget.spec`},
		{widget("spec: {colour: red}"), `Widget.spec has no field "colour"; the choices are disk, ports, replicas, size`},
		{widget("data: {}"), `Widget has no field "data"`},
		{"apply: {apiVersion: example.com/v1, kind: Widget, metadata: {name: a, tags: {}}}", `Widget.metadata has no field "tags"`},
		{apply("example.com/v1beta1", "Widget", "spec: {size: 1}"), `Widget.spec has no field "size"; did you mean "sizes"?`},
		{apply("apps/v1", "Deployment", "spec: {replicas: 1, colour: red}"), `Deployment.spec has no field "colour"`},
		{widget("spec: {size: 1, colour: red}"), ""},
		{widget("spec: {size: 1, sizes: [1]}"), ""},
		{widget("spec: {class: a, disk: {class: a}}"), ""},
		{apply("example.com/v1beta1", "Widget", "spec: {sizes: [1]}"), ""},
		{apply("autoscaling/v1", "HorizontalPodAutoscaler", "spec: {targetCPUUtilizationPercentage: 1}"), ""},
		{"{" + widget("spec: {replcias: 1}") + ", refused: 422}", ""},
		{"apply: {apiVersion: apps/v1, kind: Deployment, metadata: {name: a, uid: u}, spec: {replicas: 1, future: 1}}", ""},

		{apply("example.com/v1", "Widgte", ""), `unknown kind "Widgte"; did you mean "Widget"?`},
		{apply("exmaple.com/v1", "Widget", ""), `exmaple.com/v1 has no kind "Widget"; did you mean Widget in example.com/v1?`},
		{apply("v1", "Deployment", ""), `v1 has no kind "Deployment"; did you mean Deployment in apps/v1?`},
		{apply("apps/v1", "Gadget", ""), `apps/v1 has no kind "Gadget"`},
		{"patch: {kind: Widgett, name: a, merge: {}}", `unknown kind "Widgett"; did you mean "Widget"?`},
		{"delete: {kind: Deployment.app, name: a}", `unknown kind "Deployment.app"; did you mean "Deployment.apps"?`},
		{"assert: {resource: {kind: Pdo}}", `unknown kind "Pdo"; did you mean "Pod"?`},
		{"assert: list('Sevrice') == []", `unknown kind "Sevrice"; did you mean "Service"?`},
		{"await: {resource: widgtes/status}", `unknown resource "widgtes"; did you mean "widgets"?`},
		{"settle: {}\ninvariants: [{name: a, each: Wigdet, always: 'true'}]", `unknown kind "Wigdet"; did you mean "Widget"?`},
		{"await: {resource: rules}", `unknown resource "rules"; did you mean "roles"? If a controller installs it, add its group, as in rules.example.com`},
		{"await: {resource: rules.example.com}", ""},
		{"await: {resource: rules}\n  - " + apply("other.example/v1", "Rule", ""), ""},
		{"delete: {kind: Gizmo, name: a}", ""},
		{apply("example.com/v1", "Gizmo", ""), ""},
		{apply("serving.example.dev/v1", "Service", "spec: {traffic: []}"), ""},
	} {
		t.Run(tc.step, func(t *testing.T) {
			err := refusal(t, tree{"crd.yaml": widgetCRD, "s.yaml": scenarioHead + "steps:\n  - " + tc.step + "\n"})
			switch {
			case tc.want == "":
				must(t, err)
			case strings.Contains(tc.step, "\n"):
				wantMistakes(t, err, "s.yaml:5: "+tc.want)
			default:
				wantMistakes(t, err, "s.yaml:4: "+tc.want)
			}
		})
	}
}

func TestFieldMistakesHaveTheirOwnLines(t *testing.T) {
	wantMistakes(t, refusal(t, tree{
		"crd.yaml": widgetCRD,
		"w.yaml":   "apiVersion: example.com/v1\nkind: Widget\nmetadata:\n  name: a\nspec:\n  sise: 1\n  ports:\n    - port: 1\n    - prot: 2\n",
		"s.yaml":   scenarioHead + "steps:\n  - apply: w.yaml\n  - patch:\n      kind: Widget\n      name: a\n      merge:\n        spec:\n          colour: red\n",
	}), `s.yaml:10: Widget.spec has no field "colour"`, `w.yaml:6: Widget.spec has no field "sise"`, `w.yaml:9: Widget.spec.ports[] has no field "prot"`)
}

func TestDerivedScenariosMayNameWhatOnlyTheClusterHas(t *testing.T) {
	source := tree{"s.yaml": scenarioHead + oneStep}.load(t, Options{}, "s.yaml")[0]
	value := source.Value()
	value.Steps = append(value.Steps, scenario.Step{Await: &scenario.Await{Match: scenario.Match{Resource: "rules"}}})
	loaded := derive(t, source, value, source.File())
	equal(t, "scenario", describe(loaded.Sample), "settle; await rules")
}
