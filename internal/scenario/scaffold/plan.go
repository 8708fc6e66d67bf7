package scaffold

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Options say how to look at a project, and what to write beside the config and the scenarios.
type Options struct {
	// Output runs a command in a folder, and returns what it prints. A chart needs it.
	Output func(ctx context.Context, dir string, command ...string) ([]byte, error)
	// Schema also writes SchemaFile.
	Schema bool
	// Workflow also writes one for GitHub, which hunts each pull request.
	Workflow bool
}

// A Plan is what can be worked out from a project's files.
type Plan struct {
	// Config is the text of an unsettle.yaml in the project's folder. It is nil if it is not known how the controller starts.
	Config []byte
	Samples
	// ToDo has what the user must do, or should know, before the first run.
	ToDo []string

	// template is the config, or one to fill in.
	template []byte
}

// ConfigAt returns the config that Write would put at a path. It is nil if Write would put none there, or one to fill in.
func (o Options) ConfigAt(path string) []byte {
	if filepath.Base(path) != configFile {
		return nil
	}
	plan, _ := Survey(filepath.Dir(path), o) // it then has no config
	return plan.Config
}

// Survey looks at the project in dir. It writes nothing.
func Survey(dir string, options Options) (plan Plan, err error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return plan, fmt.Errorf("%s is not a folder", dir)
	}
	t := readTree(dir)
	var config struct {
		program
		Sources []source
	}
	if config.program, err = t.program(); err != nil {
		return plan, err
	}
	config.Sources, plan.ToDo = t.manifests(options)
	if plan.template, err = render("config.yaml.tmpl", config); err != nil {
		return plan, err
	}
	if config.Build != "" || config.Command != nil {
		plan.Config = plan.template
	} else {
		plan.ToDo = append(plan.ToDo, fmt.Sprintf("Say in %s how to start your controller.", t.path(configFile)))
	}
	var installed []*unstructured.Unstructured
	for _, s := range config.Sources {
		installed = append(installed, s.objects...)
	}
	plan.Samples = t.samples(installed)
	return plan, nil
}
