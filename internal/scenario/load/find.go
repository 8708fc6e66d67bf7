package load

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// readKind returns the documents of one of our kinds in a file, which must have some.
func (d *decoder) readKind(path scenario.Path, kind string) []document {
	if path.Abs == "" {
		return nil // decoding the path reported it
	}
	before := len(d.mistakes)
	documents := d.ofKind(d.read(path, readFile), kind)
	if len(documents) == 0 && len(d.mistakes) == before {
		d.addf(position{File: path.Abs}, "want a document with `apiVersion: %s` and `kind: %s`", scenario.APIVersion, kind)
	}
	return documents
}

// A finder looks for scenarios and their configs.
type finder struct{ *decoder }

func (f finder) findScenarios(paths []string) (found []document) {
	for _, path := range paths {
		path = scenario.Absolute(path)
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			found = append(found, f.searchFolder(path)...)
		} else {
			found = append(found, f.readKind(scenario.Path{Abs: path}, "Scenario")...)
		}
	}
	seen := map[document]bool{}
	return slices.DeleteFunc(found, func(doc document) bool {
		again := seen[doc]
		seen[doc] = true
		return again
	})
}

// Other files in a folder may be templates that are not YAML at all.
var mayHoldScenario = regexp.MustCompile(`unsettle\.dev|kind"?:\s*["']?(?i:scenarios?)\b`)

func hasBareSteps(path string, text []byte) bool {
	if !bytes.Contains(text, []byte("steps")) {
		return false
	}
	documents, _ := parse(path, text) // it need not be YAML
	return slices.ContainsFunc(documents, document.hasSteps)
}

func (f finder) searchFolder(root string) (found []document) {
	before := len(f.mistakes)
	// The separator makes the walk follow a root that is a link.
	err := filepath.WalkDir(root+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && strings.HasPrefix(entry.Name(), ".") && filepath.Clean(path) != root:
			return filepath.SkipDir
		case entry.IsDir() || !isYAML(entry.Name()):
			return nil
		}
		if text, err := readFile(path); (err != nil && !errors.Is(err, errTooLarge)) || mayHoldScenario.Match(text) || hasBareSteps(path, text) {
			found = append(found, f.ofKind(f.read(scenario.Path{Abs: path}, readFile), "Scenario")...)
		}
		return nil
	})
	if err != nil {
		f.addf(position{File: root}, "%v", err)
	} else if len(found) == 0 && len(f.mistakes) == before {
		f.addf(position{File: root}, "no file here has `kind: Scenario`")
	}
	return found
}

// isYAML leaves out hidden files, such as an editor's locks and macOS's ._ files.
func isYAML(name string) bool {
	return !strings.HasPrefix(name, ".") && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
}

func (f finder) findConfig(doc document) (document, bool) {
	var path scenario.Path
	if f.files.options.Config != "" {
		path.Abs = scenario.Absolute(f.files.options.Config)
	} else if named := doc.get("config"); named != nil {
		f.in(doc, func() { path = f.pathAt(named) })
		f.workOut(path)
	} else if path.Abs = NearestConfig(filepath.Dir(doc.file)); path.Abs == "" {
		f.addf(doc.pos(), "there is no unsettle.yaml in this folder or above it; write one, or give --config")
		return document{}, false
	}
	configs := f.configsAt(path)
	if len(configs) > 1 {
		f.addf(configs[1].pos(), "a file may hold only one Config")
	}
	if len(configs) != 1 {
		return document{}, false
	}
	return configs[0], true
}

// workOut stands in for a config that was never written. A hunt that has none names it in the files that it finds.
func (f finder) workOut(path scenario.Path) {
	_, known := f.files.contents[path.Abs]
	if _, err := os.Stat(path.Abs); errors.Is(err, fs.ErrNotExist) && !known && f.files.options.Texts[path.Abs] == nil && f.files.options.MissingConfig != nil {
		if text := f.files.options.MissingConfig(path.Abs); text != nil {
			f.read(path, func(string) ([]byte, error) { return text, nil })
		}
	}
}

// configsAt looks through a file once, as it may hold each of the scenarios that name it.
func (f finder) configsAt(path scenario.Path) []document {
	configs := f.files.configs[path.Abs]
	if len(configs) == 0 {
		configs = f.readKind(path, "Config")
		f.files.configs[path.Abs] = configs
	}
	return configs
}

// NearestConfig returns the config file at or above an absolute folder, or "".
func NearestConfig(dir string) string {
	if path := ConfigIn(dir); path != "" {
		return path
	}
	if parent := filepath.Dir(dir); parent != dir {
		return NearestConfig(parent)
	}
	return ""
}

// ConfigIn returns the config that a folder has, or "".
func ConfigIn(dir string) string {
	for _, name := range []string{"unsettle.yaml", "unsettle.yml", "unsettle.json"} {
		if path := filepath.Join(dir, name); exists(path) {
			return path
		}
	}
	return ""
}

// Stub is the text of a scenario that does nothing. A config is read through one, as only a scenario is bound to a run.
func Stub(config string) []byte {
	return fmt.Appendf(nil, "apiVersion: %s\nkind: Scenario\nconfig: %s\nsteps: [settle: {}]\n", scenario.APIVersion, Quote(config))
}
