// Package assets finds the Kubernetes binaries, and installs them if need be.
package assets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"github.com/unsettle-k8s/unsettle/internal/backend/process"
)

// DefaultVersion is the Kubernetes release used when a config names none.
const DefaultVersion = "1.34.3"

const (
	apiServer         = "kube-apiserver"
	controllerManager = "kube-controller-manager"
)

var programs = []string{apiServer, controllerManager}

// Binaries are the paths of a control plane's programs. etcd is linked in.
type Binaries struct {
	APIServer, ControllerManager string
}

func binariesIn(dir string) Binaries {
	return Binaries{filepath.Join(dir, apiServer), filepath.Join(dir, controllerManager)}
}

// Ensure returns the binaries of a release such as "1.34.3" or "1.34". With no
// version, it takes whatever KUBEBUILDER_ASSETS holds, or else DefaultVersion.
func Ensure(ctx context.Context, version string, progress io.Writer) (Binaries, error) {
	given, givenVersion := kubebuilderAssets(ctx)
	if givenVersion == "" || (version != "" && !strings.HasPrefix(givenVersion+".", version+".")) {
		return cached(ctx, cmp.Or(version, DefaultVersion), progress)
	}
	if exists(given.ControllerManager) {
		return given, nil
	}
	// envtest's bundle has no controller manager. Any of the same minor release fits.
	rest, err := cached(ctx, givenVersion[:strings.LastIndexByte(givenVersion, '.')], progress)
	return Binaries{given.APIServer, rest.ControllerManager}, err
}

// kubebuilderAssets returns no version if the variable names no working API server.
func kubebuilderAssets(ctx context.Context) (found Binaries, version string) {
	if os.Getenv("KUBEBUILDER_ASSETS") == "" {
		return found, ""
	}
	dir, err := filepath.Abs(os.Getenv("KUBEBUILDER_ASSETS"))
	if err != nil {
		return found, ""
	}
	found = binariesIn(dir)
	out, _ := exec.CommandContext(ctx, found.APIServer, "--version").Output()
	var major, minor, patch int
	if _, err := fmt.Sscanf(string(out), "Kubernetes v%d.%d.%d", &major, &minor, &patch); err != nil {
		return found, ""
	}
	return found, fmt.Sprintf("%d.%d.%d", major, minor, patch)
}

func cached(ctx context.Context, version string, progress io.Writer) (Binaries, error) {
	root, err := cacheDir()
	if err != nil {
		return Binaries{}, fmt.Errorf("no cache folder for the Kubernetes binaries (set UNSETTLE_CACHE): %w", err)
	}
	process.ClearStale(root)
	// Any patch release will do for a minor version, and saves going online.
	patches, _ := fs.Glob(os.DirFS(root), folderOf(version+".*"))
	for _, folder := range append([]string{folderOf(version)}, patches...) {
		if dir := filepath.Join(root, folder); complete(dir) {
			return binariesIn(dir), nil
		}
	}
	dir := filepath.Join(root, folderOf(version))
	var failures []string
	for _, fetch := range []route{fromCondaForge, fromOfficialRelease} {
		err := install(ctx, dir, version, fetch, progress)
		if err == nil || complete(dir) { // another invocation may have had more luck
			return binariesIn(dir), nil
		}
		if ctx.Err() != nil {
			return Binaries{}, ctx.Err()
		}
		failures = append(failures, err.Error())
	}
	return Binaries{}, fmt.Errorf("cannot get Kubernetes %s:\n  %s\n%s", version, strings.Join(failures, "\n  "), advice(root))
}

// advice looks at the disk itself, as micromamba may fail on a full one without a word.
func advice(root string) string {
	const neededMB = 700
	var disk syscall.Statfs_t
	if syscall.Statfs(root, &disk) == nil {
		if freeMB := disk.Bavail * uint64(disk.Bsize) >> 20; freeMB < neededMB {
			return fmt.Sprintf("The disk of %s has %d MB free, and installing takes up to %d MB. Make room, or set UNSETTLE_CACHE to a folder on another disk", root, freeMB, neededMB)
		}
	}
	remedy := "Install micromamba"
	if _, err := exec.LookPath("micromamba"); err == nil {
		remedy = "Choose a release that `micromamba search -c conda-forge kubernetes-server` lists"
	}
	return fmt.Sprintf("%s, or put %s and %s in a folder and set KUBEBUILDER_ASSETS to it", remedy, apiServer, controllerManager)
}

func folderOf(version string) string {
	return fmt.Sprintf("kubernetes-%s-%s-%s", version, runtime.GOOS, runtime.GOARCH)
}

// A route puts the programs of a release into dir.
type route func(ctx context.Context, dir, version string, progress io.Writer) error

// install fills a private folder and moves whole programs out of it, so that an
// interrupted or a concurrent install never leaves half a program in the cache.
// Nobody waits for another install: that one may be suspended or stuck.
func install(ctx context.Context, dir, version string, fetch route, progress io.Writer) error {
	staging, remove, err := process.TempDirIn(filepath.Dir(dir), "install")
	if err != nil {
		return err
	}
	defer remove()
	if err := fetch(ctx, staging, version, progress); err != nil {
		return err
	}
	if complete(dir) { // and perhaps in use
		return nil
	}
	for _, name := range programs {
		if err := flush(filepath.Join(staging, name)); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, name := range programs {
		err = errors.Join(err, os.Rename(filepath.Join(staging, name), filepath.Join(dir, name)))
	}
	return err
}

// flush keeps a power cut from leaving a name in the cache without its content.
func flush(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

func cacheDir() (string, error) {
	dir := os.Getenv("UNSETTLE_CACHE")
	if dir == "" {
		userCache, err := os.UserCacheDir()
		if err != nil {
			return "", err
		}
		dir = filepath.Join(userCache, "unsettle")
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	return filepath.Abs(dir)
}

func complete(dir string) bool {
	b := binariesIn(dir)
	return exists(b.APIServer) && exists(b.ControllerManager)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
