package load

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// tooPlain fits values that can keep nothing secret: three characters, a boolean, or a small number, size, duration or version.
var tooPlain = regexp.MustCompile(`^(?i:.{0,3}|true|false|\d{1,5}(\.\d{1,3}){0,2}(ms|[smh]|[kmgt]i?)?|v\d{1,3}(\.\d{1,3}){1,2})$`)

// private returns the variables that were given from outside the files, except for those whose values are known to be harmless.
// No name tells a credential from a setting, so that is decided by the value alone.
func (f *files) private(config *scenario.Config) map[string]string {
	private := map[string]string{}
	for name, value := range f.options.Set {
		for item := range strings.SplitSeq(value, ",") {
			if !f.harmless(item, config) {
				private[name] = value
				break
			}
		}
	}
	return private
}

func (f *files) harmless(value string, config *scenario.Config) bool {
	if tooPlain.MatchString(value) || exists(value) || exists(filepath.Join(config.Dir, value)) {
		return true
	}
	// Other files of the project, such as a .env, may be where the secret comes from.
	for _, path := range slices.Concat(slices.Collect(maps.Keys(f.contents)), programFiles(config)) {
		if holds(path, value) {
			return true
		}
	}
	return false
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// programFiles lists the controllers' programs, or the sources from which they are built.
func programFiles(config *scenario.Config) (paths []string) {
	for _, c := range config.Controllers {
		if c.Build.Abs != "" {
			paths = append(paths, goFiles(moduleOf(c.Build.Abs))...)
		} else if len(c.Command) > 0 && filepath.IsAbs(c.Command[0]) {
			paths = append(paths, c.Command[0])
		}
	}
	return paths
}

// moduleOf returns the folder of a package's go.mod, or "".
func moduleOf(dir string) string {
	if exists(filepath.Join(dir, "go.mod")) {
		return dir
	}
	if parent := filepath.Dir(dir); parent != dir {
		return moduleOf(parent)
	}
	return ""
}

func goFiles(root string) (paths []string) {
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error { // what cannot be read holds nothing
		switch {
		case err != nil || path == root:
		case entry.IsDir() && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "vendor"):
			return filepath.SkipDir
		case strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go"):
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

// holds reports whether path is a regular file that has the text. A program is too large to read at once.
func holds(path, text string) bool {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	const stride = 64 << 10
	reader := bufio.NewReaderSize(file, stride+len(text))
	for {
		window, err := reader.Peek(stride + len(text))
		found := bytes.Contains(window, []byte(text))
		if found || err != nil {
			return found
		}
		_, _ = reader.Discard(stride) // it was peeked
	}
}

// byName puts the names of private variables, between two texts, in place of their values.
func byName(text string, private map[string]string, before, after string) string {
	longestFirst := func(a, b string) int { return cmp.Or(len(private[b])-len(private[a]), strings.Compare(a, b)) }
	var pairs []string
	for _, name := range slices.SortedFunc(maps.Keys(private), longestFirst) {
		quoted := strconv.Quote(private[name])
		pairs = append(pairs, private[name], before+name+after, quoted[1:len(quoted)-1], before+name+after)
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// withoutValues returns mistakes that cite private variables as they are written.
func withoutValues(err error, private map[string]string) error {
	return errors.New(byName(err.Error(), private, "${", "}"))
}

// setPrivate also keeps the values out of the scenario's name, from which folders, files and tests get theirs.
func setPrivate(s *scenario.Scenario, private map[string]string) {
	s.Private = private
	if hasVar(s.Pos.Value("name")) {
		s.Name = byName(s.Name, private, "", "")
	}
}
