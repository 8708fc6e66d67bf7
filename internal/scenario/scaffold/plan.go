package scaffold

import (
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
	"github.com/unsettle-k8s/unsettle/internal/scenario/project"
)

// mostPrograms bounds those that are offered for one set of manifests, as each must be built.
const mostPrograms = 3

// Options say how to look at a project, and what to write beside the config and the scenarios.
type Options struct {
	// Output runs a command in a folder, and returns what it prints. A chart needs it.
	Output load.Output
	// Schema also writes SchemaFile.
	Schema bool
	// Workflow also writes one for GitHub, which hunts each pull request.
	Workflow bool
}

// A Plan is one way to set a project up. It has no Controllers if it is not known how one starts.
type Plan struct {
	Controllers []Controller
	Manifests   []Manifest
	StandIns    []string
	// Cluster is the text of that setting, or "".
	Cluster string
	// Preferred has the files of samples to hunt from, where those are not the plainest.
	Preferred []string
	Samples
	// ToDo has what the user must do, or should know, before the first run.
	ToDo []string
}

// Config is the text of an unsettle.yaml in the project's folder.
func (p Plan) Config() []byte {
	text, _ := render("config.yaml.tmpl", p) // the template is ours
	return text
}

// Prefer takes the files of some subjects, for the project in dir, in place of the plainest.
func (p *Plan) Prefer(dir string, subjects []Subject) {
	filesOf := func(subjects []Subject) (names []string) {
		for _, s := range subjects {
			name, _ := filepath.Rel(dir, s.Path) // it was found there
			names = append(names, filepath.ToSlash(name))
		}
		return lists.Distinct(names)
	}
	if preferred := filesOf(subjects); !slices.Equal(preferred, filesOf(p.Subjects)) {
		p.Preferred = preferred
		p.Samples = readTree(dir).samples(withStandIns(objectsOf(p.Manifests), p.StandIns), preferred)
	}
}

// Reasons says what was chosen and why, a line for each part.
func (p Plan) Reasons() (lines []string) {
	for _, c := range p.Controllers {
		lines = append(lines, fmt.Sprintf("Controller %s is %s: %s.", c.Name, c.Build+strings.Join(c.Command, " "), c.Reason))
	}
	for _, m := range p.Manifests {
		lines = append(lines, fmt.Sprintf("The manifests have %s: %s.", m, m.Reason))
	}
	return lines
}

// ConfigAt returns the config of the likeliest plan for the folder of a path. It is nil if Write would put none there, or one to fill in.
func (o Options) ConfigAt(path string) []byte {
	if filepath.Base(path) != ConfigFile {
		return nil
	}
	plan, _ := Likeliest(filepath.Dir(path), o) // it then has no controllers
	if len(plan.Controllers) == 0 {
		return nil
	}
	return plan.Config()
}

// Likeliest is the first of the Plans.
func Likeliest(dir string, options Options) (first Plan, err error) {
	plans, err := Plans(dir, options)
	if err != nil {
		return first, err
	}
	for first = range plans {
		break
	}
	return first, nil
}

// Plans looks at the project in dir, and writes nothing. There is at least one, and each is worked out when it is asked for.
func Plans(dir string, options Options) (iter.Seq[Plan], error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("%s is not a folder", dir)
	}
	t := readTree(dir)
	programs, err := t.programs()
	return func(yield func(Plan) bool) {
		for manifests, toDo := range t.manifests(options) {
			plan, installed := Plan{Manifests: manifests, ToDo: toDo}, objectsOf(manifests)
			plan.StandIns = t.madeAtRunTime(installed)
			plan.Samples = t.samples(withStandIns(installed, plan.StandIns), nil)
			if len(programs) == 0 {
				plan.ToDo = append(plan.ToDo, fmt.Sprintf("Say in %s how to start your controller: no Dockerfile, main package or kopf handler tells.", t.path(ConfigFile)))
				yield(plan)
				return
			}
			workloads := project.Workloads(installed)
			for _, main := range mainsFor(workloads, programs) {
				plan.Controllers = controllersFor(workloads, main, programs)
				if !yield(plan) {
					return
				}
			}
		}
	}, err
}

// mainsFor lists the programs that the first workload may run. The one that it names comes first.
func mainsFor(workloads []project.Workload, programs []program) []program {
	if len(workloads) > 0 {
		if named, found := programOf(workloads[0], programs); found {
			programs = slices.DeleteFunc(slices.Clone(programs), func(p program) bool {
				return p.Package == named.Package && slices.Equal(p.command, named.command)
			})
			programs = slices.Insert(programs, 0, named)
		}
	}
	return programs[:min(mostPrograms, len(programs))]
}

func objectsOf(manifests []Manifest) (objects []*unstructured.Unstructured) {
	for _, m := range manifests {
		objects = append(objects, m.objects...)
	}
	return objects
}
