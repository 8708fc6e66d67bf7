package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

func TestTheActionAllowsUserNamespaces(t *testing.T) {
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
		step := exec.CommandContext(t.Context(), "bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", scripts["Allow user namespaces"])
		step.Env = []string{"PATH=" + dir, "RUNNER_ENVIRONMENT=" + c.runner} // the true programs are out of reach
		if out, err := step.CombinedOutput(); err != nil || !strings.HasPrefix(string(out), c.want) || (c.want == "") != (len(out) == 0) {
			t.Errorf("%+v: got %q, %v", c, out, err)
		}
	}
}
