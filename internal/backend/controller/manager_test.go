package controller

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/unsettle-k8s/unsettle/internal/backend/process"
	"github.com/unsettle-k8s/unsettle/internal/scenario/project"
)

func TestInheritedArgs(t *testing.T) {
	for _, test := range []struct{ command, inherited, args, want string }{
		{"bin", "--a=1 --b", "--c", "bin --a=1 --b --c"},
		{"bin --a=2", "--a=1 --b 1 -c 1", "-b=2", "bin --a=2 -c 1 -b=2"},
		{"python op.py", "/app/op.py --a", "", "python op.py --a"},
		{"kopf run op.py", "run --verbose /src/op.py --namespace run", "", "kopf run op.py --verbose --namespace run"},
		{"bin", "serve --name=" + project.PodName, "", "bin serve --name=pod"},
		{"bin", "--a", "serve all --b", "bin serve all --a --b"},
		{"bin", "serve --a", "serve", "bin serve --a"},
		{"bin", "serve --a", "all", "bin serve --a all"},
		{"bin", "--a", "input.txt", "bin --a input.txt"},
		{"bin", "--leader-elect --leader-elect-id=x", "", "bin --leader-elect=false --leader-elect-id=x"},
	} {
		p := Program{Command: strings.Fields(test.command)}
		err := p.Inherit(project.Manager{Args: strings.Fields(test.inherited)}, "pod", strings.Fields(test.args))
		if got := strings.Join(p.Command, " "); err != nil || got != test.want {
			t.Errorf("got %q, %v, want %q", got, err, test.want)
		}
	}
}

var mounting = project.Manager{
	Args: []string{"--config=/etc/op/config", "--other=/usr/etc/op"},
	Env:  map[string]string{"CERTS": "/etc/op/tls", "MODE": "deployed"},
	Mounts: []project.Mount{
		{Path: "/etc/op", Files: map[string][]byte{"config": []byte("text")}},
		{Path: "/etc/op/tls", Certs: map[string]string{"tls.key": "key.pem"}},
		{Path: "/"},
	},
}

func TestVolumesWithNoSandboxAreReachedByOtherPaths(t *testing.T) {
	p := Program{Command: []string{"bin"}, Home: t.TempDir(), Env: map[string]string{"MODE": "own"}}
	if err := p.Inherit(mounting, "pod", nil); err != nil {
		t.Fatal(err)
	}
	config, _ := os.ReadFile(strings.TrimPrefix(p.Command[1], "--config="))
	key, _ := os.ReadFile(filepath.Join(p.Env["CERTS"], "key.pem"))
	if string(config) != "text" || !strings.Contains(string(key), "PRIVATE KEY") || p.Command[2] != mounting.Args[1] || p.Env["MODE"] != "own" {
		t.Errorf("got %q, %q with %+v", config, key, p)
	}
}

func TestVolumesInASandboxKeepTheirPaths(t *testing.T) {
	p := Program{Command: []string{"bin"}, Home: t.TempDir(), Sandbox: &process.Sandbox{}}
	if err := p.Inherit(mounting, "pod", nil); err != nil || !slices.Equal(p.Command[1:], mounting.Args) || len(p.Sandbox.Mounts) != 2 {
		t.Errorf("got %v, with %q and %v", err, p.Command, p.Sandbox.Mounts)
	}
}

func TestAFolderOfAnImageAddsToOneThatIsThere(t *testing.T) {
	source, there := t.TempDir(), t.TempDir()
	if err := writeFiles(source, map[string][]byte{"new/a": nil, "b": nil}); err != nil {
		t.Fatal(err)
	}
	p := Program{Dir: there, Sandbox: &process.Sandbox{}}
	p.AddFile(source, there)
	p.AddFile(source, "relative")
	if want := []string{there + "/b", there + "/new", there + "/relative"}; !slices.Equal(p.Sandbox.ReadOnly, want) {
		t.Errorf("got %q, want %q", p.Sandbox.ReadOnly, want)
	}
}
