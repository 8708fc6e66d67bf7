package process

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func TestTempDirIsPrivateAndRemovable(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	dir, remove, err := TempDir("run")
	check(t, err)
	if mode := must(os.Stat(dir)).Mode().Perm(); mode != 0o700 || filepath.Dir(dir) != os.TempDir() {
		t.Errorf("%s has the mode %v", dir, mode)
	}
	check(t, os.MkdirAll(dir+"/read-only/x", 0o700))
	check(t, os.Chmod(dir+"/read-only", 0o500))
	remove()
	if remove(); exists(dir) {
		t.Error("it is still there")
	}
}

func TestTempDirClearsOnlyWhatTheDeadLeft(t *testing.T) {
	parent := t.TempDir()
	t.Setenv("TMPDIR", parent)
	holder := func() (stranger, string) {
		s := startStranger(t, "holder")
		line := s.output.line()
		return s, line[:strings.LastIndexByte(line, ' ')]
	}
	ours, _, err := TempDir("test")
	check(t, err)
	runtime.GC() // must not drop the lock
	_, live := holder()
	dead, stale := holder()
	check(t, os.WriteFile(stale+"/data", nil, 0o600))
	dead.kill()

	saved, unmarked, link, linked := stale+"-saved", parent+"/unsettle-test-1", parent+"/unsettle-test-2", t.TempDir()
	check(t, os.CopyFS(saved, os.DirFS(stale)))
	check(t, os.Mkdir(unmarked, 0o700))
	check(t, os.Symlink(linked, link))
	check(t, os.WriteFile(filepath.Join(link, ownerMark), []byte(filepath.Base(link)), 0o600))
	kept := []string{ours, live, saved, unmarked, filepath.Join(link, ownerMark)}
	if os.Geteuid() == 0 {
		foreign := parent + "/unsettle-test-3"
		check(t, os.Mkdir(foreign, 0o700))
		check(t, os.WriteFile(filepath.Join(foreign, ownerMark), []byte(filepath.Base(foreign)), 0o600))
		check(t, os.Chown(foreign, 65534, 65534))
		kept = append(kept, foreign)
	}

	if holder(); exists(stale) {
		t.Error("the dead harness's folder is still there")
	}
	for _, path := range kept {
		if !exists(path) {
			t.Errorf("%s is gone", path)
		}
	}
}
