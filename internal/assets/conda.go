package assets

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

func fromCondaForge(ctx context.Context, dir, version string, progress io.Writer) error {
	micromamba, err := exec.LookPath("micromamba")
	if err != nil {
		return errors.New("conda-forge: micromamba is not on PATH")
	}
	fmt.Fprintf(progress, "Installing Kubernetes %s from conda-forge (first use only)\n", version)
	prefix := filepath.Join(dir, "env")
	out, err := exec.CommandContext(ctx, micromamba, "create", "--yes", "--quiet", "--prefix", prefix,
		"--override-channels", "--channel", "conda-forge", "kubernetes-server="+version).CombinedOutput()
	if err != nil {
		return fmt.Errorf("conda-forge: %w: %s", err, strings.Join(strings.Fields(string(out)), " "))
	}
	// The programs are self-contained, so the rest of the environment can go.
	for _, name := range programs {
		if err := os.Rename(filepath.Join(prefix, "bin", name), filepath.Join(dir, name)); err != nil {
			return fmt.Errorf("conda-forge: %w", err)
		}
	}
	return nil
}
