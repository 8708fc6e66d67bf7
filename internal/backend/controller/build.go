package controller

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/unsettle-k8s/unsettle/internal/backend/process"
)

// Build compiles the Go package or file at path into the file output.
func Build(ctx context.Context, path string, race bool, output string) error {
	dir, target := path, "."
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		dir, target = filepath.Split(path)
	}
	if _, err := process.Output(ctx, dir, "go", "build", "-race="+strconv.FormatBool(race), "-o", output, target); err != nil {
		return fmt.Errorf("building %s: %w", path, err)
	}
	return nil
}
