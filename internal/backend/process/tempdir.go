package process

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
)

const (
	tempPrefix = "unsettle-"
	// ownerMark is a file that holds the name of its folder. A folder without it, or a
	// copy under another name, is somebody else's.
	ownerMark = ".unsettle"
)

var swept sync.Map // the parents that this process has cleared

// TempDir makes a private folder under os.TempDir, named after a one-word purpose.
// If the harness dies before it calls remove, the next harness of the same user
// clears the folder. It holds one hidden file, which must stay.
func TempDir(purpose string) (dir string, remove func(), err error) {
	return TempDirIn(os.TempDir(), purpose)
}

// TempDirIn is TempDir under another parent.
func TempDirIn(parent, purpose string) (dir string, remove func(), err error) {
	if parent, err = filepath.Abs(parent); err != nil {
		return "", nil, err
	}
	if _, again := swept.LoadOrStore(parent, true); !again {
		ClearStale(parent)
	}
	if dir, err = os.MkdirTemp(parent, tempPrefix+purpose+"-"); err != nil {
		return "", nil, fmt.Errorf("making a temporary folder: %w", err)
	}
	// The mark follows the lock, so a live folder never looks stale. On a file system
	// without locks it stays unmarked for good.
	unlock, locked := lock(dir)
	remove = sync.OnceFunc(func() { removeMarked(dir); unlock() })
	if locked {
		if err := os.WriteFile(filepath.Join(dir, ownerMark), []byte(filepath.Base(dir)), 0o600); err != nil {
			remove()
			return "", nil, fmt.Errorf("making a temporary folder: %w", err)
		}
	}
	return dir, remove, nil
}

// ClearStale removes the folders that TempDirIn made in parent for harnesses of
// this user that have died.
func ClearStale(parent string) {
	entries, _ := os.ReadDir(parent) // what cannot be cleared does no harm
	for _, entry := range entries {
		dir := filepath.Join(parent, entry.Name())
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), tempPrefix) || !ownedByUs(entry) {
			continue
		}
		if mark, _ := os.ReadFile(filepath.Join(dir, ownerMark)); string(mark) != entry.Name() {
			continue
		}
		if unlock, locked := lock(dir); locked {
			removeMarked(dir)
			unlock()
		}
	}
}

func ownedByUs(entry fs.DirEntry) bool {
	info, err := entry.Info()
	return err == nil && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()
}

// lock uses a bare descriptor, as the garbage collector would close an os.File.
func lock(dir string) (unlock func(), locked bool) {
	fd, err := syscall.Open(dir, syscall.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW|syscall.O_CLOEXEC, 0)
	if err != nil {
		return func() {}, false
	}
	if syscall.Flock(fd, syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		syscall.Close(fd)
		return func() {}, false
	}
	return func() { syscall.Close(fd) }, true
}

// removeMarked takes the mark last, so that a later harness finishes the job.
func removeMarked(dir string) {
	entries, _ := os.ReadDir(dir)
	emptied := true
	for _, entry := range entries {
		if entry.Name() != ownerMark {
			emptied = removeTree(filepath.Join(dir, entry.Name())) == nil && emptied
		}
	}
	if emptied {
		_ = os.RemoveAll(dir)
	}
}

// removeTree copes with read-only folders, such as a Go module cache in a private HOME.
func removeTree(root string) error {
	if os.RemoveAll(root) == nil {
		return nil
	}
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // RemoveAll reports what is left
		}
		return nil
	})
	return os.RemoveAll(root)
}
