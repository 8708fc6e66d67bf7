package scaffold

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/lists"
)

// A tree lists a project's files, the shallowest first. Its names are relative to dir, with slashes.
type tree struct {
	dir   string
	files []string
}

// foreign folders hold what others wrote, or objects that are wrong on purpose.
var foreign = []string{"vendor", "node_modules", "third_party", "testdata", "venv", "site-packages"}

func readTree(dir string) tree {
	t := tree{dir: dir}
	_ = fs.WalkDir(t.fs(), ".", func(name string, entry fs.DirEntry, err error) error { // what cannot be read is not found
		switch {
		case err != nil || name == ".":
		case !entry.IsDir():
			t.files = append(t.files, name)
		case strings.HasPrefix(entry.Name(), ".") || slices.Contains(foreign, entry.Name()),
			entry.Name() == "templates" && t.has(path.Join(path.Dir(name), chartFile)):
			return fs.SkipDir
		}
		return nil
	})
	slices.SortStableFunc(t.files, func(a, b string) int { return cmp.Compare(strings.Count(a, "/"), strings.Count(b, "/")) })
	return t
}

func (t tree) fs() fs.FS { return os.DirFS(t.dir) }

func (t tree) path(name string) string { return filepath.Join(t.dir, name) }

func (t tree) has(name string) bool {
	_, err := os.Stat(t.path(name))
	return err == nil
}

// text is empty for a file that cannot be read.
func (t tree) text(name string) string {
	text, _ := os.ReadFile(t.path(name))
	return string(text)
}

// glob lists the files that fit each pattern in turn.
func (t tree) glob(patterns ...string) (found []string) {
	for _, pattern := range patterns {
		for _, name := range t.files {
			if fits, _ := path.Match(pattern, name); fits { // a bad pattern fits nothing
				found = lists.Add(found, name)
			}
		}
	}
	return found
}

// objectFiles lists the files that look as if they held Kubernetes objects.
func (t tree) objectFiles(keep func(name string) bool) []string {
	return lists.Keep(t.files, func(name string) bool {
		if !isYAML(name) || strings.HasPrefix(path.Base(name), "kustomization.") || !keep(name) {
			return false
		}
		text := t.text(name)
		return strings.Contains(text, "apiVersion") && strings.Contains(text, "kind") && !strings.Contains(text, "apiVersion: unsettle.dev/")
	})
}

func isYAML(name string) bool { return path.Ext(name) == ".yaml" || path.Ext(name) == ".yml" }

var testFolder = regexp.MustCompile(`(^|/)(tests?|testing|e2e|hack)/`)

func isForTests(name string) bool { return testFolder.MatchString(name) }

func ofKind(objects []*unstructured.Unstructured, kind string) []*unstructured.Unstructured {
	return lists.Keep(objects, func(object *unstructured.Unstructured) bool { return object.GetKind() == kind })
}

func isCustom(object *unstructured.Unstructured) bool {
	return !kinds.Kind{Group: object.GroupVersionKind().Group}.BuiltIn()
}

// firstLine keeps a list of mistakes from burying the rest of what is said.
func firstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}
