package scaffold

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/scenario/recipe"
)

// inImages lists the programs that Dockerfiles start: those in Go, and those that a tool on PATH runs from the repository's files.
func (t tree) inImages(mains []string, built []program) (compiled, interpreted []program) {
	names := lists.Keep(t.files, func(name string) bool { return dockerfileName.MatchString(path.Base(name)) })
	// The plain name goes before Dockerfile.dev and its kin.
	slices.SortStableFunc(names, func(a, b string) int {
		return cmp.Or(strings.Count(a, "/")-strings.Count(b, "/"), len(path.Base(a))-len(path.Base(b)))
	})
	for _, name := range names {
		for _, image := range recipe.ReadDockerfile(t.fs(), name) {
			p := program{image: image, reason: name + " starts it", names: []string{image.Name, strings.Trim(dockerfileName.ReplaceAllString(path.Base(name), ""), "._-")}}
			if t.findBuild(&p, mains, built) {
				compiled = append(compiled, p)
			} else if p.command = t.interpreted(image); p.command != nil && strings.Count(name, "/") <= 1 {
				p.guessed = true
				interpreted = append(interpreted, p)
			}
		}
	}
	return compiled, interpreted
}

// findBuild looks for what an image starts among the Dockerfile's builds, then among those of other files, and then by its name alone.
func (t tree) findBuild(p *program, mains []string, built []program) bool {
	own := lists.Keep(recipe.Builds(t.fs(), p.image.Commands), func(b recipe.Build) bool { return slices.Contains(mains, b.Package) })
	builds := slices.Concat(own, lists.Map(built, func(other program) recipe.Build { return other.Build }))
	for _, dir := range mains {
		builds = append(builds, recipe.Build{Package: dir, Output: path.Base(dir)})
	}
	line := slices.Concat(p.image.Entrypoint, p.image.Cmd)
	for i, word := range line {
		made := strings.Trim(cmp.Or(p.image.Made[p.image.Absolute(word)], path.Base(word)), "-")
		// Builds for several platforms have those at the end of their names.
		fitting := slices.IndexFunc(builds, func(b recipe.Build) bool {
			return b.Output == made || b.Output == path.Base(word) || strings.HasPrefix(b.Output, path.Base(word)+"-linux")
		})
		if fitting >= 0 {
			p.Build, p.start = builds[fitting], i
			p.names = append(p.names, path.Base(word), p.Output, path.Base(p.Package))
			return true
		}
	}
	if len(own) == 0 {
		return false
	}
	// A script starts it, or the Deployment names it.
	p.Build, p.start = own[0], len(line)
	p.names = append(p.names, p.Output, path.Base(p.Package))
	return true
}

// interpreted returns an image's command line with the repository's files in place of their copies, or nil if it is no tool's.
func (t tree) interpreted(image *recipe.Image) (command []string) {
	line := slices.Concat(image.Entrypoint, image.Cmd)
	if len(line) < 2 || strings.Contains(line[0], "/") || len(image.Files) == 0 {
		return nil
	}
	for _, word := range line {
		name, found := image.InRepository(t.fs(), word)
		if !found || len(command) == 0 {
			name = word
		}
		command = append(command, name)
	}
	return command
}

// argsOf lists the arguments that an image gives its program, unless a container has a command or arguments of its own.
func (p program) argsOf(hasCommand, hasArgs bool) []string {
	if p.image == nil || p.command != nil || hasCommand {
		return nil
	}
	line := p.image.Entrypoint
	if !hasArgs {
		line = slices.Concat(line, p.image.Cmd)
	}
	return line[min(p.start+1, len(line)):]
}

var (
	// machineVariable fits those that describe the image's system or Go's build, and would mislead here.
	machineVariable = regexp.MustCompile(`^(PATH|HOME|TMPDIR|USER\w*|SSL_CERT_\w+|CGO_\w+|GO(OS|ARCH|PATH|PROXY|CACHE|FLAGS|111MODULE))$`)
	legalNotice     = regexp.MustCompile(`(?i)licen[sc]e|notice`)
)

func (p program) env() map[string]string {
	if p.image == nil {
		return nil
	}
	env := maps.Clone(p.image.Env)
	maps.DeleteFunc(env, func(name, value string) bool { return value == "" || machineVariable.MatchString(name) })
	return env
}

// files has those of the image that the program may read. One below the working directory is also where a relative path leads.
func (p program) files() map[string]string {
	files := map[string]string{}
	if p.image == nil {
		return files
	}
	for target, name := range p.image.Files {
		isSource := p.command == nil && (name == "." || strings.HasPrefix(p.Package+"/", name+"/") || strings.HasPrefix(path.Base(name), "go."))
		if isSource || legalNotice.MatchString(target) || slices.Contains(p.image.Entrypoint, target) {
			continue
		}
		files[target] = name
		if relative, within := strings.CutPrefix(target, strings.TrimSuffix(p.image.WorkDir, "/")+"/"); within && p.image.WorkDir != "" && relative != name {
			files[relative] = name
		}
	}
	return files
}
