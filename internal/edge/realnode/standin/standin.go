// Package standin has a program that plays any container on a real node, and an empty image to run it in.
package standin

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/unsettle-k8s/unsettle/internal/backend/process"
)

//go:embed program/main.go
var source []byte

// Build compiles the program for Linux on a processor such as amd64.
func Build(ctx context.Context, architecture string) ([]byte, error) {
	dir, remove, err := process.TempDir("stand-in")
	if err != nil {
		return nil, err
	}
	defer remove()
	if err := os.WriteFile(filepath.Join(dir, "main.go"), source, 0o600); err != nil {
		return nil, err
	}
	build := exec.CommandContext(ctx, "go", "build", "-ldflags=-s -w", "-o", "stand-in", "main.go")
	build.Dir = dir
	build.Env = append(os.Environ(), "GOOS=linux", "GOARCH="+architecture, "CGO_ENABLED=0", "GOFLAGS=-buildvcs=false", "GOWORK=off")
	if output, err := build.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("building the program of stand-in pods, which needs Go: %w\n%s", err, output)
	}
	return os.ReadFile(filepath.Join(dir, "stand-in"))
}

// Image returns the archive of an image that is to be given a name, and the tag that it has until then.
// Each name has an image of its own, as a kubelet reports any of an image's names in a pod's status.
func Image(name, architecture string) (archive []byte, tag string) {
	tag = fmt.Sprintf("unsettle.invalid/stand-in:%x", sha256.Sum256([]byte(name)))
	layer := tarOf(nil)
	config := jsonOf(map[string]any{
		"os": "linux", "architecture": architecture,
		"config": map[string]any{"User": "65532", "Labels": map[string]string{"dev.unsettle.stands-in-for": name}},
		"rootfs": map[string]any{"type": "layers", "diff_ids": []string{fmt.Sprintf("sha256:%x", sha256.Sum256(layer))}},
	})
	manifest := jsonOf([]map[string]any{{"Config": "config.json", "RepoTags": []string{tag}, "Layers": []string{"layer.tar"}}})
	return tarOf(map[string][]byte{"layer.tar": layer, "config.json": config, "manifest.json": manifest}), tag
}

func jsonOf(plain any) []byte {
	text, _ := json.Marshal(plain) // plain data
	return text
}

// tarOf cannot fail, as it writes to memory.
func tarOf(files map[string][]byte) []byte {
	var buffer bytes.Buffer
	archive := tar.NewWriter(&buffer)
	for name, content := range files {
		_ = archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(content))})
		_, _ = archive.Write(content)
	}
	_ = archive.Close()
	return buffer.Bytes()
}
