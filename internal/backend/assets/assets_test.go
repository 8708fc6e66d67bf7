package assets

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// A mirror serves releases whose programs hold their own version and name.
type mirror struct {
	cache    string
	requests atomic.Int32
	// stall makes the next download of the second program stop halfway, and closes stalled.
	stall   atomic.Bool
	stalled chan struct{}
}

// newMirror leaves Ensure no route but the mirror. flaw spoils the second program.
func newMirror(t *testing.T, flaw string) *mirror {
	m := &mirror{cache: t.TempDir(), stalled: make(chan struct{})}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.requests.Add(1)
		if minor, ok := strings.CutPrefix(r.URL.Path, "/stable-"); ok {
			fmt.Fprintf(w, "v%s.9\n", strings.TrimSuffix(minor, ".txt"))
			return
		}
		name, isChecksum := strings.CutSuffix(path.Base(r.URL.Path), ".sha256")
		content := strings.Split(r.URL.Path, "/")[1] + " " + name
		switch flawed := name == controllerManager; {
		case flawed && flaw == "missing":
			http.NotFound(w, r)
		case isChecksum:
			fmt.Fprintf(w, "%x  %s\n", sha256.Sum256([]byte(content)), name)
		case flawed && flaw == "corrupt":
			fmt.Fprint(w, "corrupt")
		case flawed && flaw == "cut off":
			w.Header().Set("Content-Length", "1000")
			fmt.Fprint(w, content[:3])
		case flawed && m.stall.Swap(false):
			fmt.Fprint(w, content[:3])
			w.(http.Flusher).Flush()
			close(m.stalled)
			<-r.Context().Done()
		case flawed && flaw == "large":
			_, _ = w.Write(make([]byte, 4<<20))
		default:
			fmt.Fprint(w, content)
		}
	}))
	t.Cleanup(server.Close)
	t.Setenv("UNSETTLE_DOWNLOAD_URL", server.URL)
	t.Setenv("UNSETTLE_CACHE", m.cache)
	t.Setenv("PATH", t.TempDir())
	t.Setenv("KUBEBUILDER_ASSETS", "")
	return m
}

func expectProgram(t *testing.T, path, want string) {
	t.Helper()
	info, err := os.Stat(path)
	if err != nil {
		t.Error(err)
		return
	}
	if content, _ := os.ReadFile(path); !strings.Contains(string(content), want) || info.Mode()&0o100 == 0 {
		t.Errorf("%s has %q and the mode %v, want a program with %q", path, content, info.Mode(), want)
	}
}

func expectRelease(t *testing.T, version, tag string) {
	t.Helper()
	got, err := Ensure(t.Context(), version, io.Discard)
	if err != nil {
		t.Error(err)
		return
	}
	expectProgram(t, got.APIServer, tag+" "+apiServer)
	expectProgram(t, got.ControllerManager, tag+" "+controllerManager)
}

func TestDownloadsOnce(t *testing.T) {
	for version, tag := range map[string]string{"": "v" + DefaultVersion, "1.33.2": "v1.33.2", "1.33": "v1.33.9"} {
		t.Run(tag, func(t *testing.T) {
			m := newMirror(t, "")
			expectRelease(t, version, tag)
			m.requests.Store(0)
			if expectRelease(t, version, tag); m.requests.Load() > 0 {
				t.Error("the cache was not used")
			}
		})
	}
}

func TestMinorVersionTakesACachedPatch(t *testing.T) {
	newMirror(t, "")
	expectRelease(t, "1.33.2", "v1.33.2")
	expectRelease(t, "1.33", "v1.33.2")
	expectRelease(t, "1.3", "v1.3.9")
	expectRelease(t, "1.33.4", "v1.33.4")
}

func TestConcurrentInstalls(t *testing.T) {
	m := newMirror(t, "")
	var installs sync.WaitGroup
	for range 4 {
		installs.Go(func() { expectRelease(t, "1.33.2", "v1.33.2") })
	}
	installs.Wait()
	if left, _ := os.ReadDir(m.cache); len(left) != 1 {
		t.Errorf("the cache holds %v", left)
	}
}

func TestFailureExplainsAndLeavesNoCache(t *testing.T) {
	for flaw, reason := range map[string]string{"corrupt": "has the checksum", "cut off": "unexpected EOF", "missing": "404"} {
		t.Run(flaw, func(t *testing.T) {
			m := newMirror(t, flaw)
			_, err := Ensure(t.Context(), "1.33.2", io.Discard)
			for _, want := range []string{"1.33.2", reason, "micromamba is not on PATH", "Install micromamba", "KUBEBUILDER_ASSETS"} {
				if !strings.Contains(fmt.Sprint(err), want) {
					t.Errorf("the error lacks %q: %v", want, err)
				}
			}
			if left, _ := os.ReadDir(m.cache); len(left) > 0 {
				t.Errorf("the cache holds %v", left)
			}
		})
	}
}

func TestKubebuilderAssets(t *testing.T) {
	const given = "Kubernetes v1.32.1"
	for name, test := range map[string]struct {
		holds           []string
		version         string
		server, manager string
	}{
		"both":                  {programs, "", given, given},
		"the same minor":        {programs, "1.32", given, given},
		"another patch":         {programs, "1.32.10", "v1.32.10", "v1.32.10"},
		"no controller manager": {[]string{apiServer}, "", given, "v1.32.9"},
		"empty":                 {nil, "", DefaultVersion, DefaultVersion},
	} {
		t.Run(name, func(t *testing.T) {
			newMirror(t, "")
			dir := t.TempDir()
			t.Setenv("KUBEBUILDER_ASSETS", dir)
			for _, program := range test.holds {
				if err := os.WriteFile(filepath.Join(dir, program), []byte("#!/bin/sh\necho "+given+"\n"), 0o755); err != nil {
					t.Fatal(err)
				}
			}
			got, err := Ensure(t.Context(), test.version, io.Discard)
			if err != nil {
				t.Fatal(err)
			}
			expectProgram(t, got.APIServer, test.server)
			expectProgram(t, got.ControllerManager, test.manager)
		})
	}
}

func TestTestAssetsComeFirst(t *testing.T) {
	newMirror(t, "")
	t.Setenv("KUBEBUILDER_ASSETS", t.TempDir())
	want := Binaries{Minor: 32}
	for variable, path := range map[string]*string{"KUBE_APISERVER": &want.APIServer, "KUBE_CONTROLLER_MANAGER": &want.ControllerManager, "ETCD": &want.Etcd} {
		*path = filepath.Join(t.TempDir(), "program")
		if err := os.WriteFile(*path, []byte("#!/bin/sh\necho Kubernetes v1.32.1\n"), 0o755); err != nil {
			t.Fatal(err)
		}
		t.Setenv("TEST_ASSET_"+variable, *path)
	}
	if got, err := Ensure(t.Context(), "", io.Discard); err != nil || got != want {
		t.Errorf("got %+v, %v", got, err)
	}
	t.Setenv("TEST_ASSET_ETCD", filepath.Join(t.TempDir(), "absent"))
	if _, err := Ensure(t.Context(), "", io.Discard); err == nil || !strings.Contains(err.Error(), "TEST_ASSET_ETCD") {
		t.Errorf("got %v", err)
	}
}

func TestTheSchedulerIsInstalledOnlyOnRequest(t *testing.T) {
	m := newMirror(t, "")
	given := filepath.Join(t.TempDir(), apiServer)
	check(t, os.WriteFile(given, []byte("#!/bin/sh\necho Kubernetes v1.32.1\n"), 0o755))
	path, err := Binaries{APIServer: given}.Scheduler(t.Context(), io.Discard)
	check(t, err)
	expectProgram(t, path, "v1.32.1 "+scheduler)

	// Its folder does not pass for a whole control plane's.
	b, err := Ensure(t.Context(), "1.32.1", io.Discard)
	check(t, err)
	expectProgram(t, b.ControllerManager, "v1.32.1 "+controllerManager)
	before := m.requests.Load()
	if again, err := b.Scheduler(t.Context(), io.Discard); err != nil || again != path || m.requests.Load() != before {
		t.Errorf("the second time: %s, %v, after %d more requests", again, err, m.requests.Load()-before)
	}
}
