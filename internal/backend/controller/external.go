package controller

import (
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"k8s.io/client-go/rest"

	"github.com/unsettle-k8s/unsettle/internal/backend/cluster"
)

// An External is a controller that the user starts, as under a debugger.
type External struct {
	Name string
	// Program is what to tell the user. Its command has arguments only.
	Program
	Prompt io.Writer
}

// Launch implements Launcher. It asks the user, and does not wait.
func (e External) Launch(config *rest.Config, _ io.Writer) (Instance, error) {
	if err := cluster.WriteKubeconfig(Kubeconfig(e.Home), config, e.Namespace); err != nil {
		return nil, err
	}
	if err := WriteCerts(filepath.Join(e.Home, certsInTemp)); err != nil {
		return nil, err
	}
	env := map[string]string{"KUBECONFIG": Kubeconfig(e.Home), "TMPDIR": e.Home}
	maps.Copy(env, e.Env)
	var script strings.Builder
	for _, name := range slices.Sorted(maps.Keys(env)) {
		fmt.Fprintf(&script, "%s=%s\n", name, shellescape.Quote(env[name]))
	}
	// A file, as values may come from Secrets.
	if err := writeFiles(e.Home, map[string][]byte{"env": []byte(script.String())}); err != nil {
		return nil, err
	}
	fmt.Fprintf(e.Prompt, "Start the controller %s now; the run will wait.\n  KUBECONFIG=%s\n  Its whole environment: %s\n",
		e.Name, Kubeconfig(e.Home), filepath.Join(e.Home, "env"))
	if len(e.Command) > 1 {
		fmt.Fprintln(e.Prompt, "  Its arguments:", shellescape.QuoteCommand(e.Command[1:]))
	}
	return &manualStart{unseen{done: make(chan struct{})}, e.Home}, nil
}

// A manualStart is one start of an External.
type manualStart struct {
	unseen
	home string
}

func (m *manualStart) Kill() {
	for _, name := range []string{"kubeconfig", "env", "volumes", filepath.Dir(certsInTemp)} {
		_ = os.RemoveAll(filepath.Join(m.home, name)) // of no use once the run is over
	}
	close(m.done)
}
