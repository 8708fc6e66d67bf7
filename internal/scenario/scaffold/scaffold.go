// Package scaffold works out a project's first config and scenarios from its files, and writes them.
package scaffold

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/template"

	"sigs.k8s.io/yaml"

	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

// SchemaFile is where new files tell editors to look, if it exists.
const SchemaFile = "unsettle.schema.json"

// ConfigFile is the name under which a config is written.
const ConfigFile = "unsettle.yaml"

const (
	scenarioDir  = "scenarios"
	workflowFile = ".github/workflows/unsettle.yaml"
)

//go:embed templates
var templateFiles embed.FS

var templates = template.Must(template.New("").Funcs(template.FuncMap{"quote": load.Quote, "list": list, "table": table}).ParseFS(templateFiles, "templates/*"))

func render(name string, data any) ([]byte, error) {
	var text bytes.Buffer
	err := templates.ExecuteTemplate(&text, name, data)
	return text.Bytes(), err
}

func list(words []string) string { return "[" + strings.Join(lists.Map(words, load.Quote), ", ") + "]" }

func table(values map[string]string) string {
	pairs := lists.Map(slices.Sorted(maps.Keys(values)), func(key string) string { return load.Quote(key) + ": " + load.Quote(values[key]) })
	return "{" + strings.Join(pairs, ", ") + "}"
}

// A Result says what was done. Its paths begin with the folder that was given.
type Result struct {
	Plan
	Written, Kept []string
	// Scenarios is the folder that has them.
	Scenarios string
}

type writer struct {
	tree
	Result
	// named counts the scenarios of each name, as samples in two files may have one.
	named map[string]int
}

// Write sets up the project in dir by a plan. It leaves files that exist as they are.
func Write(dir string, plan Plan, options Options) (Result, error) {
	w := &writer{tree{dir: dir}, Result{Plan: plan, Scenarios: filepath.Join(dir, scenarioDir)}, map[string]int{}}
	err := w.write(options)
	return w.Result, err
}

// WriteConfig writes only the config of a plan.
func WriteConfig(dir string, plan Plan) error {
	return (&writer{tree: tree{dir: dir}}).create(ConfigFile, plan.Config())
}

func (w *writer) write(options Options) error {
	if options.Schema {
		if err := w.create(SchemaFile, load.Schema()); err != nil {
			return err
		}
	}
	if config := load.ConfigIn(w.dir); config != "" {
		w.keep(config, options)
	} else if err := w.create(ConfigFile, w.Config()); err != nil {
		return err
	}
	if options.Workflow {
		if err := w.writeWorkflow(); err != nil {
			return err
		}
	}
	if len(w.Subjects) == 0 {
		const first = scenarioDir + "/first.yaml"
		w.ToDo = append(w.ToDo, fmt.Sprintf("Put one of your objects in %s.", w.path(first)))
		return w.createFrom("any-scenario.yaml.tmpl", first, nil)
	}
	for _, subject := range w.Subjects {
		if err := w.writeScenario(subject); err != nil {
			return err
		}
	}
	return nil
}

// writeWorkflow puts it at the top of the repository, of which the project may be one folder.
func (w *writer) writeWorkflow() error {
	dir := scenario.Absolute(w.dir)
	top, up := dir, ""
	for !w.has(filepath.Join(up, ".git")) {
		if top == filepath.Dir(top) {
			return fmt.Errorf("--workflow: %s is in no git repository", w.dir)
		}
		top, up = filepath.Dir(top), filepath.Join(up, "..")
	}
	folder, _ := filepath.Rel(top, dir) // both are absolute
	return w.createFrom("workflow.yaml.tmpl", filepath.Join(up, workflowFile), filepath.ToSlash(folder))
}

// keep takes the samples that go with the user's own config, in place of those for the one that was worked out.
func (w *writer) keep(config string, options Options) {
	w.Kept = append(w.Kept, config)
	empty := scenario.Absolute(w.path("init.yaml"))
	texts := map[string][]byte{empty: load.Stub(scenario.Absolute(config))}
	sources, err := load.Load([]string{empty}, load.Options{Output: options.Output, Texts: texts})
	if err != nil {
		w.ToDo = []string{"Mend the config: " + firstLine(err)}
		return
	}
	w.Samples, w.ToDo = FindSamples(w.dir, sources[0].Sample.Config), nil
}

// An application is an apply step. It has the object's Path, or else a Copy of it.
type application struct{ Path, Copy, Comment string }

func (w *writer) writeScenario(subject Subject) error {
	data := struct {
		Object
		Kind  string
		Steps []application
	}{Object: subject.Object, Kind: scenario.RefTo(subject.Unstructured, w.kinds).Kind}
	for _, object := range append(slices.Clone(subject.References), subject.Object) {
		step, err := w.application(object)
		if err != nil {
			return err
		}
		data.Steps = append(data.Steps, step)
	}
	name := strings.ToLower(data.Kind)
	if lists.Count(w.Subjects, func(other Subject) bool { return other.sameKind(subject.Unstructured) }) > 1 {
		name += "-" + strings.TrimPrefix(subject.GetName(), name+"-")
	}
	w.named[name]++
	if n := w.named[name]; n > 1 {
		name += fmt.Sprint("-", n)
	}
	return w.createFrom("subject.yaml.tmpl", filepath.Join(scenarioDir, name+".yaml"), data)
}

func (w *writer) application(object Object) (application, error) {
	name, err := filepath.Rel(w.dir, object.Path)
	if name = filepath.ToSlash(name); err != nil || object.alone && object.Changed == "" {
		return application{Path: "../" + name}, err
	}
	text, err := yaml.Marshal(object.Unstructured)
	const indent = "\n      "
	comment := strings.TrimSuffix("A copy from "+load.Quote(name)+", "+object.Changed, ", ")
	if object.madeUp {
		comment = "Made up, as " + load.Quote(name) + " names it"
	}
	return application{Copy: indent + strings.ReplaceAll(strings.TrimSuffix(string(text), "\n"), "\n", indent), Comment: comment}, err
}

func (w *writer) createFrom(template, name string, data any) error {
	text, err := render(template, data)
	if err != nil {
		return err
	}
	return w.create(name, text)
}

func (w *writer) create(name string, text []byte) error {
	if name != SchemaFile && !strings.HasSuffix(name, workflowFile) && w.has(SchemaFile) {
		relative, _ := filepath.Rel(filepath.Dir(name), SchemaFile) // both are relative
		text = append(fmt.Appendf(nil, "# yaml-language-server: $schema=%s\n", relative), text...)
	}
	path := w.path(name)
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		w.Kept = append(w.Kept, path)
		return nil
	} else if err != nil {
		return err
	}
	_, err = file.Write(text)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(path)) // the next try would keep half a file
	}
	w.Written = append(w.Written, path)
	return nil
}
