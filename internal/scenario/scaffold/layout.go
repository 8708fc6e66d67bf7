package scaffold

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

// A layout is where a kubebuilder or operator-sdk project keeps things. Other projects have an empty one.
type layout struct {
	// Main is the manager's Go package.
	Main      string
	Manifests string
	Samples   []sample
}

// goPlugin finds go.kubebuilder.io/v4 and its kin in a PROJECT file's layout, which is a word or a list.
var goPlugin = regexp.MustCompile(`\bgo\.`)

func (w *writer) inspect() (project layout, err error) {
	isGo, err := w.isGoProject()
	if err != nil {
		return project, err
	}
	if main := w.first("cmd/main.go", "main.go", "cmd/*manager*/main.go", "cmd/*operator*/main.go", "cmd/*/main.go"); isGo && main != "" {
		project.Main = strings.TrimSuffix("./"+path.Dir(main), "/.")
	} else {
		w.todof("Say in %s how to start your controller, and where its manifests are.", w.path(configFile))
		return project, nil
	}
	var installed []*unstructured.Unstructured
	if found := w.first("config/default/kustomization.y*ml", "*/default/kustomization.y*ml", "*/*/default/kustomization.y*ml",
		"*/base/kustomization.y*ml", "*/*/base/kustomization.y*ml", "config/crd/kustomization.y*ml"); found != "" {
		project.Manifests = path.Dir(found)
		installed = w.readManifests(project.Manifests)
	} else {
		w.todof("There is no config/default. List your CRDs, RBAC and webhooks under `manifests` in %s.", w.path(configFile))
	}
	if dir := w.first("config/samples", path.Join(path.Dir(project.Manifests), "samples")); dir != "" {
		project.Samples = w.samplesIn(dir, installed)
	}
	return project, nil
}

func (w *writer) isGoProject() (bool, error) {
	text, err := os.ReadFile(w.path("PROJECT"))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if info, _ := os.Stat(w.path("PROJECT")); info != nil && info.IsDir() {
		return false, nil // a folder named project, where case is ignored
	}
	var file struct {
		Layout any `json:"layout"`
	}
	if err = errors.Join(err, yaml.Unmarshal(text, &file)); err != nil {
		return false, fmt.Errorf("cannot read %s: %w", w.path("PROJECT"), err)
	}
	return file.Layout == nil || goPlugin.MatchString(fmt.Sprint(file.Layout)), nil
}

// first returns the first path that fits a pattern, or "".
func (w *writer) first(patterns ...string) string {
	for _, pattern := range patterns {
		if found, _ := fs.Glob(os.DirFS(w.dir), pattern); len(found) > 0 { // a bad pattern finds nothing
			return found[0]
		}
	}
	return ""
}

func (w *writer) readManifests(dir string) []*unstructured.Unstructured {
	objects, err := load.ReadObjects(w.path(dir))
	switch {
	case w.has("config/crd") && !w.has("config/crd/bases") && (err != nil || len(ofKind(objects, kinds.CRD)) == 0):
		w.todof("Run `make manifests`: %s does not exist yet.", w.path("config/crd/bases"))
	case err != nil:
		w.todof("The manifests do not build; `make manifests` may help. %v", err)
	}
	return objects
}

func ofKind(objects []*unstructured.Unstructured, kind string) (found []*unstructured.Unstructured) {
	for _, object := range objects {
		if object.GetKind() == kind {
			found = append(found, object)
		}
	}
	return found
}
