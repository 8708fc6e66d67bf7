package scaffold

import (
	"go/parser"
	"go/token"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/unsettle-k8s/unsettle/internal/lists"
)

// A goPackage is what the files of a folder import.
type goPackage struct {
	isMain  bool
	imports []string
}

// goCode is a tree's packages by folder, and the folders of its modules by their paths.
type goCode struct {
	packages map[string]*goPackage
	modules  map[string]string
	// mains has the folders of the programs, the shallowest first.
	mains []string
}

func (t tree) goCode() goCode {
	code := goCode{packages: map[string]*goPackage{}, modules: map[string]string{}}
	for _, name := range t.files {
		dir := path.Dir(name)
		if path.Base(name) == "go.mod" {
			code.modules[modfile.ModulePath([]byte(t.text(name)))] = dir
		}
		if path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") {
			continue
		}
		text := t.text(name)
		file, err := parser.ParseFile(token.NewFileSet(), name, text, parser.ImportsOnly)
		if err != nil || strings.Contains(text[:file.Package-1], "//go:build ignore") {
			continue
		}
		if code.packages[dir] == nil {
			code.packages[dir] = &goPackage{}
		}
		p := code.packages[dir]
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value) // it was parsed
			p.imports = lists.Add(p.imports, imported)
		}
		if file.Name.Name == "main" && strings.Contains(text, "func main()") {
			p.isMain, code.mains = true, lists.Add(code.mains, dir)
		}
	}
	return code
}

// folderOf is "" for a package of another repository.
func (c goCode) folderOf(imported string) string {
	for _, module := range slices.Backward(slices.Sorted(maps.Keys(c.modules))) {
		if rest, within := strings.CutPrefix(imported+"/", module+"/"); within {
			return path.Join(c.modules[module], rest)
		}
	}
	return ""
}

// usesKubernetes reports whether a package imports any of Kubernetes' own, itself or through the repository's.
// Whether it links a client is known only once it is built.
func (c goCode) usesKubernetes(dir string, seen map[string]bool) bool {
	if seen[dir] || c.packages[dir] == nil {
		return false
	}
	seen[dir] = true
	return slices.ContainsFunc(c.packages[dir].imports, func(imported string) bool {
		if folder := c.folderOf(imported); c.packages[folder] != nil {
			return c.usesKubernetes(folder, seen)
		}
		return strings.Contains(imported, "k8s.io/")
	})
}
