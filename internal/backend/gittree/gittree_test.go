package gittree

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// digest covers the name and the content of every file under a folder.
func digest(dir string) string {
	sum := sha256.New()
	must(0, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			fmt.Fprintln(sum, path, string(must(os.ReadFile(path))))
		}
		return err
	}))
	return fmt.Sprintf("%x", sum.Sum(nil))
}

func TestExport(t *testing.T) {
	t.Setenv("UNSETTLE_CACHE", t.TempDir())
	repo := t.TempDir()
	dir := filepath.Join(repo, "an operator")
	must(0, os.Mkdir(dir, 0o700))
	must(0, os.WriteFile(filepath.Join(repo, ".gitattributes"), []byte("* export-ignore\n"), 0o600))
	must(0, os.WriteFile(filepath.Join(dir, "main.go"), []byte("committed"), 0o600))
	if _, _, err := Export(t.Context(), dir, "HEAD"); err == nil || !strings.Contains(err.Error(), "no repository") {
		t.Errorf("outside a repository, got %v", err)
	}
	for _, args := range [][]string{{"init"}, {"add", "."}, {"-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "first"}} {
		must(git(t.Context(), repo, args...))
	}
	must(0, os.WriteFile(filepath.Join(dir, "main.go"), []byte("edited"), 0o600))
	before := digest(repo)

	for range 2 {
		root, twin, err := Export(t.Context(), dir, "HEAD")
		if text, _ := os.ReadFile(filepath.Join(twin, "main.go")); err != nil || string(text) != "committed" || filepath.Dir(twin) != root {
			t.Errorf("got %q in %s under %s, and %v", text, twin, root, err)
		}
	}
	for _, ref := range []string{"absent", "--all", "HEAD:.gitattributes"} {
		if _, _, err := Export(t.Context(), dir, ref); err == nil || !strings.Contains(err.Error(), "has no commit") {
			t.Errorf("for %s, got %v", ref, err)
		}
	}
	if digest(repo) != before {
		t.Error("the repository has changed")
	}
}
