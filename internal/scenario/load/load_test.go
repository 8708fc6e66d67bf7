package load

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

const exampleScenario = scenarioHead + `name: status-writes-dropped
description: The API server refuses status writes until the pod is ready. CONNECT must still come.
include: [invariants.yaml]           # kind: Invariants, with an invariants list
steps:
  - inject:
      name: dropped
      match: {verb: write, resource: notebooks/status}
      do: reject
      times: all
  - apply: notebook.yaml             # a file, or an object written inline
  - await: {verb: write, resource: notebooks/status, where: request.object.status.readyReplicas == 1}
  - heal: dropped
  - patch: {kind: Notebook, name: test, merge: {metadata: {annotations: {touched: "1"}}}}
invariants:
  - name: connect-ready
    each: Notebook
    when: "!has(self.metadata.deletionTimestamp)"
    eventually: self.status.readyReplicas == 1
`

func describe(s *scenario.Scenario) string {
	var parts []string
	for _, step := range s.Steps {
		parts = append(parts, step.String())
	}
	for _, invariant := range s.Invariants {
		parts = append(parts, invariant.Name)
	}
	return strings.Join(parts, "; ")
}

func TestExampleFiles(t *testing.T) {
	source := tree{
		"bin/controllers":           "",
		"controllers/crds/crd.yaml": notebookCRD,
		"scenarios/nb/unsettle.yaml": configHead + `vars: {DEFECT: none}
controllers:
  - name: notebook
    command: [../../bin/controllers, "--defect=${DEFECT}"]
    env: {ENABLE_CULLING: "false"}
manifests: [../../controllers/crds]
kubernetes: 1.34.3
`,
		"scenarios/nb/s.yaml":          exampleScenario,
		"scenarios/nb/invariants.yaml": invariantsHead + "invariants: [{name: shared, always: 'true'}]",
		"scenarios/nb/notebook.yaml":   "{apiVersion: kubeflow.org/v1, kind: Notebook, metadata: {name: test}}",
	}.load(t, Options{Set: map[string]string{"DEFECT": "x"}}, "scenarios")[0]

	s := source.Sample
	equal(t, "ID", source.ID(), "nb/status-writes-dropped")
	equal(t, "scenario", describe(s), "inject dropped; apply Notebook/test; "+
		"await write notebooks/status where request.object.status.readyReplicas == 1; heal dropped; "+
		`patch Notebook/test {"metadata":{"annotations":{"touched":"1"}}}; shared; connect-ready`)
	command := s.Config.Controllers[0].Command
	equal(t, "command", scenario.Display(command[0])+" "+command[1], "bin/controllers --defect=x")
	equal(t, "working directory", scenario.Display(s.Config.Dir), "scenarios/nb")
	equal(t, "deadline", time.Duration(s.Deadline), scenario.DefaultDeadline)
	equal(t, "release", s.Config.Kubernetes, "1.34.3")
}

func TestFindsEachScenarioOnce(t *testing.T) {
	sources := tree{
		"a/two.yaml":       scenarioHead + "name: one\n" + oneStep + "---\n" + scenarioHead + "name: two\n" + oneStep,
		"a/b/unnamed.yaml": scenarioHead + oneStep,
		"a/template.yaml":  "{{ if }}: [",
		"a/.out/old.yaml":  scenarioHead + oneStep,
	}.load(t, Options{}, "a", "a/two.yaml")
	var got []string
	for _, source := range sources {
		got = append(got, fmt.Sprint(source.ID(), " ", source.SharesFile()))
	}
	equal(t, "scenarios", strings.Join(got, ", "), "b/unnamed false, a/one true, a/two true")
}

func TestConfigLookup(t *testing.T) {
	config := func(name string) string { return configHead + strings.Replace(oneController, "main", name, 1) }
	files := tree{
		"a/unsettle.yml": config("near"), "other.yaml": config("other"), "flag.yaml": config("flag"),
		"a/b/s.yaml": scenarioHead + oneStep, "c/s.yaml": scenarioHead + oneStep,
		"a/own.yaml": scenarioHead + "config: ../other.yaml\n" + oneStep,
	}
	for _, tc := range []struct{ path, flag, want string }{
		{"a/b/s.yaml", "", "near"},
		{"c/s.yaml", "", "main"},
		{"a/own.yaml", "", "other"},
		{"a/own.yaml", "flag.yaml", "flag"},
	} {
		t.Run(tc.want, func(t *testing.T) {
			equal(t, "controller", files.load(t, Options{Config: tc.flag}, tc.path)[0].Sample.Config.Controllers[0].Name, tc.want)
		})
	}
	t.Run("none", func(t *testing.T) {
		files.enter(t)
		if err := os.Remove("unsettle.yaml"); err != nil {
			t.Fatal(err)
		}
		_, err := Load([]string{"c"}, Options{})
		wantMistakes(t, err, "c/s.yaml:1: there is no unsettle.yaml in this folder or above it")
	})
}

func TestSettingsMerge(t *testing.T) {
	files := tree{
		"unsettle.yaml": configHead + oneController + "deadline: 5s\nquiet: 1s\ndisable: [settles]\n",
		"s.yaml":        scenarioHead + oneStep + "deadline: 7s\ndisable: [no-crash]\n",
	}
	s := files.load(t, Options{}, "s.yaml")[0].Sample
	equal(t, "settings", fmt.Sprint(s.Deadline.Or(0), s.Quiet.Or(0), s.Disable), "7s 1s [settles no-crash]")
	s = files.load(t, Options{Deadline: scenario.Duration(time.Minute)}, "s.yaml")[0].Sample
	equal(t, "deadline from the flag", s.Deadline.Or(0), time.Minute)
}

func TestIncludesAreReadOnce(t *testing.T) {
	file := func(name, include string) string {
		return invariantsHead + "include: [" + include + "]\ninvariants: [{name: " + name + ", always: 'true'}]\n"
	}
	s := tree{
		"s.yaml":     scenarioHead + "include: [lib/a.yaml, lib/b.yaml]\n" + oneStep,
		"lib/a.yaml": file("a", "c.yaml"), "lib/b.yaml": file("b", "c.yaml"), "lib/c.yaml": file("c", ""),
	}.load(t, Options{}, "s.yaml")[0].Sample
	equal(t, "scenario", describe(s), "settle; c; a; b")
}

func TestManifests(t *testing.T) {
	for name, tc := range map[string]struct {
		path  string
		files tree
		want  string
	}{
		"file":   {"m.yaml", tree{"m.yaml": configMap("a") + "---\n---\n" + configMap("b")}, "a b"},
		"folder": {"m", tree{"m/1.yml": configMap("a"), "m/2.json": configMap("b"), "m/README.md": "text"}, "a b"},
		"kustomization": {"m", tree{
			"m/kustomization.yaml": "namePrefix: x-\nresources: [a.yaml]\n",
			"m/a.yaml":             "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n", "m/unlisted.yaml": configMap("b"),
		}, "x-a"},
		"List":       {"m.yaml", tree{"m.yaml": "kind: List\nitems:\n- " + configMap("a") + "- " + configMap("b")}, "a b"},
		"empty List": {"m.yaml", tree{"m.yaml": "kind: List\nitems:\n---\n" + configMap("a")}, "a"},
		"pasted":     {"m.yaml", tree{"m.yaml": configMap("a, uid: u, resourceVersion: '7', managedFields: [{}]")}, "a"},
	} {
		t.Run(name, func(t *testing.T) {
			tc.files["unsettle.yaml"] = configHead + oneController + "manifests: [" + tc.path + "]\n"
			tc.files["s.yaml"] = scenarioHead + oneStep
			var names []string
			for _, object := range tc.files.load(t, Options{Output: output}, "s.yaml")[0].Sample.Config.Install.Objects {
				names = append(names, object.GetName())
				equal(t, "metadata", fmt.Sprint(object.Object["metadata"]), "map[name:"+object.GetName()+"]")
			}
			equal(t, "objects", strings.Join(names, " "), tc.want)
		})
	}
}

func TestVars(t *testing.T) {
	source := tree{
		"unsettle.yaml": configHead + oneController + "vars: {A: config, B: config, C: config, N: 3}\n",
		"s.yaml":        scenarioHead + "vars: {B: own, C: own, D: '${A}-${NAMESPACE}'}\nsteps: [{apply: o.yaml}]\n",
		"o.yaml": "{apiVersion: example.com/v1, kind: X, metadata: {name: x}, spec: [${A}, ${B}, ${C}, ${D}, ${N}, '${N}', " +
			"'${PORT_web}', '${HOME} $A', 2020-01-01]}",
	}.load(t, Options{Set: map[string]string{"C": "a: [b"}}, "s.yaml")[0]
	s, err := source.Bind(func(name string) string { return "<" + name + ">" })
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "spec", fmt.Sprintf("%#v", (*s.Steps[0].Apply)[0].Object["spec"]),
		`[]interface {}{"config", "own", "a: [b", "config-<NAMESPACE>", 3, "3", "<PORT_web>", "${HOME} $A", "2020-01-01"}`)
	equal(t, "Uses(PORT_web)", source.Uses("PORT_web"), true)
	equal(t, "Uses(CERT_DIR)", source.Uses("CERT_DIR"), false)
}

func TestSetPathIsRelativeToTheShell(t *testing.T) {
	s := tree{
		"a/unsettle.yaml": configHead + oneController + "vars: {CRDS: }\nmanifests: ['${CRDS}']\n",
		"a/s.yaml":        scenarioHead + oneStep,
	}.load(t, Options{Set: map[string]string{"CRDS": "crd.yaml"}}, "a")[0].Sample
	equal(t, "manifest", scenario.Display(s.Config.Manifests[0].Path.Abs), "crd.yaml")
}

func TestSetThatNothingUses(t *testing.T) {
	tree{"s.yaml": scenarioHead + "vars: {IMAGE: a}\ndescription: ${IMAGE} # ${REMARK}\n" + oneStep}.enter(t)
	_, err := Load([]string{"s.yaml"}, Options{Set: map[string]string{"IMAGES": "", "NAMESPACE": "", "REMARK": ""}})
	wantMistakes(t, err,
		`--set IMAGES: nothing uses ${IMAGES}; did you mean "IMAGE"?`,
		"--set NAMESPACE: each run sets this itself",
		"--set REMARK: nothing uses ${REMARK}")
}
