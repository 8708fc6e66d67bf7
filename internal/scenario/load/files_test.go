package load

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/unsettle-k8s/unsettle/internal/backend/process"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

const (
	scenarioHead   = "apiVersion: unsettle.dev/v1\nkind: Scenario\n"
	configHead     = "apiVersion: unsettle.dev/v1\nkind: Config\n"
	invariantsHead = "apiVersion: unsettle.dev/v1\nkind: Invariants\n"
	oneController  = "controllers: [{name: main, command: [sh]}]\n"
	oneStep        = "steps: [{settle: {}}]\n"

	notebookCRD = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: notebooks.kubeflow.org}
spec:
  group: kubeflow.org
  names: {kind: Notebook, plural: notebooks}
  versions:
    - name: v1
      served: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status: {type: object, properties: {readyReplicas: {type: integer}}}
`
)

func configMap(name string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}}\n"
}

// A tree maps paths to the text of files.
type tree map[string]string

// enter writes the files, over a default config, and makes their folder the working directory.
func (files tree) enter(t testing.TB) {
	t.Helper()
	t.Chdir(t.TempDir())
	all := tree{"unsettle.yaml": configHead + oneController + "manifests: [crd.yaml]\n", "crd.yaml": notebookCRD}
	maps.Copy(all, files)
	for path, text := range all {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
			t.Fatal(err)
		}
	}
}

func (files tree) load(t *testing.T, options Options, paths ...string) []*Source {
	t.Helper()
	files.enter(t)
	sources, err := Load(paths, options)
	if err != nil {
		t.Fatalf("refused:\n%v", err)
	}
	return sources
}

// loadBody loads a scenario that has body after its header.
func loadBody(t *testing.T, body string) *scenario.Scenario {
	t.Helper()
	return tree{"s.yaml": scenarioHead + body}.load(t, Options{}, "s.yaml")[0].Sample
}

// wantMistakes checks that err has exactly one line for each of want, which begins with it.
func wantMistakes(t *testing.T, err error, want ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("accepted, want %q", want)
	}
	lines := strings.Split(err.Error(), "\n")
	ok := len(lines) == len(want)
	for i := 0; ok && i < len(want); i++ {
		ok = strings.HasPrefix(lines[i], want[i])
	}
	if !ok {
		t.Errorf("got:\n%v\nwant:\n%s", err, strings.Join(want, "\n"))
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

var output = process.Output
