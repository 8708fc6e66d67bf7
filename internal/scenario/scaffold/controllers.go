package scaffold

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/scenario/project"
)

// A Controller is an item of a config's `controllers`.
type Controller struct {
	Name, Build, Deployment, Container string
	BuildFlags, Command, Args          []string
	Env, Files                         map[string]string
	// Guessed is set if nothing in the repository says that the program is a controller.
	Guessed bool
	Reason  string
}

// controllersFor gives a controller to each workload whose program is the repository's.
// The first workload runs main, as does any other with its image that names no program.
func controllersFor(workloads []project.Workload, main program, programs []program) (controllers []Controller) {
	if len(workloads) == 0 {
		return []Controller{main.controller(project.Workload{})}
	}
	for i, w := range workloads {
		p, named := programOf(w, programs)
		if i == 0 || !named && w.Container.Image == workloads[0].Container.Image {
			p = main
		} else if !named {
			continue
		}
		controllers = append(controllers, p.controller(w))
	}
	if len(workloads) == 1 {
		controllers[0].Deployment = ""
	}
	if len(controllers) > 1 {
		nameApart(controllers)
	}
	return controllers
}

// programOf finds the program that a container's command names, or else its image.
func programOf(w project.Workload, programs []program) (best program, found bool) {
	image, _, _ := strings.Cut(strings.ToLower(path.Base(w.Container.Image)), ":")
	image, _, _ = strings.Cut(image, "@")
	longest := 0
	for _, p := range programs {
		if len(w.Container.Command) > 0 && slices.Contains(p.names, path.Base(w.Container.Command[0])) {
			p.guessed = false
			return p, true
		}
		for _, name := range p.names {
			if len(name) > longest && strings.HasSuffix("-"+image, "-"+strings.ToLower(name)) {
				best, longest = p, len(name)
			}
		}
	}
	best.guessed = false
	return best, longest > 0
}

func (p program) controller(w project.Workload) Controller {
	c := Controller{Name: "manager", Deployment: w.Name, Command: p.command, BuildFlags: p.Flags, Env: p.env(), Files: p.files(), Guessed: p.guessed, Reason: p.reason}
	if p.command == nil {
		c.Build = strings.TrimSuffix("./"+p.Package, "/.")
	}
	if w.Unclear {
		c.Container = w.Container.Name
	}
	c.Args = p.argsOf(len(w.Container.Command) > 0, len(w.Container.Args) > 0)
	for _, variable := range w.Container.Env {
		delete(c.Env, variable.Name)
	}
	for _, mount := range w.Container.VolumeMounts {
		maps.DeleteFunc(c.Files, func(target, _ string) bool { return strings.HasPrefix(target+"/", path.Clean(mount.MountPath)+"/") })
	}
	return c
}

// nameApart names controllers after their Deployments, less the words that all of those begin with.
func nameApart(controllers []Controller) {
	names := lists.Map(controllers, func(c Controller) string { return c.Deployment + "-" })
	for {
		word, _, _ := strings.Cut(names[0], "-")
		if word == "" || slices.ContainsFunc(names, func(name string) bool { return !strings.HasPrefix(name, word+"-") }) {
			break
		}
		names = lists.Map(names, func(name string) string { return strings.TrimPrefix(name, word+"-") })
	}
	for i, name := range names {
		if name != "" {
			controllers[i].Name = strings.TrimSuffix(name, "-")
		} else if slices.Contains(names, "manager-") {
			controllers[i].Name = controllers[i].Deployment
		}
	}
}
