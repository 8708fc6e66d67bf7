// Package scaffold writes a project's first config and scenario.
package scaffold

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"text/template"

	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

// SchemaFile is where new files tell editors to look, if it exists.
const SchemaFile = "unsettle.schema.json"

const configFile = "unsettle.yaml"

//go:embed templates
var templateFiles embed.FS

var templates = template.Must(template.New("").Funcs(template.FuncMap{"quote": load.Quote}).ParseFS(templateFiles, "templates/*"))

// Options say what to write beside the config and the scenario.
type Options struct {
	// Schema also writes SchemaFile.
	Schema bool
}

// A Result says what was done. Its paths begin with the folder that was given.
type Result struct {
	Written, Kept []string
	Scenario      string
	// ToDo has what the user must do, or should know, before the first run.
	ToDo []string
}

type writer struct {
	dir string
	Result
}

// Write sets up the project in dir. It leaves files that exist as they are.
func Write(dir string, options Options) (Result, error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return Result{}, fmt.Errorf("%s is not a folder", dir)
	}
	w := &writer{dir: dir}
	project, err := w.inspect()
	if err != nil {
		return Result{}, err
	}
	if options.Schema {
		if err := w.create(SchemaFile, load.Schema()); err != nil {
			return w.Result, err
		}
	}
	config, steps, scenarioFile := "any-config.yaml.tmpl", "any-scenario.yaml.tmpl", "scenarios/first.yaml"
	if project.Main != "" {
		config = "config.yaml.tmpl"
	}
	if len(project.Samples) > 0 {
		steps, scenarioFile = "samples.yaml.tmpl", "scenarios/samples.yaml"
	} else {
		w.todof("Put one of your objects in %s.", w.path(scenarioFile))
	}
	w.Scenario = w.path(scenarioFile)
	if other := w.first("unsettle.yml", "unsettle.json"); other != "" { // a new file would hide it
		w.Kept = append(w.Kept, w.path(other))
	} else if err := w.render(configFile, config, project); err != nil {
		return w.Result, err
	}
	err = w.render(scenarioFile, steps, project)
	return w.Result, err
}

func (w *writer) path(name string) string { return filepath.Join(w.dir, name) }

func (w *writer) has(name string) bool {
	_, err := os.Stat(w.path(name))
	return err == nil
}

func (w *writer) todof(format string, args ...any) {
	w.ToDo = append(w.ToDo, fmt.Sprintf(format, args...))
}

func (w *writer) render(name, templateName string, project layout) error {
	var text bytes.Buffer
	if w.has(SchemaFile) {
		relative, _ := filepath.Rel(filepath.Dir(name), SchemaFile) // both are relative
		fmt.Fprintf(&text, "# yaml-language-server: $schema=%s\n", relative)
	}
	if err := templates.ExecuteTemplate(&text, templateName, project); err != nil {
		return err
	}
	return w.create(name, text.Bytes())
}

func (w *writer) create(name string, text []byte) error {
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
