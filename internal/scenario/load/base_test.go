package load

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// inOld has the folder old stand for every ref.
func inOld(_ context.Context, dir, _ string) (root, twin string, err error) {
	return filepath.Join(dir, "old"), filepath.Join(dir, "old"), nil
}

func TestABase(t *testing.T) {
	config := func(version string) string {
		return configHead + "vars: {V: " + version + "}\ncontrollers: [{name: c" + version + ", build: ., args: ['${V}']}]\nmanifests: [crd.yaml]\n"
	}
	for name, test := range map[string]struct {
		base  string
		files tree
		want  []string
	}{
		"a ref with a config": {"main", tree{"old/unsettle.yaml": config("1")}, []string{"old", "1"}},
		"a ref with none":     {"main", nil, []string{"old", "2"}},
		"a config":            {"{config: old/other.yaml}", tree{"old/other.yaml": config("0")}, []string{"old", "0"}},
		"a binary":            {"{binary: old/manager}", tree{"old/manager": "#!/bin/sh"}, []string{"manager", "2"}},
	} {
		t.Run(name, func(t *testing.T) {
			files := tree{"unsettle.yaml": config("2"), "old/crd.yaml": notebookCRD, "s.yaml": scenarioHead + "base: " + test.base + "\nsteps: [upgrade: {}, rollback: {}]"}
			for path, text := range test.files {
				files[path] = text
			}
			s := files.load(t, Options{Export: inOld}, "s.yaml")[0].Sample
			first, upgraded := s.ConfigAfter(s.Steps).Controllers[0], s.ConfigAfter(s.Steps[:1]).Controllers[0]
			got := append([]string{filepath.Base(first.Build.Abs + strings.Join(first.Command, ""))}, first.Args...)
			if !slices.Equal(got, test.want) || first.Name != "c2" || upgraded.BaseDir != "" || upgraded.Args[0] != "2" {
				t.Errorf("it starts with %q, want %q; and goes on with %+v", got, test.want, upgraded)
			}
		})
	}
}

func TestMistakesInABase(t *testing.T) {
	for text, want := range map[string]string{
		"steps: [rollback: {}]":                                               "rollback needs a scenario with a `base`",
		"steps: [upgrade: {}]":                                                "upgrade needs one of command, build",
		"base: {ref: a, config: b}\nsteps: [settle: {}]":                      "a base has `ref` or `config`",
		"base: main\nsteps: [settle: {}]":                                     "is not built from the files of main",
		"base: {config: none.yaml}\nsteps: [settle: {}]":                      "has no controllers",
		"config: built.yaml\nbase: {config: built.yaml}\nsteps: [settle: {}]": "nothing could differ",
		"config: tool.yaml\nbase: main\nsteps: [settle: {}]":                  "is not built from the files of main",
		"base: {binary: absent}\nsteps: [settle: {}]":                         "cannot run absent",
		"base: {config: two.yaml}\nsteps: [upgrade: {}]":                      "needs the same controllers",
	} {
		tree{
			"s.yaml": scenarioHead + text, "none.yaml": configHead, "built.yaml": configHead + "controllers: [{name: a, build: .}]",
			"two.yaml":  configHead + "controllers: [{name: a, command: [sh]}, {name: b, command: [sh]}]",
			"tool.yaml": configHead + "controllers: [{name: a, command: [sh, settings.yaml]}]", "old/settings.yaml": "",
		}.enter(t)
		if _, err := Load([]string{"s.yaml"}, Options{Export: inOld}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("for %q, got %v, want %q", text, err, want)
		}
	}
}
