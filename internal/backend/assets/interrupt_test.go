package assets

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

const (
	installVariable = "UNSETTLE_TEST_INSTALL"
	release         = "1.33.2"
)

// TestMain lets the test binary play another invocation.
func TestMain(m *testing.M) {
	if os.Getenv(installVariable) == "" {
		os.Exit(m.Run())
	}
	if _, err := Ensure(context.Background(), release, io.Discard); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startInstall(t *testing.T) (kill func()) {
	self, err := os.Executable()
	check(t, err)
	cmd := exec.Command(self)
	cmd.Env = append(os.Environ(), installVariable+"=1")
	check(t, cmd.Start())
	kill = func() { _ = cmd.Process.Kill(); _ = cmd.Wait() }
	t.Cleanup(kill)
	return kill
}

func (m *mirror) expectFolders(t *testing.T, want int) {
	t.Helper()
	if left, _ := os.ReadDir(m.cache); len(left) != want {
		t.Errorf("the cache holds %v, want %d folders", left, want)
	}
}

// fakeMicromamba writes the first program, runs the script, and writes the second.
func fakeMicromamba(t *testing.T, script string) {
	t.Helper()
	check(t, os.WriteFile(filepath.Join(os.Getenv("PATH"), "micromamba"), []byte(`#!/bin/sh -e
PATH=/usr/bin:/bin
while [ "$1" != --prefix ]; do shift; done
bin=$2/bin
mkdir -p "$bin" "$CONDA_PKGS_DIRS"
put() { echo "conda $1" > "$bin/$1"; chmod +x "$bin/$1"; }
put kube-apiserver
`+script+`
put kube-controller-manager
`), 0o755))
}

// stallers make the next install stop halfway. Their first result waits for that,
// and the second for the end of whatever the install had started.
var stallers = map[string]func(*testing.T, *mirror) (stalled, gone func()){
	"v" + release: func(_ *testing.T, m *mirror) (func(), func()) {
		m.stall.Store(true)
		return func() { <-m.stalled }, func() {}
	},
	"conda": func(t *testing.T, _ *mirror) (func(), func()) {
		pipe := filepath.Join(t.TempDir(), "pipe")
		check(t, syscall.Mkfifo(pipe, 0o600))
		fakeMicromamba(t, fmt.Sprintf("if mkdir '%[1]s.once'; then sleep 120 > '%[1]s'; fi", pipe))
		var reader *os.File
		stalled := func() {
			var err error
			reader, err = os.Open(pipe)
			check(t, err)
		}
		return stalled, func() {
			defer reader.Close()
			ended := make(chan struct{})
			go func() { _, _ = io.Copy(io.Discard, reader); close(ended) }()
			select {
			case <-ended:
			case <-time.After(time.Minute):
				t.Error("micromamba's child is still running")
			}
		}
	},
}

func TestKilledInstallIsClearedAndRepeated(t *testing.T) {
	for source, stall := range stallers {
		t.Run(source, func(t *testing.T) {
			m := newMirror(t, "")
			stalled, gone := stall(t, m)
			kill := startInstall(t)
			stalled()
			kill()
			gone()
			m.expectFolders(t, 1)
			expectRelease(t, release, source)
			m.expectFolders(t, 1)
		})
	}
}

func TestStuckInstallDisturbsNoOther(t *testing.T) {
	for source, stall := range stallers {
		t.Run(source, func(t *testing.T) {
			m := newMirror(t, "")
			stalled, gone := stall(t, m)
			kill := startInstall(t)
			stalled()
			expectRelease(t, release, source)
			m.expectFolders(t, 2)
			kill()
			gone()
			expectRelease(t, release, source)
			m.expectFolders(t, 1)
		})
	}
}

func TestCancelledInstallLeavesNothing(t *testing.T) {
	for source, stall := range stallers {
		t.Run(source, func(t *testing.T) {
			m := newMirror(t, "")
			stalled, gone := stall(t, m)
			ctx, cancel := context.WithCancel(t.Context())
			result := make(chan error)
			go func() { _, err := Ensure(ctx, release, io.Discard); result <- err }()
			stalled()
			cancel()
			if err := <-result; !errors.Is(err, context.Canceled) {
				t.Errorf("got %v", err)
			}
			gone()
			m.expectFolders(t, 0)
		})
	}
}

func TestHalfACacheIsCompleted(t *testing.T) {
	m := newMirror(t, "")
	expectRelease(t, release, "v"+release)
	check(t, os.Remove(filepath.Join(m.cache, folderOf(release), controllerManager)))
	expectRelease(t, release, "v"+release)
}

func TestMicromambaFails(t *testing.T) {
	for _, flaw := range []string{"", "missing"} {
		newMirror(t, flaw)
		fakeMicromamba(t, "echo Resolving; echo error unsolved; echo no such package; exit 1")
		if flaw == "" {
			expectRelease(t, release, "v"+release)
		} else if _, err := Ensure(t.Context(), release, io.Discard); !strings.Contains(fmt.Sprint(err), "conda-forge: error unsolved no such package (exit status 1)") {
			t.Errorf("got %v", err)
		}
	}
}
