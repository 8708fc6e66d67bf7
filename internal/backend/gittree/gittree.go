// Package gittree writes out the files of a commit. It leaves the repository as it is: no worktree is added, and the index is not touched.
package gittree

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/backend/assets"
	"github.com/unsettle-k8s/unsettle/internal/backend/process"
)

// keptFor is how long a tree stays in the cache after it was last used.
const keptFor = 7 * 24 * time.Hour

// Commit returns the one that a ref names in the repository that a folder is in.
func Commit(ctx context.Context, dir, ref string) (string, error) {
	shallow, err := git(ctx, dir, "rev-parse", "--is-shallow-repository")
	if err != nil {
		return "", fmt.Errorf("git finds no repository at %s: %w", dir, err)
	}
	commit, err := git(ctx, dir, "rev-parse", "--verify", "--quiet", "--end-of-options", ref+"^{commit}")
	switch {
	case err == nil || ctx.Err() != nil:
		return commit, err
	case shallow == "true":
		return "", fmt.Errorf("the repository has no commit %q; it is a shallow clone, so fetch that first", ref)
	}
	return "", fmt.Errorf("the repository has no commit, branch or tag %q", ref)
}

// Export returns the root of a ref's files, and the folder there that stands for dir.
// The same commit always has the same path, so that Go's build cache serves it.
func Export(ctx context.Context, dir, ref string) (root, twin string, err error) {
	commit, err := Commit(ctx, dir, ref)
	if err != nil {
		return "", "", err
	}
	prefix, err := git(ctx, dir, "rev-parse", "--show-prefix")
	if err != nil {
		return "", "", err
	}
	cache, err := assets.CacheDir()
	if err != nil {
		return "", "", err
	}
	root = filepath.Join(cache, "bases", commit)
	if os.Chtimes(root, time.Now(), time.Now()) != nil {
		if err := write(ctx, dir, commit, root); err != nil {
			return "", "", fmt.Errorf("writing out %s: %w", ref, err)
		}
	}
	return root, filepath.Join(root, prefix), nil
}

// write makes root whole, or not at all. `git archive` would leave out the files that are marked export-ignore.
func write(ctx context.Context, dir, commit, root string) error {
	trees := filepath.Dir(root)
	if err := os.MkdirAll(trees, 0o700); err != nil {
		return err
	}
	prune(trees)
	partial, err := os.MkdirTemp(trees, "partial-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(partial)
	top, err := git(ctx, dir, "rev-parse", "--show-toplevel")
	if err != nil {
		return err
	}
	files := filepath.Join(partial, "files")
	apart := []string{
		"env", "GIT_INDEX_FILE=" + filepath.Join(partial, "index"),
		"git", "-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false", "-c", "core.fsmonitor=false", "-c", "core.hooksPath=" + os.DevNull,
	}
	for _, args := range [][]string{{"read-tree", commit}, {"checkout-index", "--all", "--prefix=" + files + "/"}} {
		if _, err := process.Output(ctx, top, append(apart, args...)...); err != nil {
			return err
		}
	}
	err = os.Rename(files, root)
	if _, missing := os.Stat(root); missing == nil {
		return nil // perhaps by another process
	}
	return err
}

func prune(trees string) {
	entries, _ := os.ReadDir(trees) // writing reports what is wrong with it
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > keptFor {
			_ = os.RemoveAll(filepath.Join(trees, entry.Name())) // it only takes room
		}
	}
}

func git(ctx context.Context, dir string, args ...string) (string, error) {
	printed, err := process.Output(ctx, dir, append([]string{"git"}, args...)...)
	return strings.TrimSuffix(string(printed), "\n"), err
}
