package controller

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario/project"
)

// A secretVolume is a folder that shows a Secret.
type secretVolume struct {
	dir string
	project.Projection
}

// FollowSecrets keeps the program's volumes up to date with what a run writes to their Secrets, until ctx
// ends. A controller that issues its own certificate waits for the kubelet to do so.
func (p Program) FollowSecrets(ctx context.Context, log *history.Log, fail func(error)) {
	for seen := 0; len(p.secrets) > 0 && ctx.Err() == nil; {
		entries, grew := log.Since(seen)
		seen += len(entries)
		for _, e := range entries {
			if r := e.Revision; r != nil && r.Author != history.Setup && !r.Deleted && history.Is(r.Object, "Secret") && r.Object.GetNamespace() == p.PodNamespace {
				var secret corev1.Secret
				_ = runtime.DefaultUnstructuredConverter.FromUnstructured(r.Object.Object, &secret) // the API server has accepted it
				// At the end of a run, the folder goes first.
				if err := p.project(&secret); err != nil && !errors.Is(err, os.ErrNotExist) {
					fail(err)
				}
			}
		}
		select {
		case <-grew:
		case <-ctx.Done():
		}
	}
}

func (p Program) project(secret *corev1.Secret) (err error) {
	for _, v := range p.secrets {
		if v.Secret != secret.Name {
			continue
		}
		for _, item := range v.ItemsOf(slices.Sorted(maps.Keys(secret.Data))) {
			if content := secret.Data[item.Key]; len(content) > 0 && filepath.IsLocal(item.Path) {
				err = errors.Join(err, replaceFile(filepath.Join(v.dir, item.Path), content))
			}
		}
	}
	return err
}

// replaceFile never shows half a file.
func replaceFile(path string, content []byte) error {
	if err := os.Mkdir(filepath.Dir(path), 0o700); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	next := filepath.Join(filepath.Dir(path), ".."+filepath.Base(path))
	if err := os.WriteFile(next, content, 0o600); err != nil {
		return err
	}
	return os.Rename(next, path)
}
