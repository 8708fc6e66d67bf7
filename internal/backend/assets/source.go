package assets

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/semver"

	"github.com/unsettle-k8s/unsettle/internal/lists"
)

const kubernetesModule = "k8s.io/kubernetes"

// fromSource compiles the programs, for a system that nobody publishes them for.
func fromSource(ctx context.Context, dir, version string, programs []string, progress io.Writer) error {
	goIn := func(args ...string) ([]byte, error) {
		command := exec.CommandContext(ctx, "go", args...)
		command.Dir, command.Env = dir, append(os.Environ(), "GOFLAGS=-mod=mod", "GOWORK=off", "CGO_ENABLED=0")
		output, err := command.Output()
		if failure, ok := errors.AsType[*exec.ExitError](err); ok {
			err = errors.New(strings.TrimSpace(string(failure.Stderr)))
		}
		if err != nil {
			return nil, fmt.Errorf("building from source: %w", err)
		}
		return output, nil
	}
	listed, err := goIn("list", "-m", "-json", kubernetesModule+"@v"+version)
	if err != nil {
		return err
	}
	var module struct{ Version, GoMod string }
	if err := json.Unmarshal(listed, &module); err != nil {
		return err
	}
	theirs, err := os.ReadFile(module.GoMod)
	if err != nil {
		return err
	}
	ours, err := moduleFor(module.Version, theirs)
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, "go.mod"), ours, 0o600); err != nil {
		return err
	}
	fmt.Fprintf(progress, "Building Kubernetes %s from source, which takes about ten minutes (first use only)\n", module.Version)
	minor := strings.TrimPrefix(semver.MajorMinor(module.Version), "v1.")
	stamp := fmt.Sprintf("-ldflags=-s -X %[1]s.gitVersion=%[2]s -X %[1]s.gitMajor=1 -X %[1]s.gitMinor=%[3]s", "k8s.io/component-base/version", module.Version, minor)
	packages := lists.Map(programs, func(name string) string { return kubernetesModule + "/cmd/" + name })
	_, err = goIn(append([]string{"build", stamp, "-o", "."}, packages...)...)
	return err
}

// moduleFor turns the go.mod of a release into one that requires it. What that replaces by its own folders is published as v0.MINOR.PATCH.
func moduleFor(version string, theirs []byte) ([]byte, error) {
	file, err := modfile.Parse("go.mod", theirs, nil)
	if err != nil {
		return nil, err
	}
	for _, replaced := range file.Replace {
		if replaced.New.Version == "" {
			err = errors.Join(err, file.AddReplace(replaced.Old.Path, "", replaced.Old.Path, "v0"+strings.TrimPrefix(version, "v1")))
		}
	}
	if err := errors.Join(err, file.AddModuleStmt("servers"), file.AddRequire(kubernetesModule, version)); err != nil {
		return nil, err
	}
	return file.Format()
}
