package process

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// mountAll runs in the supervisor, in its own mount namespace.
func mountAll(mounts []Mount) error {
	type opened struct {
		Mount
		source *os.File
		depth  int
	}
	var all []opened
	for _, m := range mounts {
		// Sources are opened first, as a mount may hide another's.
		source, err := os.OpenFile(m.Source, unix.O_PATH, 0)
		if err != nil {
			return m.failed(err)
		}
		defer source.Close()
		target, err := resolve(m.Target)
		if err != nil {
			return m.failed(err)
		}
		all = append(all, opened{m, source, strings.Count(target, "/")})
	}
	slices.SortStableFunc(all, func(a, b opened) int { return cmp.Compare(a.depth, b.depth) })
	private := privateDevices{}
	for _, m := range all {
		if err := private.mount(m.source, m.Target); err != nil {
			return m.failed(err)
		}
	}
	return nil
}

func (m Mount) failed(err error) error {
	return fmt.Errorf("mounting %s at %s: %w", m.Source, m.Target, err)
}

// resolve follows the symbolic links in a path whose end may not exist.
func resolve(path string) (string, error) {
	if !filepath.IsAbs(path) {
		return "", errors.New("the target is not an absolute path")
	}
	const maxLinks = 40
	resolved, links := "/", 0
	for rest := path; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next := filepath.Join(resolved, name)
		link, err := os.Readlink(next)
		if err != nil {
			resolved = next
			continue
		}
		if links++; links > maxLinks {
			return "", unix.ELOOP
		}
		if rest = link + "/" + rest; filepath.IsAbs(link) {
			resolved = "/"
		}
	}
	if resolved == "/" {
		return "", errors.New("the target is the root folder")
	}
	return resolved, nil
}

// privateDevices are the file systems that exist only in the sandbox. They are the
// only ones in which anything is created.
type privateDevices map[uint64]bool

func (p privateDevices) mount(source *os.File, target string) error {
	info, err := source.Stat()
	if err != nil {
		return err
	}
	if target, err = resolve(target); err != nil {
		return err
	}
	if there, err := os.Stat(target); err != nil || there.IsDir() != info.IsDir() {
		if err := p.makeRoom(target); err != nil {
			return err
		}
		if err := placeholder(target, info.IsDir()); err != nil {
			return err
		}
	}
	// A plain bind leaves out what we have mounted within the source. The kernel
	// refuses it only if the host has mounts there.
	if unix.Mount(pathOf(source), target, "", unix.MS_BIND, "") == nil {
		return nil
	}
	return bind(pathOf(source), target)
}

// makeRoom leaves target absent, in a folder that is private.
func (p privateDevices) makeRoom(target string) error {
	dir, name := filepath.Dir(target), filepath.Base(target)
	var stat unix.Stat_t
	for unix.Stat(dir, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		dir, name = filepath.Dir(dir), filepath.Base(dir)
	}
	if _, err := os.Lstat(filepath.Join(dir, name)); err == nil || !p[stat.Dev] {
		if err := p.cover(dir, stat.Mode&0o7777|0o700, name); err != nil {
			return err
		}
	}
	return os.MkdirAll(filepath.Dir(target), 0o755)
}

// cover hides dir under a private folder that shows all its entries but one.
func (p privateDevices) cover(dir string, mode uint32, except string) error {
	original, err := os.OpenFile(dir, unix.O_PATH, 0)
	if err != nil {
		return err
	}
	defer original.Close()
	entries, err := os.ReadDir(dir)
	if err != nil && unix.Access(dir, unix.X_OK) == nil { // a folder we cannot enter has nothing to lose
		return err
	}
	if err := unix.Mount("tmpfs", dir, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, fmt.Sprintf("mode=%o", mode)); err != nil {
		return fmt.Errorf("covering %s: %w", dir, err)
	}
	top := dir
	if dir == "/" {
		top = "/.." // "/" itself goes on meaning the covered folder, until chroot
	}
	var covering, covered unix.Stat_t
	if err := errors.Join(unix.Stat(top, &covering), unix.Stat(pathOf(original), &covered)); err != nil {
		return err
	}
	if covering.Dev == covered.Dev {
		return fmt.Errorf("covering %s had no effect", dir)
	}
	p[covering.Dev] = true
	for _, entry := range entries {
		if entry.Name() == except {
			continue
		}
		from, to := pathOf(original)+"/"+entry.Name(), top+"/"+entry.Name()
		// An entry may have gone since the listing, or be another user's FUSE mount.
		if err := mirror(entry, from, to); errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.EACCES) {
			_ = os.Remove(to)
		} else if err != nil {
			return fmt.Errorf("keeping %s visible: %w", filepath.Join(dir, entry.Name()), err)
		}
	}
	if dir == "/" {
		return os.NewSyscallError("chroot", unix.Chroot(top))
	}
	return nil
}

func mirror(entry fs.DirEntry, from, to string) error {
	if entry.Type() == fs.ModeSymlink {
		link, err := os.Readlink(from)
		if err != nil {
			return err
		}
		return os.Symlink(link, to)
	}
	if err := placeholder(to, entry.IsDir()); err != nil {
		return err
	}
	return bind(from, to)
}

func placeholder(path string, isDir bool) error {
	if isDir {
		return os.Mkdir(path, 0o755)
	}
	return os.NewSyscallError("mknod", unix.Mknod(path, unix.S_IFREG|0o644, 0))
}

func bind(source, target string) error {
	return os.NewSyscallError("mount", unix.Mount(source, target, "", unix.MS_BIND|unix.MS_REC, ""))
}

// pathOf names an open file, even if a mount has hidden it since.
func pathOf(file *os.File) string { return "/proc/self/fd/" + strconv.Itoa(int(file.Fd())) }
