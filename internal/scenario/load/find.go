package load

import (
	"bytes"
	"errors"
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

func (d *decoder) findScenarios(paths []string) (found []document) {
	for _, path := range paths {
		path, _ = filepath.Abs(path) // without a working directory, reading reports it
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			found = append(found, d.searchFolder(path)...)
		} else {
			found = append(found, d.readKind(scenario.Path{Abs: path}, "Scenario")...)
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

func (d *decoder) searchFolder(root string) (found []document) {
	before := len(d.mistakes)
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
			found = append(found, d.ofKind(d.read(scenario.Path{Abs: path}, readFile), "Scenario")...)
		}
		return nil
	})
	if err != nil {
		d.addf(position{File: root}, "%v", err)
	} else if len(found) == 0 && len(d.mistakes) == before {
		d.addf(position{File: root}, "no file here has `kind: Scenario`")
	}
	return found
}

// isYAML leaves out hidden files, such as an editor's locks and macOS's ._ files.
func isYAML(name string) bool {
	return !strings.HasPrefix(name, ".") && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
}

func (d *decoder) findConfig(doc document) (document, bool) {
	var path scenario.Path
	if d.files.options.Config != "" {
		path.Abs, _ = filepath.Abs(d.files.options.Config)
	} else if named := doc.get("config"); named != nil {
		d.in(doc, func() { path = d.pathAt(named) })
		d.workOut(path)
	} else if path.Abs = NearestConfig(filepath.Dir(doc.file)); path.Abs == "" {
		d.addf(doc.pos(), "there is no unsettle.yaml in this folder or above it; write one, or give --config")
		return document{}, false
	}
	configs := d.configsAt(path)
	if len(configs) > 1 {
		d.addf(configs[1].pos(), "a file may hold only one Config")
	}
	if len(configs) != 1 {
		return document{}, false
	}
	return configs[0], true
}

// workOut stands in for a config that was never written. A hunt that has none names it in the files that it finds.
func (d *decoder) workOut(path scenario.Path) {
	_, known := d.files.contents[path.Abs]
	if _, err := os.Stat(path.Abs); errors.Is(err, fs.ErrNotExist) && !known && d.files.options.Texts[path.Abs] == nil && d.files.options.MissingConfig != nil {
		if text := d.files.options.MissingConfig(path.Abs); text != nil {
			d.read(path, func(string) ([]byte, error) { return text, nil })
		}
	}
}

// configsAt looks through a file once, as it may hold each of the scenarios that name it.
func (d *decoder) configsAt(path scenario.Path) []document {
	configs := d.files.configs[path.Abs]
	if len(configs) == 0 {
		configs = d.readKind(path, "Config")
		d.files.configs[path.Abs] = configs
	}
	return configs
}

// NearestConfig returns the config file at or above an absolute folder, or "".
func NearestConfig(dir string) string {
	for _, name := range []string{"unsettle.yaml", "unsettle.yml", "unsettle.json"} {
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
			return filepath.Join(dir, name)
		}
	}
	if parent := filepath.Dir(dir); parent != dir {
		return NearestConfig(parent)
	}
	return ""
}
