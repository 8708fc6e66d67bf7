package scaffold

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"

	"sigs.k8s.io/yaml"
)

// A program is how the controller is started. It is empty if that is unknown.
type program struct {
	Build   string
	Command []string
}

var (
	// goPlugin finds go.kubebuilder.io/v4 and its kin in a PROJECT file's layout, which is a word or a list.
	goPlugin    = regexp.MustCompile(`\bgo\.`)
	mainPackage = regexp.MustCompile(`(?m)^package main\b`)
	kopfHandler = regexp.MustCompile(`(?m)^@kopf\.`)
)

func (t tree) program() (program, error) {
	isGo, err := t.isGo()
	if err != nil {
		return program{}, err
	}
	for _, name := range t.glob("cmd/main.go", "main.go", "cmd/*manager*/main.go", "cmd/*operator*/main.go", "cmd/*controller*/main.go", "cmd/*/main.go") {
		if isGo && mainPackage.MatchString(t.text(name)) {
			return program{Build: strings.TrimSuffix("./"+path.Dir(name), "/.")}, nil
		}
	}
	for _, name := range t.glob("*.py", "*/*.py") {
		if !strings.Contains(name, "test") && kopfHandler.MatchString(t.text(name)) {
			return program{Command: []string{"kopf", "run", name}}, nil
		}
	}
	return program{}, nil
}

func (t tree) isGo() (bool, error) {
	text, err := os.ReadFile(t.path("PROJECT"))
	// Where case is ignored, that may be a folder named project.
	if info, _ := os.Stat(t.path("PROJECT")); errors.Is(err, fs.ErrNotExist) || info != nil && info.IsDir() {
		return t.has("go.mod"), nil
	}
	var file struct {
		Layout any `json:"layout"`
	}
	if err = errors.Join(err, yaml.Unmarshal(text, &file)); err != nil {
		return false, fmt.Errorf("cannot read %s: %w", t.path("PROJECT"), err)
	}
	return file.Layout == nil || goPlugin.MatchString(fmt.Sprint(file.Layout)), nil
}
