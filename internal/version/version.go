// Package version says which builds took part in a run.
package version

import (
	"cmp"
	"debug/buildinfo"
	"runtime/debug"
	"strings"
)

const module = "github.com/unsettle-k8s/unsettle"

// stamped is set by `make dist`. Other builds have the version that Go gives them.
var stamped string

// Own is the version of unsettle, as a command or as a test's dependency.
func Own() string {
	var built string
	if info, ok := debug.ReadBuildInfo(); ok {
		built = ofModule(info, module)
	}
	return cmp.Or(stamped, built, "(devel)")
}

// OfProgram is what a Go program says of its build, or "" for any other file.
func OfProgram(path string) string {
	info, err := buildinfo.ReadFile(path)
	if err != nil {
		return ""
	}
	parts := []string{strings.TrimSpace(cmp.Or(info.Main.Path, info.Path) + " " + info.Main.Version), info.GoVersion}
	for _, library := range []string{"sigs.k8s.io/controller-runtime", "k8s.io/client-go"} {
		if v := ofModule(info, library); v != "" {
			_, name, _ := strings.Cut(library, "/")
			parts = append(parts, name+" "+v)
		}
	}
	return strings.Join(parts, ", ")
}

func ofModule(info *debug.BuildInfo, path string) string {
	for _, m := range append([]*debug.Module{&info.Main}, info.Deps...) {
		if m.Path == path {
			return m.Version
		}
	}
	return ""
}
