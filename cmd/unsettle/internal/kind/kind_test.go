package kind

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// install makes scripts the only programs on PATH.
func install(t *testing.T, scripts map[string]string) {
	t.Helper()
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	t.Setenv("KIND_EXPERIMENTAL_PROVIDER", "")
	for name, script := range scripts {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script+"\n"), 0o700); err != nil {
			t.Fatal(err)
		}
	}
}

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
			install(t, c.scripts)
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

func TestTheEngineIsTheOneThatKindIsSetTo(t *testing.T) {
	install(t, map[string]string{"docker": "", "podman": "", "finch": ""})
	for _, c := range []struct{ set, chosen, want string }{{"finch", "", "finch"}, {"finch", "podman", "podman"}, {"other", "", "docker"}} {
		t.Setenv("KIND_EXPERIMENTAL_PROVIDER", c.set)
		if got, err := findEngine(t.Context(), c.chosen); got != c.want {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

func TestWhatKindWouldRefuse(t *testing.T) {
	old := filepath.Join(t.TempDir(), "kind.yaml")
	if err := os.WriteFile(old, []byte("{kind: Cluster, apiVersion: kind.sigs.k8s.io/v1alpha3}"), 0o600); err != nil {
		t.Fatal(err)
	}
	for want, o := range map[string]Options{"v1alpha4": {Config: old}, "lower-case": {Name: "My_Cluster"}} {
		if err := o.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", o, err, want)
		}
	}
}

func TestAClusterThatAnotherCommandJustMadeIsNotDeleted(t *testing.T) {
	removed := filepath.Join(t.TempDir(), "removed")
	t.Setenv("REMOVED", removed)
	install(t, map[string]string{"docker": `case "$*" in
info*) echo '{}';;
ps*cluster=shared*) echo shared-control-plane;;
rm*) : > "$REMOVED";;
esac`})
	_, err := Start(t.Context(), Options{Name: "shared", Progress: io.Discard})
	if _, missing := os.Stat(removed); err == nil || !strings.Contains(err.Error(), "already exist") || missing == nil {
		t.Errorf("got %v; its nodes were removed: %t", err, missing == nil)
	}
}
