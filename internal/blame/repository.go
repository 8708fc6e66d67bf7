// Package blame points to the lines of a controller's source that are likely at fault. Where the evidence is weak it names none.
package blame

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/lists"
)

// shownLines is how many of a place's lines are quoted. A single line says little without the leadingLines before it.
const shownLines, leadingLines = 8, 2

// A Repository is the user's checkout.
type Repository struct {
	root string
	// module is the path of the Go module, if there is one, and moduleDir its folder.
	module, moduleDir string
}

var moduleLine = regexp.MustCompile(`(?m)^module\s+"?([^\s"]+)`)

// RepositoryOf returns the git checkout that an absolute path is in. Outside one, it takes the Go module, or else that folder.
func RepositoryOf(dir string) Repository {
	r := Repository{root: dir}
	if moduleDir := enclosing(dir, "go.mod"); moduleDir != "" {
		text, _ := os.ReadFile(filepath.Join(moduleDir, "go.mod")) // then it names no module
		if match := moduleLine.FindSubmatch(text); match != nil {
			r = Repository{root: moduleDir, module: string(match[1]), moduleDir: moduleDir}
		}
	}
	if checkout := enclosing(dir, ".git"); checkout != "" {
		r.root = checkout
	}
	return r
}

// enclosing returns the nearest folder, from dir upwards, that has a file of some name, or "".
func enclosing(dir, name string) string {
	for {
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
			return dir
		}
		if filepath.Dir(dir) == dir {
			return ""
		}
		dir = filepath.Dir(dir)
	}
}

// Path returns a file's path from the root, with slashes. It is "" for a file that lies outside.
func (r Repository) Path(file string) string {
	relative, err := filepath.Rel(r.root, file)
	if err != nil || !filepath.IsLocal(relative) {
		return ""
	}
	return filepath.ToSlash(relative)
}

// place quotes some lines of a file, which is named as a compiler names it. It fails for any but the user's own code.
func (r Repository) place(file string, line, endLine int) (coverage.Place, bool) {
	if inModule, isTrimmed := strings.CutPrefix(file, r.module+"/"); isTrimmed && r.module != "" {
		file = filepath.Join(r.moduleDir, inModule)
	}
	path := r.Path(file)
	// CI jobs often keep Go's module cache, whose folders have a version in their names, in the checkout.
	if path == "" || strings.Contains("/"+path, "/vendor/") || strings.Contains(path, "@v") {
		return coverage.Place{}, false
	}
	text, err := os.ReadFile(file)
	lines := strings.Split(string(text), "\n")
	if err != nil || line < 1 || endLine > len(lines) {
		return coverage.Place{}, false
	}
	from := line - 1
	if line == endLine {
		from = max(0, from-leadingLines)
	}
	return coverage.Place{File: path, Line: line, EndLine: endLine, Code: outdented(lines[from:min(endLine, from+shownLines)])}, true
}

func outdented(lines []string) string {
	isFlush := func(line string) bool { return line != "" && line[0] != '\t' }
	for !slices.ContainsFunc(lines, isFlush) && strings.Join(lines, "") != "" {
		lines = lists.Map(lines, func(line string) string { return strings.TrimPrefix(line, "\t") })
	}
	return strings.Join(lines, "\n")
}
