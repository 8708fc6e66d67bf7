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
	"slices"
	"strings"
	"syscall"

	"github.com/unsettle-k8s/unsettle/internal/backend/process"
)

// DefaultVersion is the Kubernetes release used when a config names none.
const DefaultVersion = "1.34.3"

const (
	apiServer         = "kube-apiserver"
	controllerManager = "kube-controller-manager"
	scheduler         = "kube-scheduler"
)

var programs = []string{apiServer, controllerManager}

// Binaries are the paths of a control plane's programs.
type Binaries struct {
	APIServer, ControllerManager string
	// Etcd is empty for the one that is linked in.
	Etcd string
	// Minor is the 34 of Kubernetes 1.34.
	Minor uint
}

func binariesIn(dir string) Binaries {
	return Binaries{APIServer: filepath.Join(dir, apiServer), ControllerManager: filepath.Join(dir, controllerManager)}
}

// Given is what an envtest.Environment says of its binaries. Any part may be empty.
type Given struct{ APIServer, Etcd, Dir, Release string }

// Ensure is Given.Ensure with nothing given.
func Ensure(ctx context.Context, release string, progress io.Writer) (Binaries, error) {
	return Given{}.Ensure(ctx, release, progress)
}

// Ensure returns the binaries of a release such as "1.34.3" or "1.34". With no release, it takes
// what it finds in envtest's order (a given path, TEST_ASSET_*, KUBEBUILDER_ASSETS, the
// given folder), or else DefaultVersion.
func (g Given) Ensure(ctx context.Context, release string, progress io.Writer) (b Binaries, err error) {
	release = cmp.Or(release, g.Release)
	var problems [3]error
	b.APIServer, problems[0] = named(g.APIServer, "TEST_ASSET_KUBE_APISERVER")
	b.ControllerManager, problems[1] = named("", "TEST_ASSET_KUBE_CONTROLLER_MANAGER")
	b.Etcd, problems[2] = named(g.Etcd, "TEST_ASSET_ETCD")
	if err := errors.Join(problems[:]...); err != nil {
		return Binaries{}, err
	}
	server := b.APIServer
	if dir := cmp.Or(os.Getenv("KUBEBUILDER_ASSETS"), g.Dir); server == "" && dir != "" {
		server, _ = filepath.Abs(filepath.Join(dir, apiServer)) // if it fails, there is no release
	}
	found := releaseOf(ctx, server)
	if found == "" && b.APIServer != "" {
		return Binaries{}, cmp.Or(ctx.Err(), fmt.Errorf("%s is no kube-apiserver: its --version names no release of Kubernetes", server))
	}
	var rest Binaries
	if found == "" || (release != "" && !strings.HasPrefix(found+".", release+".")) {
		found, server = cmp.Or(release, DefaultVersion), ""
		rest, err = cached(ctx, found, progress)
	} else if rest = binariesIn(filepath.Dir(server)); b.ControllerManager == "" && !exists(rest.ControllerManager) {
		// envtest's bundle has no controller manager. Any of the same minor release fits.
		rest, err = cached(ctx, found[:strings.LastIndexByte(found, '.')], progress)
	}
	b.APIServer, b.ControllerManager = cmp.Or(server, rest.APIServer), cmp.Or(b.ControllerManager, rest.ControllerManager)
	_, _ = fmt.Sscanf(found, "1.%d", &b.Minor) // no other form has binaries
	return b, err
}

// named returns the absolute path of a program that the user chose, or "" if they chose none.
func named(path, variable string) (string, error) {
	source := "the envtest.Environment"
	if path == "" {
		path, source = os.Getenv(variable), variable
	}
	if path == "" {
		return "", nil
	}
	path, err := exec.LookPath(path)
	if err != nil {
		return "", fmt.Errorf("%s: %w", source, err)
	}
	return filepath.Abs(path)
}

// releaseOf returns "" for anything but a working API server.
func releaseOf(ctx context.Context, server string) string {
	out, _ := exec.CommandContext(ctx, server, "--version").Output()
	var major, minor, patch int
	if _, err := fmt.Sscanf(string(out), "Kubernetes v%d.%d.%d", &major, &minor, &patch); err != nil {
		return ""
	}
	return fmt.Sprintf("%d.%d.%d", major, minor, patch)
}

// Scheduler returns the path of a kube-scheduler that fits. Few runs want one, so Ensure installs none.
func (b Binaries) Scheduler(ctx context.Context, progress io.Writer) (string, error) {
	if path, err := named("", "TEST_ASSET_KUBE_SCHEDULER"); path != "" || err != nil {
		return path, err
	}
	if beside := filepath.Join(filepath.Dir(b.APIServer), scheduler); exists(beside) {
		return beside, nil
	}
	dir, err := cachedFolder(ctx, releaseOf(ctx, b.APIServer), []string{scheduler}, progress)
	return filepath.Join(dir, scheduler), err
}

func cached(ctx context.Context, version string, progress io.Writer) (Binaries, error) {
	dir, err := cachedFolder(ctx, version, programs, progress)
	if err != nil {
		return Binaries{}, err
	}
	return binariesIn(dir), nil
}

func cachedFolder(ctx context.Context, version string, programs []string, progress io.Writer) (string, error) {
	root, err := CacheDir()
	if err != nil {
		return "", fmt.Errorf("no cache folder for the Kubernetes binaries (set UNSETTLE_CACHE): %w", err)
	}
	process.ClearStale(root)
	// Any patch release will do for a minor version, and saves going online.
	patches, _ := fs.Glob(os.DirFS(root), folderOf(version+".*"))
	for _, folder := range append([]string{folderOf(version)}, patches...) {
		if dir := filepath.Join(root, folder); complete(dir, programs) {
			return dir, nil
		}
	}
	dir := filepath.Join(root, folderOf(version))
	var failures []string
	routes := []route{fromCondaForge, fromOfficialRelease}
	if runtime.GOOS != "linux" {
		routes = append(routes, fromSource)
	}
	for _, fetch := range routes {
		err := install(ctx, dir, version, programs, fetch, progress)
		if err == nil || complete(dir, programs) { // another invocation may have had more luck
			return dir, nil
		}
		if ctx.Err() != nil {
			return "", ctx.Err()
		}
		failures = append(failures, err.Error())
	}
	return "", fmt.Errorf("cannot get Kubernetes %s:\n  %s\n%s", version, strings.Join(failures, "\n  "), advice(root, programs))
}

// advice looks at the disk itself, as micromamba may fail on a full one without a word.
func advice(root string, programs []string) string {
	const neededMB = 700
	var disk syscall.Statfs_t
	if syscall.Statfs(root, &disk) == nil {
		if freeMB := disk.Bavail * uint64(disk.Bsize) >> 20; freeMB < neededMB {
			return fmt.Sprintf("The disk of %s has %d MB free, and installing takes up to %d MB. Make room, or set UNSETTLE_CACHE to a folder on another disk", root, freeMB, neededMB)
		}
	}
	wanted := slices.Compact(append([]string{apiServer}, programs...))
	remedy := "Install micromamba"
	if _, err := exec.LookPath("micromamba"); err == nil {
		remedy = "Choose a release that `micromamba search -c conda-forge kubernetes-server` lists"
	}
	return fmt.Sprintf("%s, or put %s in a folder and set KUBEBUILDER_ASSETS to it", remedy, strings.Join(wanted, " and "))
}

func folderOf(version string) string {
	return fmt.Sprintf("kubernetes-%s-%s-%s", version, runtime.GOOS, runtime.GOARCH)
}

// A route puts the programs of a release into dir.
type route func(ctx context.Context, dir, version string, programs []string, progress io.Writer) error

// install fills a private folder and moves whole programs out of it, so that an
// interrupted or a concurrent install never leaves half a program in the cache.
// Nobody waits for another install: that one may be suspended or stuck.
func install(ctx context.Context, dir, version string, programs []string, fetch route, progress io.Writer) error {
	staging, remove, err := process.TempDirIn(filepath.Dir(dir), "install")
	if err != nil {
		return err
	}
	defer remove()
	if err := fetch(ctx, staging, version, programs, progress); err != nil {
		return err
	}
	if complete(dir, programs) { // and perhaps in use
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

// CacheDir makes the folder for what is kept between commands.
func CacheDir() (string, error) {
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

func complete(dir string, programs []string) bool {
	return !slices.ContainsFunc(programs, func(name string) bool { return !exists(filepath.Join(dir, name)) })
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
