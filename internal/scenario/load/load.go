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
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unsettle-k8s/unsettle/internal/lists"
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
	// Clock, if set, does too.
	Clock scenario.ClockMode
	// Chaos reads a Chaos Mesh manifest. Without it, a chaos step is a mistake.
	Chaos func(manifest *unstructured.Unstructured, fakes []string) (scenario.Experiment, error)
	// Output runs the command of a manifest in a folder, and returns what it prints.
	Output Output
	// Export writes out the files of a git ref. It returns their root, and the folder there that stands for dir.
	Export func(ctx context.Context, dir, ref string) (root, twin string, err error)
	// InProcess names the controllers that need no program.
	InProcess []string
	// MoreManifests, if set, returns what to install besides the manifests that a config gives.
	MoreManifests func(given []*unstructured.Unstructured) []*unstructured.Unstructured
	// MissingConfig, if set, returns the text for a config that a scenario names and that does not exist, or nil.
	MissingConfig func(path string) []byte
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
	// taken has those of our documents that were used, and inManifests those that were passed over there.
	taken, inManifests sets.Set[document]
	// configs is used only by Load.
	configs map[string][]document
	// releases has a function for each base that reads it once.
	releases sync.Map
}

func newFiles(options Options) *files {
	return &files{options: options, contents: map[string]content{}, taken: sets.New[document](), inManifests: sets.New[document](), configs: map[string][]document{}}
}

// A content is what reading a file gave: documents, or one of two failures.
type content struct {
	documents []document
	unread    error
	unparsed  *scenario.Mistake
}

// Load reads the scenarios in the given files and folders. Its error lists every mistake.
func Load(paths []string, options Options) ([]*Source, error) {
	files := newFiles(options)
	finder := finder{files.decoder(sampleRunVars)}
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
	if len(finder.mistakes) == 0 { // a mistake may be why a document was not reached
		finder.reportUnread(sources)
	}
	private, byConfig := map[string]string{}, map[document]map[string]string{}
	for _, source := range sources {
		if byConfig[source.config] == nil {
			byConfig[source.config] = files.private(source.Sample.Config)
		}
		setPrivate(source.Sample, byConfig[source.config])
		maps.Copy(private, source.Sample.Private)
	}
	if err := finder.err(); err != nil {
		return nil, withoutValues(err, private)
	}
	return sources, checkSet(options.Set, slices.Sorted(maps.Keys(finder.used)))
}

// Bind returns the scenario for one run.
func (s *Source) Bind(run RunVars) (*scenario.Scenario, error) {
	d := s.files.decoder(run)
	return d.scenario(s), d.err()
}

func (f *files) decoder(run RunVars) *decoder {
	return &decoder{expander{files: f, run: run, vars: map[string]declared{}, used: map[string]position{}}}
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
	names := lists.Map(entries, fs.DirEntry.Name)
	if meant, ok := suggest.Misspelt(filepath.Base(path), names); ok && meant != filepath.Base(path) {
		return fmt.Sprintf("; did you mean %q?", meant)
	}
	return ""
}
