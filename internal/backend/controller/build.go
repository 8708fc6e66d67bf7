package controller

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/unsettle-k8s/unsettle/internal/backend/process"
)

// Build compiles the Go package or file at path into the file output.
func Build(ctx context.Context, path, output string, flags ...string) error {
	if _, err := Go(ctx, path, slices.Concat([]string{"build", "-o", output}, flags)...); err != nil {
		return fmt.Errorf("building %s: %w", path, err)
	}
	return nil
}

// Go runs the go command on the package or file at path.
func Go(ctx context.Context, path string, args ...string) ([]byte, error) {
	dir, target := path, "."
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		dir, target = filepath.Split(path)
	}
	return process.Output(ctx, dir, slices.Concat([]string{"go"}, args, []string{target})...)
}
