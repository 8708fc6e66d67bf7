package kind

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheEngineIsOneThatAnswers(t *testing.T) {
	const down = "echo 'Cannot connect to the daemon' >&2; exit 1"
	for _, c := range []struct {
		name, chosen string
		scripts      map[string]string
		want         string
	}{
		{"none", "", nil, "install and start Docker or podman\n  docker: not installed"},
		{"both", "", map[string]string{"docker": "", "podman": ""}, "engine docker"},
		{"a client with no daemon", "", map[string]string{"docker": down, "podman": ""}, "engine podman"},
		{"podman behind docker", "", map[string]string{"docker": "echo 'Server: Podman Engine'", "podman": ""}, "engine podman"},
		{"the chosen one", "podman", map[string]string{"docker": "", "podman": ""}, "engine podman"},
		{"the chosen one is down", "docker", map[string]string{"docker": down, "podman": ""}, "Cannot connect to the daemon"},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir := t.TempDir()
			t.Setenv("PATH", dir)
			for name, script := range c.scripts {
				if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script+"\n"), 0o700); err != nil {
					t.Fatal(err)
				}
			}
			engine, err := findEngine(t.Context(), c.chosen)
			if got := fmt.Sprint("engine ", engine, " ", err); !strings.Contains(got, c.want) {
				t.Errorf("got %s, want %q", got, c.want)
			}
		})
	}
}

func TestTheBundledConfigsAreKinds(t *testing.T) {
	for _, name := range []string{"single-node.yaml", "multi-node.yaml"} {
		if err := (&Options{Config: filepath.Join("../../../../kind-config", name)}).Check(); err != nil {
			t.Error(err)
		}
	}
}
