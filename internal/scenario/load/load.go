// Package load reads and checks scenario, config and invariant files, and writes scenarios back.
package load

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/suggest"
)

// Options are what the command line says about loading.
type Options struct {
	// Config replaces the nearest unsettle.yaml.
	Config string
	// Set overrides vars.
	Set map[string]string
	// Deadline overrides that of every scenario.
	Deadline scenario.Duration
	// Chaos reads a Chaos Mesh manifest. Without it, a chaos step is a mistake.
	Chaos func(manifest *unstructured.Unstructured, fakes []string) (scenario.Experiment, error)
	// Output runs the command of a manifest in a folder, and returns what it prints.
	Output func(ctx context.Context, dir string, command ...string) ([]byte, error)
	// InProcess names the controllers that need no program.
	InProcess []string
	// Texts stand in for files, by absolute path.
	Texts map[string][]byte
}

// A Source is a checked scenario, which each run binds to its own variables.
type Source struct {
	// Sample is the scenario with stand-ins for a run's variables.
	Sample *scenario.Scenario

	files       *files
	doc, config document
	used        map[string]position
	// installUses has the variables that the config's manifests use.
	installUses map[string]position
	timing      Timing
	text        []byte
}

// File is the path of the scenario's file.
func (s *Source) File() string { return s.doc.file }

// ID is the scenario's folder and name, as in "web/scale-up".
func (s *Source) ID() string { return filepath.Base(filepath.Dir(s.doc.file)) + "/" + s.Sample.Name }

// Uses reports whether the scenario, its config or a file that they name has ${name}.
func (s *Source) Uses(name string) bool {
	_, ok := s.used[name]
	return ok
}

// SharesFile reports whether the scenario's file has other documents.
func (s *Source) SharesFile() bool {
	s.files.mu.Lock()
	defer s.files.mu.Unlock()
	return s.text == nil && len(s.files.contents[s.doc.file].documents) > 1
}

// files remembers what was read, so that every run sees the same text.
type files struct {
	options Options

	mu       sync.Mutex
	contents map[string]content
	// configs is used only by Load.
	configs map[string][]document
}

// A content is what reading a file gave: documents, or one of two failures.
type content struct {
	documents []document
	unread    error
	unparsed  *scenario.Mistake
}

// Load reads the scenarios in the given files and folders. Its error lists every mistake.
func Load(paths []string, options Options) ([]*Source, error) {
	files := &files{options: options, contents: map[string]content{}, configs: map[string][]document{}}
	finder := files.decoder(sampleRunVars)
	var sources []*Source
	named := map[[2]string]document{}
	for _, doc := range finder.findScenarios(paths) {
		config, ok := finder.findConfig(doc)
		if !ok {
			continue
		}
		source := &Source{files: files, doc: doc, config: config}
		d := files.decoder(sampleRunVars)
		source.Sample, source.used = d.scenario(source), d.used
		finder.mistakes = append(finder.mistakes, d.mistakes...)
		if d.overgrown {
			break // every scenario of that config might take as long to reach the limit
		}
		maps.Copy(finder.used, d.used)
		name := [2]string{doc.file, source.Sample.Name}
		if first, taken := named[name]; taken {
			finder.addf(doc.pos(), "the scenario at line %d is also named %q", first.root.Line, source.Sample.Name)
		} else {
			named[name] = doc
		}
		sources = append(sources, source)
	}
	if err := finder.err(); err != nil {
		return nil, err
	}
	return sources, checkSet(options.Set, slices.Sorted(maps.Keys(finder.used)))
}

// Bind returns the scenario for one run.
func (s *Source) Bind(run RunVars) (*scenario.Scenario, error) {
	d := s.files.decoder(run)
	return d.scenario(s), d.err()
}

func (f *files) decoder(run RunVars) *decoder {
	return &decoder{files: f, run: run, vars: map[string]declared{}, used: map[string]position{}}
}

func checkSet(set map[string]string, used []string) (err error) {
	used = slices.DeleteFunc(used, isRunVar)
	for _, name := range slices.Sorted(maps.Keys(set)) {
		if isRunVar(name) {
			err = errors.Join(err, fmt.Errorf("--set %s: each run sets this itself", name))
		} else if !slices.Contains(used, name) {
			err = errors.Join(err, fmt.Errorf("--set %s: nothing uses ${%s}%s", name, name, suggest.Hint(name, used)))
		}
	}
	return err
}

// read returns the documents that produce yields for a path.
func (d *decoder) read(path scenario.Path, produce func(string) ([]byte, error)) []document {
	d.files.mu.Lock()
	defer d.files.mu.Unlock()
	c, ok := d.files.contents[path.Abs]
	if !ok {
		text, given := d.files.options.Texts[path.Abs]
		if !given {
			text, c.unread = produce(path.Abs)
		}
		if c.unread == nil {
			c.documents, c.unparsed = parse(path.Abs, text)
		}
		d.files.contents[path.Abs] = c
	}
	switch {
	case c.unparsed != nil:
		d.mistakes = append(d.mistakes, c.unparsed)
	case c.unread != nil && path.Pos.File == "":
		d.addf(position{File: path.Abs}, "%v", c.unread)
	case c.unread != nil:
		d.addf(path.Pos, "cannot read %s: %v%s", scenario.Display(path.Abs), c.unread, fileHint(path.Abs, c.unread))
	}
	return c.documents
}

// fileHint names the file that was probably meant by one that does not exist.
func fileHint(path string, err error) string {
	if !errors.Is(err, fs.ErrNotExist) {
		return ""
	}
	entries, _ := os.ReadDir(filepath.Dir(path)) // without them there is no hint
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	if meant, ok := suggest.Misspelt(filepath.Base(path), names); ok && meant != filepath.Base(path) {
		return fmt.Sprintf("; did you mean %q?", meant)
	}
	return ""
}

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

func (d document) isOurs() bool { return strings.HasPrefix(d.text("apiVersion"), "unsettle.dev") }

// ofKind also reports near misses, which would otherwise be passed over in silence.
func (d *decoder) ofKind(documents []document, kind string) (found []document) {
	ourKinds := []string{"Scenario", "Config", "Invariants"}
	for _, doc := range documents {
		at := position{File: doc.file, Line: doc.root.Line, Pairs: pairsOf(doc.root)}
		written := doc.text("kind")
		switch i := slices.IndexFunc(ourKinds, func(ours string) bool { return sameKind(written, ours) }); {
		case sameKind(written, kind) && doc.text("apiVersion") != scenario.APIVersion:
			d.addf(at.Of("apiVersion"), "want `apiVersion: %s`", scenario.APIVersion)
		case sameKind(written, kind):
			found = append(found, doc)
		case doc.isOurs() && i < 0:
			d.addf(at.Of("kind"), "unknown kind %q%s", written, suggest.Hint(written, ourKinds))
		}
	}
	return found
}

// sameKind allows any letter case, and the singular or the plural.
func sameKind(written, kind string) bool {
	return strings.TrimSuffix(strings.ToLower(written), "s") == strings.TrimSuffix(strings.ToLower(kind), "s")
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
		if text, err := readFile(path); (err != nil && !errors.Is(err, errTooLarge)) || mayHoldScenario.Match(text) {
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
	} else if path.Abs = nearestConfig(filepath.Dir(doc.file)); path.Abs == "" {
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

// configsAt looks through a file once, as it may hold each of the scenarios that name it.
func (d *decoder) configsAt(path scenario.Path) []document {
	configs := d.files.configs[path.Abs]
	if len(configs) == 0 {
		configs = d.readKind(path, "Config")
		d.files.configs[path.Abs] = configs
	}
	return configs
}

func nearestConfig(dir string) string {
	for _, name := range []string{"unsettle.yaml", "unsettle.yml", "unsettle.json"} {
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
			return filepath.Join(dir, name)
		}
	}
	if parent := filepath.Dir(dir); parent != dir {
		return nearestConfig(parent)
	}
	return ""
}
