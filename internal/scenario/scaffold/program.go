package scaffold

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/scenario/recipe"
)

// A program is one that may be a controller. It has a Go package, or a command.
type program struct {
	recipe.Build
	command []string
	// image, if set, is one that starts it, and start is its place in that image's command line.
	image *recipe.Image
	start int
	// names are those by which a Deployment may know it.
	names []string
	// reason ends a sentence that begins with the program.
	reason string
	// guessed is set if nothing in the repository says that it is a controller.
	guessed bool
}

var (
	// goPlugin finds go.kubebuilder.io/v4 and its kin in a PROJECT file's layout, which is a word or a list.
	goPlugin       = regexp.MustCompile(`\bgo\.`)
	kopfHandler    = regexp.MustCompile(`(?m)^@kopf\.`)
	dockerfileName = regexp.MustCompile(`(?i)(?:docker|container)file`)
	controllerName = regexp.MustCompile(`manager|operator|controller`)
)

// programs lists the likeliest first: those that images start, then those that a file builds, then the rest.
func (t tree) programs() ([]program, error) {
	isGo, err := t.isGo()
	if err != nil {
		return nil, err
	}
	var code goCode
	if isGo {
		code = t.goCode()
	}
	clients := lists.Keep(code.mains, func(dir string) bool { return code.usesKubernetes(dir, map[string]bool{}) })
	built := t.built(code.mains)
	pictured, interpreted := t.inImages(code.mains, built)
	all := slices.Concat(pictured, lists.Keep(built, func(p program) bool { return len(clients) == 0 || slices.Contains(clients, p.Package) }), t.otherMains(clients, code.mains))
	all = lists.Joined(nil, all, func(p program) string { return p.Package }, func(first, next program) program {
		first.names = lists.Add(slices.Clone(first.names), next.names...)
		first.guessed = first.guessed && next.guessed
		return first
	})
	// An image may be a tool's, while the controller's is made in another way.
	slices.SortStableFunc(all, func(a, b program) int {
		return last(!slices.Contains(clients, a.Package)) - last(!slices.Contains(clients, b.Package))
	})
	if len(clients) > 0 {
		return all, nil
	}
	return slices.Concat(t.withKopf(interpreted), all), nil
}

// built lists the programs that the files for ko, goreleaser and make build.
func (t tree) built(mains []string) (programs []program) {
	for _, name := range t.files {
		var builds []recipe.Build
		switch base := path.Base(name); {
		case base == ".ko.yaml" || strings.Contains(base, "goreleaser") && isYAML(name):
			builds = recipe.ReadBuilds(t.fs(), name)
		case base == "Makefile" && (t.has(path.Join(path.Dir(name), "go.mod")) || name == base):
			makefile := recipe.ReadMakefile(t.fs(), path.Dir(name))
			builds = recipe.Builds(t.fs(), append(makefile.Commands("build"), makefile.All()...))
		}
		for _, build := range builds {
			if slices.Contains(mains, build.Package) {
				programs = append(programs, program{Build: build, names: []string{build.Output, path.Base(build.Package)}, reason: name + " builds it", guessed: true})
			}
		}
	}
	return programs
}

// otherMains has those that use Kubernetes or, if none seems to, all.
func (t tree) otherMains(clients, mains []string) (programs []program) {
	if len(clients) > 0 {
		mains = clients
	}
	for _, dir := range mains {
		p := program{Build: recipe.Build{Package: dir}, names: []string{path.Base(dir)}, reason: "it is a main package", guessed: true}
		if t.has("PROJECT") && (dir == "cmd" || dir == ".") {
			p.reason, p.guessed = "kubebuilder keeps the manager there", false
		}
		programs = append(programs, p)
	}
	slices.SortStableFunc(programs, func(a, b program) int { return a.unlikeliness() - b.unlikeliness() })
	return programs
}

func (p program) unlikeliness() int {
	return last(p.guessed) + last(!controllerName.MatchString(p.Package) && p.Package != "cmd" && p.Package != ".")
}

// withKopf adds the Python files that have kopf's handlers.
func (t tree) withKopf(programs []program) []program {
	for _, name := range t.glob("*.py", "*/*.py") {
		if !strings.Contains(name, "test") && kopfHandler.MatchString(t.text(name)) {
			programs = append(programs, program{command: []string{"kopf", "run", name}, reason: "it has kopf's handlers"})
		}
	}
	return programs
}

// isGo is false, too, for a project that operator-sdk made for Helm or Ansible.
func (t tree) isGo() (bool, error) {
	text, err := os.ReadFile(t.path("PROJECT"))
	// Where case is ignored, that may be a folder named project.
	if info, _ := os.Stat(t.path("PROJECT")); errors.Is(err, fs.ErrNotExist) || info != nil && info.IsDir() {
		return slices.ContainsFunc(t.files, func(name string) bool { return path.Base(name) == "go.mod" }), nil
	}
	var file struct {
		Layout any `json:"layout"`
	}
	if err = errors.Join(err, yaml.Unmarshal(text, &file)); err != nil {
		return false, fmt.Errorf("cannot read %s: %w", t.path("PROJECT"), err)
	}
	return file.Layout == nil || goPlugin.MatchString(fmt.Sprint(file.Layout)), nil
}
