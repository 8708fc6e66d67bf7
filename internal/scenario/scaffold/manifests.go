package scaffold

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os/exec"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
	"github.com/unsettle-k8s/unsettle/internal/scenario/project"
)

const chartFile = "Chart.yaml"

// A source is one way to install the project, or a part of it: Paths, or a Command that prints objects.
type source struct {
	Paths, Command []string
	objects        []*unstructured.Unstructured
	// problem says why it could not be read, and what may help.
	problem string
}

func (s source) hasCRDs() bool    { return len(ofKind(s.objects, kinds.CRD)) > 0 }
func (s source) hasManager() bool { return project.HasManager(s.objects) }

// manifests chooses the first source that is whole, or else the first with a manager and the first with CRDs.
func (t tree) manifests(options Options) (chosen []source, toDo []string) {
	var manager, crds, broken []source
	for s := range t.sources(options) {
		switch hasManager := s.hasManager(); {
		case s.problem != "":
			broken = append(broken, s)
		case hasManager && s.hasCRDs():
			return []source{s}, nil
		case hasManager:
			manager = append(manager, s)
		case s.hasCRDs():
			crds = append(crds, s)
		}
	}
	chosen = slices.Concat(crds[:min(1, len(crds))], manager[:min(1, len(manager))])
	switch {
	case len(broken) > 0 && len(manager) == 0:
		return append(chosen, broken[0]), []string{broken[0].problem}
	case len(broken) > 0 && len(crds) == 0:
		return chosen, []string{broken[0].problem}
	case len(chosen) == 0:
		return nil, []string{fmt.Sprintf("Found no kustomization, chart or folder of manifests. List your CRDs, RBAC and webhooks under `manifests` in %s.", t.path(configFile))}
	}
	return chosen, nil
}

// sources reads the likeliest first, and each only when it is asked for.
func (t tree) sources(options Options) iter.Seq[source] {
	return func(yield func(source) bool) {
		for _, name := range t.glob(kustomizations("config/default/", "*/default/", "*/*/default/", "config/install*/", "*/base/", "*/*/base/",
			"config/default/base/", "", "deploy/", "manifests/", "config/crd/")...) {
			if !isSample(name) && !yield(t.kustomization(path.Dir(name))) {
				return
			}
		}
		for _, name := range t.glob(chartFile, "*/"+chartFile, "*/*/"+chartFile, "*/*/*/"+chartFile) {
			if !isSample(name) && !yield(t.chart(path.Dir(name), options)) {
				return
			}
		}
		for _, dir := range []string{"deploy", "manifests", "install", "k8s", "kubernetes", "dist", "artifacts", "config", "crds", "crd", "."} {
			if !yield(t.plain(dir)) {
				return
			}
		}
	}
}

func kustomizations(dirs ...string) []string {
	for i := range dirs {
		dirs[i] += "kustomization.y*ml"
	}
	return dirs
}

func (t tree) kustomization(dir string) source {
	objects, err := load.ReadObjects(t.path(dir))
	s := source{Paths: []string{dir}, objects: objects}
	switch {
	case t.has("config/crd") && !t.has("config/crd/bases") && (err != nil || dir == "config/default" && !s.hasCRDs()):
		s.problem = fmt.Sprintf("Run `make manifests`: %s does not exist yet.", t.path("config/crd/bases"))
	case err != nil:
		s.problem = fmt.Sprintf("The manifests do not build; `make manifests` may help. %v", err)
	}
	return s
}

func (t tree) chart(dir string, options Options) source {
	chart := strings.TrimSuffix("./"+dir, "/.")
	s := source{Command: []string{"helm", "template", "test", chart, "--include-crds"}}
	text, err := options.Output(context.Background(), t.dir, s.Command...)
	if err == nil {
		s.objects, err = load.ParseObjects("the output of helm", text)
	}
	switch {
	case errors.Is(err, exec.ErrNotFound):
		s.problem = fmt.Sprintf("Install helm, which the chart %s needs, and run init again.", t.path(dir))
	case err != nil:
		s.problem = fmt.Sprintf("The chart %s does not render. It may need `helm dependency build`, or values in the command under `manifests`. %v", t.path(dir), err)
	}
	return s
}

// plain takes a folder's one file that installs everything, or else all its files that hold no custom object.
func (t tree) plain(dir string) (all source) {
	files := t.objectFiles(func(name string) bool { return path.Dir(name) == dir || dir != "." && strings.HasPrefix(name, dir+"/") })
	for _, name := range files {
		objects, err := load.ReadObjects(t.path(name))
		file := source{Paths: []string{name}, objects: objects}
		switch {
		case err != nil || t.mayBePatch(name) && !file.hasCRDs():
		case file.hasCRDs() && file.hasManager():
			return file
		case file.hasCRDs() || !isSample(name) && (file.hasManager() || !slices.ContainsFunc(objects, isCustom)):
			all.Paths, all.objects = append(all.Paths, name), append(all.objects, objects...)
		}
	}
	if dir != "." && slices.Equal(all.Paths, t.glob(dir+"/*")) {
		all.Paths = []string{dir}
	}
	return all
}

// mayBePatch reports whether the file is one of a kustomization's, and so perhaps half an object.
func (t tree) mayBePatch(name string) bool {
	return strings.Contains(name, "patch") || len(t.glob(kustomizations(path.Dir(name)+"/")...)) > 0
}
