package controller

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
)

// Build compiles the Go package or file at path into the file output.
func Build(ctx context.Context, path string, race bool, output string) error {
	dir, target := path, "."
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		dir, target = filepath.Split(path)
	}
	cmd := exec.CommandContext(ctx, "go", "build", "-race="+strconv.FormatBool(race), "-o", output, target)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building %s: %w\n%s", path, err, out)
	}
	return nil
}
