package scaffold

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

// files maps paths to the text of files. An empty text leaves the file out.
type files map[string]string

func crd(kind, scope, spec string) string {
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %ss.example.com}, spec: {
  group: example.com, scope: %s, names: {kind: %s, plural: %[1]ss},
  versions: [{name: v1, served: true, schema: {openAPIV3Schema: {type: object, properties: {spec: %[4]s}}}}]}}`, strings.ToLower(kind), scope, kind, spec)
}

func object(version, kind, metadata, spec string) string {
	return fmt.Sprintf("apiVersion: example.com/%s\nkind: %s\nmetadata: {%s}\nspec: %s\n", version, kind, metadata, spec)
}

// enter writes the changes over a small kubebuilder project, and makes it the working directory.
func enter(t *testing.T, changes files) {
	t.Helper()
	t.Chdir(t.TempDir())
	all := files{
		"PROJECT":                           "layout: [go.kubebuilder.io/v4]",
		"cmd/main.go":                       client,
		"config/default/kustomization.yaml": "resources: [../crd]",
		"config/crd/kustomization.yaml":     "resources: [bases/web.yaml]",
		"config/crd/bases/web.yaml":         crds,
		"config/samples/web.yaml":           object("v1", "Web", "name: a", "{}"),
	}
	maps.Copy(all, changes)
	for path, text := range all {
		if text == "" {
			continue
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
			t.Fatal(err)
		}
	}
}

var crds = strings.Join([]string{
	crd("Web", "Namespaced", "{type: object, x-kubernetes-preserve-unknown-fields: true}"),
	crd("Zone", "Cluster", `{type: object, required: [size], properties: {size: {type: integer}, key: {type: string}},
  x-kubernetes-validations: [{rule: self.size != 13, message: unlucky}]}`),
}, "\n---\n")

const (
	deployment = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web-operator}, spec: {template: {spec: {containers: [{name: main, args: [--from-the-manifests]}]}}}}`
	secret     = "{apiVersion: v1, kind: Secret, metadata: {name: key}}"
	client     = "package main\nimport _ \"k8s.io/client-go/rest\"\nfunc main() {}"
	sample     = "config/samples/web.yaml"
)

// bare takes kubebuilder's files away, and adds others.
func bare(more files) files {
	all := files{"PROJECT": "", "go.mod": "module web", "config/default/kustomization.yaml": "", "config/crd/kustomization.yaml": "", "config/crd/bases/web.yaml": ""}
	maps.Copy(all, more)
	return all
}

// helm prints the chart's file "rendered", and then one for each flag. It fails if it lacks the flag that the file "demands" names.
func helm(_ context.Context, _ string, command ...string) (printed []byte, err error) {
	if command[2] == "helmless" {
		return nil, exec.ErrNotFound
	}
	chart, flags := command[3], command[5:]
	if demanded, err := os.ReadFile(filepath.Join(chart, "demands")); err == nil && !slices.Contains(flags, string(demanded)) {
		return nil, errors.New("exit status 1. Error: execution error at (web/templates/a.yaml:1:2): a region is needed")
	}
	printed, err = os.ReadFile(filepath.Join(chart, "rendered"))
	subcharts, _ := filepath.Glob(filepath.Join(chart, "charts", "*", "rendered"))
	for _, name := range append(subcharts, lists.Map(flags, func(flag string) string { return filepath.Join(chart, flag) })...) {
		more, _ := os.ReadFile(name)
		printed = append(append(printed, "\n---\n"...), more...)
	}
	return printed, err
}

func write(dir string, options Options) (Result, error) {
	plan, err := Likeliest(dir, options)
	if err != nil {
		return Result{}, err
	}
	return Write(dir, plan, options)
}

// outcome loads what was written, and puts it in words.
func outcome(result Result) string {
	text := fmt.Sprintf("%sto do %q\nleft out %q\n", strings.Join(strings.Fields(string(result.Config())), " ")+"\n", result.ToDo, result.LeftOut)
	sources, err := load.Load([]string{result.Scenarios}, load.Options{Output: helm})
	if err != nil {
		return text + "does not load: " + err.Error()
	}
	config := sources[0].Sample.Config
	c := config.Controllers[0]
	text += fmt.Sprintf("builds %q, runs %q with %q\n", scenario.Display(c.Build.Abs), c.Command, config.Install.Managers[c.Name].Args)
	for _, source := range sources {
		text += source.Sample.Name + ": "
		for _, step := range source.Sample.Steps {
			text += step.String()
			if step.Apply != nil {
				text += fmt.Sprintf(" %v in %q", (*step.Apply)[0].Object["spec"], (*step.Apply)[0].GetNamespace())
			} else if step.Delete != nil {
				text += fmt.Sprintf(" in %q", step.Delete.Namespace)
			}
			text += "; "
		}
		text += "\n"
	}
	return text
}

type writeTest struct {
	changes files
	want    []string
}

func testWrite(t *testing.T, tests map[string]writeTest) {
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			enter(t, test.changes)
			result, err := write(".", Options{Output: helm})
			if err != nil {
				t.Fatal(err)
			}
			for _, want := range test.want {
				if got := outcome(result); !strings.Contains(got, want) {
					t.Errorf("want %q in:\n%s", want, got)
				}
			}
			if config, _ := os.ReadFile(ConfigFile); strings.Count(string(config), "\n") > 15 || strings.Contains(string(config), "$schema") {
				t.Errorf("the config is too long, or names a schema that is not there:\n%s", config)
			}
		})
	}
}

func TestConfigs(t *testing.T) {
	complete := []string{"to do []", `with ["--from-the-manifests"]`, "web: apply Web/a"}
	testWrite(t, map[string]writeTest{
		"go/v4":                 {nil, []string{"to do []\nleft out []\nbuilds \"cmd\"", `web: apply Web/a map[] in ""; settle; restart the controller; settle; delete Web/a Foreground in ""; `}},
		"go/v3":                 {files{"PROJECT": "layout: go.kubebuilder.io/v3", "cmd/main.go": "", "main.go": client}, []string{`builds "."`}},
		"several programs":      {files{"cmd/main.go": "", "cmd/client/main.go": client, "cmd/controller/main.go": client}, []string{`builds "cmd/controller"`}},
		"before make manifests": {files{"config/crd/bases/web.yaml": ""}, []string{"Run `make manifests`: config/crd/bases does not exist"}},
		"a Helm operator":       {files{"PROJECT": "layout: [helm.sdk.operatorframework.io/v1]"}, []string{"how to start your controller", "cannot run bin/manager"}},
		"a chart": {bare(files{"charts/web/Chart.yaml": "name: web", "charts/web/rendered": crds + "\n---\n" + deployment,
			"charts/web/templates/example.yaml": "{{ apiVersion kind"}), append(complete, "left out []")},
		"a chart, and CRDs apart": {bare(files{"helm/Chart.yaml": "name: web", "helm/rendered": deployment, "crds/all.yaml": crds}), complete},
		"a chart and no helm":     {bare(files{"helmless/Chart.yaml": "name: helmless"}), []string{"Install helm, which the chart helmless needs"}},
		"a chart that fails":      {bare(files{"chart/Chart.yaml": "name: web"}), []string{"The chart chart does not render"}},
		"plain manifests": {bare(files{"deploy/crds.yaml": crds, "deploy/operator.yaml": deployment, "deploy/web.yaml": object("v1", "Web", "name: a", "{}"), sample: ""}),
			complete},
		"a bundle beside its parts": {bare(files{"deploy/all.yaml": crds + "\n---\n" + deployment, "deploy/other.yaml": strings.ReplaceAll(deployment, "web-", "other-")}), complete},
		"the templates, filled in": {bare(files{"cmd/main.go": "", "bin/manager": "#!/bin/sh", "examples/widget.yaml": object("v1", "Widget", "name: example", "{}")}),
			[]string{"Found no kustomization", "delete Widget/example"}},
		"a config of the user's": {bare(files{"odd/place.yaml": crds, "unsettle.yml": "{apiVersion: unsettle.dev/v1, kind: Config, controllers: [{name: m, build: ./cmd}], manifests: [odd]}"}),
			[]string{"to do []", "web: apply Web/a"}},
	})
}

func TestKopfIsKnownByItsHandlers(t *testing.T) {
	enter(t, bare(files{"go.mod": "", "src/helpers.py": "import kopf", "src/web.py": "import kopf\n\n@kopf.on.create('webs')\ndef create(**_): pass"}))
	plan, err := Likeliest(".", Options{})
	if want := "command: [kopf, run, src/web.py]"; err != nil || !strings.Contains(string(plan.Config()), want) {
		t.Errorf("got %v and no %q in:\n%s", err, want, plan.Config())
	}
}

func TestSamples(t *testing.T) {
	const zone, onlyA = "config/samples/zone.yaml", "]\n" + `web: apply Web/a map[] in ""; settle`
	webs := crd("Web", "Namespaced", "{type: object}")
	refused := func(text, why string) writeTest {
		return writeTest{files{zone: text}, []string{onlyA, `left out ["` + zone + ": ", why}}
	}
	testWrite(t, map[string]writeTest{
		"a fresh sample":      {files{sample: object("v1", "Web", "name: a", "\n  # TODO")}, []string{"apply Web/a map[]"}},
		"a missing namespace": {files{sample: object("v1", "Web", "name: a, namespace: team", "{}")}, []string{`map[] in ""`, `Foreground in ""`}},
		"a known namespace":   {files{sample: object("v1", "Web", "name: a, namespace: default", "{}")}, []string{`Foreground in "default"`}},
		"a scenario for each": {files{zone: object("v1", "Zone", "name: '1'", "{size: 1}")}, []string{onlyA, "zone: apply Zone/1", "delete Zone/1"}},
		"a kind that Kubernetes has too": {files{"config/crd/bases/web.yaml": crd("Service", "Namespaced", "{type: object}"), sample: object("v1", "Service", "name: a", "{}")},
			[]string{"delete Service.example.com/a"}},
		"a kind that another group has too": {files{"config/crd/bases/web.yaml": webs + "\n---\n" + strings.ReplaceAll(webs, "example.com", "example.org")},
			[]string{"delete Web.example.com/a"}},
		"references come first": {files{sample: object("v1", "Web", "name: a", "{zone: east}"), zone: object("v1", "Zone", "name: east", "{size: 1, key: key}") + "---\n" + secret,
			"config/samples/unused.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: unused}}"},
			[]string{`web: apply Secret/key <nil> in ""; apply Zone/east map[key:key size:1] in ""; apply Web/a`, "unused.yaml: no sample that was taken refers to"}},
		"a StorageClass that no file has": {files{sample: object("v1", "Web", "name: a", "{disk: {storageClassName: gp3}, spare: {storageClass: standard}}")},
			[]string{`web: apply StorageClass/gp3 <nil> in ""; apply Web/a`}},
		"namesakes that the config lists": {files{zone: object("v1", "Web", "name: a", "{k: 1}"), ConfigFile: "{apiVersion: unsettle.dev/v1, kind: Config, controllers: [{name: a, command: [sleep]}], manifests: [config/crd], samples: [config/samples]}"},
			[]string{"web-a: apply Web/a", "web-a-2: apply Web/a"}},
		"a reference by label": {files{sample: object("v1", "Web", "name: a", "{in: {matchLabels: {k: v}}}"), zone: object("v1", "Zone", "name: east, labels: {k: v}", "{size: 1}")},
			[]string{"web: apply Zone/east"}},
		"many of a kind": {files{"config/samples/b.yaml": object("v1", "Web", "name: b", "{k: 1}") + "---\n" + object("v1", "Web", "name: c", "{k: 22}") + "---\n" + object("v1", "Web", "name: d", "{k: 333}"),
			sample: object("v1", "Web", "name: a", "{k: 4444}")}, []string{"web-b: apply Web/b", "web-d: ", sample + ": there is a better sample"}},
		"no samples":                   {files{sample: ""}, []string{"Put one of your objects in scenarios/first.yaml"}},
		"a manager's own config file":  refused("{apiVersion: config.example.com/v1, kind: Configuration, metadata: {name: a}}", "no CRD in the manifests defines Configuration"),
		"a version that is not served": refused(object("v2", "Web", "name: b", "{}"), "not served in v2"),
		"a required field":             refused(object("v1", "Zone", "name: z", ""), "spec.size: Required value"),
		"an unknown field":             refused(object("v1", "Zone", "name: z", "{size: 1, sise: 1}"), "spec.sise"),
		"a wrong type":                 refused(object("v1", "Zone", "name: z", "{size: big}"), "must be of type integer"),
		"a CEL rule":                   refused(object("v1", "Zone", "name: z", "{size: 13}"), "unlucky"),
		"a placeholder for a name":     refused(object("v1", "Zone", "name: <NAME>", "{size: 1}"), "not a valid name"),
	})
}

func TestFilesThatExistAreKept(t *testing.T) {
	for _, name := range []string{"unsettle.yaml", "unsettle.yml", "unsettle.json"} {
		enter(t, files{name: "mine"})
		result, err := write(".", Options{Schema: true})
		if got, want := fmt.Sprint(result.Written, result.Kept, err), "[unsettle.schema.json scenarios/web.yaml] ["+name+"] <nil>"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		if text, _ := os.ReadFile(name); string(text) != "mine" {
			t.Errorf("%s now has %q", name, text)
		}
		if text, _ := os.ReadFile("scenarios/web.yaml"); !strings.HasPrefix(string(text), "# yaml-language-server: $schema=../unsettle.schema.json\n") {
			t.Errorf("the scenario does not name the schema:\n%s", text)
		}
	}
}

func TestBadProjects(t *testing.T) {
	enter(t, files{"PROJECT": "layout: ["})
	for dir, want := range map[string]string{".": "cannot read PROJECT", "nowhere": "nowhere is not a folder"} {
		if result, err := write(dir, Options{}); err == nil || !strings.Contains(err.Error(), want) || len(result.Written) > 0 {
			t.Errorf("%s: wrote %v with error %v, want only %q", dir, result.Written, err, want)
		}
	}
}

func TestTheWorkflowGoesToTheTopOfTheRepository(t *testing.T) {
	enter(t, files{".git/HEAD": "ref: refs/heads/main", "an operator/go.mod": "module web"})
	if _, err := write("an operator", Options{Workflow: true}); err != nil {
		t.Fatal(err)
	}
	if text, err := os.ReadFile(workflowFile); err != nil || !strings.Contains(string(text), "with: {command: hunt, working-directory: an operator}") {
		t.Errorf("got %v and:\n%s", err, text)
	}
}
