package scaffold

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

// A tree maps paths to the text of files. An empty text leaves the file out.
type tree map[string]string

func crd(kind, scope, spec string) string {
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %ss.example.com}, spec: {
  group: example.com, scope: %s, names: {kind: %s, plural: %[1]ss},
  versions: [{name: v1, served: true, schema: {openAPIV3Schema: {type: object, properties: {spec: %[4]s}}}}]}}`, strings.ToLower(kind), scope, kind, spec)
}

func object(version, kind, metadata, spec string) string {
	return fmt.Sprintf("apiVersion: example.com/%s\nkind: %s\nmetadata: {%s}\nspec: %s\n", version, kind, metadata, spec)
}

// enter writes the changes over a small kubebuilder project, and makes it the working directory.
func enter(t *testing.T, changes tree) {
	t.Helper()
	t.Chdir(t.TempDir())
	files := tree{
		"PROJECT":                           "layout: [go.kubebuilder.io/v4]",
		"cmd/main.go":                       "package main",
		"config/default/kustomization.yaml": "resources: [../crd]",
		"config/crd/kustomization.yaml":     "resources: [bases/web.yaml]",
		"config/crd/bases/web.yaml":         crd("Web", "Namespaced", "{type: object}") + "\n---\n" + crd("Zone", "Cluster", "{type: object, required: [size]}"),
		"config/samples/web.yaml":           object("v1", "Web", "name: a", "{}"),
	}
	maps.Copy(files, changes)
	for path, text := range files {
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

// outcome loads what was written, and puts it in words.
func outcome(result Result) string {
	text := fmt.Sprintf("to do %q\n", result.ToDo)
	sources, err := load.Load([]string{result.Scenario}, load.Options{})
	if err != nil {
		return text + "does not load: " + err.Error()
	}
	s := sources[0].Sample
	text += fmt.Sprintf("builds %q\n", scenario.Display(s.Config.Controllers[0].Build.Abs))
	for _, step := range s.Steps {
		text += step.String()
		if step.Apply != nil {
			text += fmt.Sprintf(" %v in %q", (*step.Apply)[0].Object["spec"], (*step.Apply)[0].GetNamespace())
		} else if step.Delete != nil {
			text += fmt.Sprintf(" in %q", step.Delete.Namespace)
		}
		text += "; "
	}
	return text
}

func TestWrite(t *testing.T) {
	const sample = "config/samples/web.yaml"
	for name, test := range map[string]struct {
		changes tree
		want    []string
	}{
		"go/v4":               {nil, []string{"to do []\nbuilds \"cmd\"\n" + `apply Web/a map[] in ""; settle; restart the controller; settle; delete Web/a Foreground in ""; `}},
		"go/v3":               {tree{"PROJECT": "layout: go.kubebuilder.io/v3", "cmd/main.go": "", "main.go": "package main"}, []string{`builds "."`}},
		"a fresh sample":      {tree{sample: object("v1", "Web", "name: a", "\n  # TODO")}, []string{"apply Web/a map[]", "has a copy of " + sample}},
		"a missing namespace": {tree{sample: object("v1", "Web", "name: a, namespace: team", "{}")}, []string{`map[] in ""`, `Foreground in ""`, "nothing creates team"}},
		"a known namespace":   {tree{sample: object("v1", "Web", "name: a, namespace: default", "{}")}, []string{`Foreground in "default"`}},
		"two versions":        {tree{"config/samples/web2.yaml": object("v2", "Web", "name: a", "{}")}, []string{"\n" + `apply Web/a map[] in ""; settle`}},
		"a cluster-scoped kind with a required field": {tree{"config/samples/zone.yaml": object("v1", "Zone", "name: '1'", "")},
			[]string{"\napply Zone/1", `delete Web/a Foreground in ""; settle; delete Zone/1`, "requires spec.size"}},
		"a kind that Kubernetes has too": {tree{sample: object("v1", "Service", "name: a", "{}")}, []string{"delete Service.example.com/a"}},
		"listed samples": {tree{"config/samples/kustomization.yaml": "resources: [group/b.yaml, gone.yaml]", "config/samples/group/b.yaml": object("v1", "Web", "name: b", "{}")},
			[]string{"\n" + `apply Web/b map[] in ""; settle`, "A sample is left out", "gone.yaml"}},
		"before make manifests": {tree{"config/crd/bases/web.yaml": ""}, []string{"Run `make manifests`: config/crd/bases does not exist"}},
		"no samples":            {tree{sample: ""}, []string{"Put one of your objects in scenarios/first.yaml"}},
		"a Helm operator":       {tree{"PROJECT": "layout: [helm.sdk.operatorframework.io/v1]"}, []string{"how to start your controller", "cannot run bin/manager"}},
		"the templates, filled in": {tree{"PROJECT": "", "bin/manager": "#!/bin/sh", "examples/widget.yaml": object("v1", "Widget", "name: example", "{}")},
			[]string{"delete Widget/example"}},
	} {
		t.Run(name, func(t *testing.T) {
			enter(t, test.changes)
			result, err := Write(".", Options{})
			if err != nil {
				t.Fatal(err)
			}
			for _, want := range test.want {
				if got := outcome(result); !strings.Contains(got, want) {
					t.Errorf("want %q in:\n%s", want, got)
				}
			}
			if config, _ := os.ReadFile(configFile); strings.Count(string(config), "\n") > 15 || strings.Contains(string(config), "$schema") {
				t.Errorf("the config is too long, or names a schema that is not there:\n%s", config)
			}
		})
	}
}

func TestFilesThatExistAreKept(t *testing.T) {
	for _, name := range []string{"unsettle.yaml", "unsettle.yml", "unsettle.json"} {
		enter(t, tree{name: "mine"})
		result, err := Write(".", Options{Schema: true})
		if got, want := fmt.Sprint(result.Written, result.Kept, err), "[unsettle.schema.json scenarios/samples.yaml] ["+name+"] <nil>"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		if text, _ := os.ReadFile(name); string(text) != "mine" {
			t.Errorf("%s now has %q", name, text)
		}
		if text, _ := os.ReadFile(result.Scenario); !strings.HasPrefix(string(text), "# yaml-language-server: $schema=../unsettle.schema.json\n") {
			t.Errorf("the scenario does not name the schema:\n%s", text)
		}
	}
}

func TestBadProjects(t *testing.T) {
	enter(t, tree{"PROJECT": "layout: ["})
	for dir, want := range map[string]string{".": "cannot read PROJECT", "nowhere": "nowhere is not a folder"} {
		if result, err := Write(dir, Options{}); err == nil || !strings.Contains(err.Error(), want) || len(result.Written) > 0 {
			t.Errorf("%s: wrote %v with error %v, want only %q", dir, result.Written, err, want)
		}
	}
}
