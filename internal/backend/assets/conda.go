package assets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/backend/process"
)

func fromCondaForge(ctx context.Context, dir, version string, programs []string, progress io.Writer) error {
	micromamba, err := exec.LookPath("micromamba")
	if err != nil {
		return errors.New("conda-forge: micromamba is not on PATH")
	}
	what := "Kubernetes"
	if len(programs) == 1 {
		what = programs[0]
	}
	fmt.Fprintf(progress, "Installing %s %s from conda-forge (first use only)\n", what, version)
	prefix := filepath.Join(dir, "env")
	var output strings.Builder
	p, err := process.Start(process.Spec{
		Command: []string{micromamba, "create", "--yes", "--no-deps", "--prefix", prefix,
			"--override-channels", "--channel", "conda-forge", "kubernetes-server=" + version},
		// With a package cache of its own, an install that is killed cannot spoil the
		// user's or hold its locks, and one that ends leaves no second copy there.
		Env:    append(os.Environ(), "CONDA_PKGS_DIRS="+filepath.Join(dir, "packages"), "TMPDIR="+dir),
		Output: &output,
	})
	if err != nil {
		return fmt.Errorf("conda-forge: %w", err)
	}
	defer context.AfterFunc(ctx, p.Kill)()
	if <-p.Done(); p.Exit() != "exit status 0" {
		return fmt.Errorf("conda-forge: %s (%s)", complaint(output.String()), p.Exit())
	}
	// The programs are self-contained, so the rest of the environment can go.
	for _, name := range programs {
		if err := os.Rename(filepath.Join(prefix, "bin", name), filepath.Join(dir, name)); err != nil {
			return fmt.Errorf("conda-forge: %w", err)
		}
	}
	return nil
}

var fromFirstError = regexp.MustCompile(`(?ms)^(error|critical) .*`)

// complaint leaves out micromamba's progress. Its --quiet would hide the errors too.
func complaint(output string) string {
	return strings.Join(strings.Fields(cmp.Or(fromFirstError.FindString(output), "micromamba failed")), " ")
}
