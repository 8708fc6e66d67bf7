package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

// script is that of one of the action's steps.
func script(t *testing.T, name string) *exec.Cmd {
	text, err := os.ReadFile("../../action.yml")
	if err != nil {
		t.Fatal(err)
	}
	var action struct {
		Runs struct{ Steps []struct{ Name, Run string } }
	}
	if err := yaml.Unmarshal(text, &action); err != nil {
		t.Fatal(err)
	}
	scripts := map[string]string{}
	for _, step := range action.Runs.Steps {
		scripts[step.Name] = step.Run
	}
	return exec.CommandContext(t.Context(), "bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", scripts[name])
}

func TestTheActionFindsTheBase(t *testing.T) {
	origin := t.TempDir()
	git := func(dir string, args ...string) string {
		t.Helper()
		out, err := exec.CommandContext(t.Context(), "git", append([]string{"-C", dir, "-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...).Output()
		if err != nil {
			t.Fatalf("git %v: %v", args, err)
		}
		return strings.TrimSpace(string(out))
	}
	commit := func(args ...string) string {
		git(origin, append([]string{"commit", "--allow-empty"}, args...)...)
		return git(origin, "rev-parse", "HEAD")
	}
	git(origin, "init", "--initial-branch=main")
	git(origin, "config", "uploadpack.allowReachableSHA1InWant", "true")
	target := commit("-m", "at the event")
	git(origin, "checkout", "-b", "proposed")
	proposed := commit("-m", "parent of nothing")
	git(origin, "checkout", "main")
	later := commit("-m", "after the event")
	git(origin, "checkout", "-b", "merged")
	git(origin, "merge", "--no-ff", "-m", "merge", "proposed")

	for _, c := range []struct{ branch, depth, input, target, want string }{
		{"merged", "1", "", target, later},
		{"merged", "100", "", target, later},
		{"proposed", "1", "", later, target},
		{"main", "1", "", later, "an error"},
		{"proposed", "1", "origin/main", "", later},
		{"proposed", "1", "", "", ""},
	} {
		dir, output := t.TempDir(), filepath.Join(t.TempDir(), "output")
		git(dir, "clone", "--branch", c.branch, "--depth", c.depth, "file://"+origin, ".")
		step := script(t, "Find the base")
		step.Dir, step.Env = dir, append(os.Environ(), "INPUT_BASE="+c.input, "TARGET="+c.target, "PROPOSED="+proposed, "GITHUB_OUTPUT="+output)
		out, err := step.CombinedOutput()
		written, _ := os.ReadFile(output) // there is none without a base
		got := strings.TrimPrefix(strings.TrimSpace(string(written)), "commit=")
		if err != nil {
			got = "an error"
		} else if got != "" {
			git(dir, "ls-tree", got)
		}
		if got != c.want {
			t.Errorf("%+v: got %q, %v\n%s", c, got, err, out)
		}
	}
}

func TestTheActionAllowsUserNamespaces(t *testing.T) {
	for _, c := range []struct{ runner, sysctl, sudo, want string }{
		{"github-hosted", "echo 1", `echo sudo "$@"`, "sudo -n sysctl -w kernel.apparmor_restrict_unprivileged_userns=0"},
		{"github-hosted", "echo 1", "exit 1", "::warning::"},
		{"github-hosted", "exit 255", `echo sudo "$@"`, ""},
		{"self-hosted", "echo 1", `echo sudo "$@"`, "::warning::"},
	} {
		dir := t.TempDir()
		for name, script := range map[string]string{"sysctl": c.sysctl, "sudo": c.sudo} {
			if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script+"\n"), 0o700); err != nil {
				t.Fatal(err)
			}
		}
		step := script(t, "Allow user namespaces")
		step.Env = []string{"PATH=" + dir, "RUNNER_ENVIRONMENT=" + c.runner} // the true programs are out of reach
		if out, err := step.CombinedOutput(); err != nil || !strings.HasPrefix(string(out), c.want) || (c.want == "") != (len(out) == 0) {
			t.Errorf("%+v: got %q, %v", c, out, err)
		}
	}
}
