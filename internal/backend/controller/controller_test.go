package controller

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

type rig struct {
	*Controller
	t                 *testing.T
	home              string
	deposed           atomic.Bool
	failures          chan error
	admitted, revoked atomic.Int32
}

func newRig(t *testing.T, command ...string) *rig {
	r := &rig{t: t, failures: make(chan error, 8), home: filepath.Join(t.TempDir(), "home")}
	r.Controller = New(Options{
		Name: "operator", Log: history.NewLog("run", nil),
		Launcher: Program{Command: command, Env: map[string]string{"MODE": "test"}, Home: r.home, Namespace: "run"},
		ClassifyExit: func(time.Duration) history.ProcessState {
			if r.deposed.Swap(false) {
				return history.Deposed
			}
			return history.Exited
		},
		OnEnd: func(time.Duration) {},
		Admit: func() (*rest.Config, func()) {
			return &rest.Config{Host: "https://proxy.invalid", BearerToken: fmt.Sprint("start-", r.admitted.Add(1))}, func() { r.revoked.Add(1) }
		},
		OnFailure: func(err error) { r.failures <- err },
	})
	t.Cleanup(r.Stop)
	return r
}

func (r *rig) mustStart() *rig {
	if err := r.Start(); err != nil {
		r.t.Fatal(err)
	}
	return r
}

// expect waits for the history to be as long as want, and compares them.
func (r *rig) expect(want ...history.ProcessState) {
	r.t.Helper()
	entries, grew := r.options.Log.Since(0)
	for ; len(entries) < len(want); entries, grew = r.options.Log.Since(0) {
		select {
		case <-grew:
		case <-time.After(time.Minute):
			r.t.Fatalf("got %d entries, want %v", len(entries), want)
		}
	}
	var got []history.ProcessState
	for _, e := range entries {
		got = append(got, e.Process.State)
	}
	if !slices.Equal(got, want) {
		r.t.Fatalf("recorded %v, want %v", got, want)
	}
}

func TestEnvironmentHoldsNothingOfTheUsers(t *testing.T) {
	t.Setenv("CLOUD_SECRET", "secret")
	t.Setenv("KUBECONFIG", "production")
	r := newRig(t, "env")
	var output strings.Builder
	r.options.Output = &output
	<-r.mustStart().failures
	home := r.home
	want := []string{"HOME=" + home, "KUBECONFIG=" + Kubeconfig(home), "MODE=test", "PATH=" + os.Getenv("PATH"), "TMPDIR=" + home}
	if got := slices.Sorted(strings.SplitSeq(strings.TrimSpace(output.String()), "\n")); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestExitShowsTheLastLines(t *testing.T) {
	r := newRig(t, "sh", "-c", "echo starting; printf 'no such flag' >&2; exit 2").mustStart()
	err := <-r.failures
	if want := "the controller operator exited (exit status 2). Its last log lines:\n  starting\n  no such flag"; !errors.Is(err, ErrExited) || err.Error() != want {
		t.Errorf("got %q, want %q", err, want)
	}
	r.expect(history.Started, history.Exited)
}

func TestMissingProgram(t *testing.T) {
	r := newRig(t, filepath.Join(t.TempDir(), "missing"))
	if got := r.Tail(); got != "It wrote no log." {
		t.Errorf("the tail is %q", got)
	}
	if err := r.Start(); err == nil || !strings.Contains(err.Error(), "missing: no such file") || r.revoked.Load() != 1 {
		t.Errorf("got %v, with %d tokens revoked", err, r.revoked.Load())
	}
}

func TestRecoveredPanicIsRecorded(t *testing.T) {
	r := newRig(t, "sh", "-c", "echo 'ERROR Observed a panic' >&2; exec sleep 600").mustStart()
	r.expect(history.Started, history.Panicked)
}

func TestAGoPanicCountsOnlyIfTheProcessEnds(t *testing.T) {
	const trace = `printf 'panic: boom\n\ngoroutine 1 [running]:\nmain.main()\n\t/src/main.go:5 +0x1\n'; `
	for script, want := range map[string][]history.ProcessState{
		trace + "exit 2": {history.Started, history.Panicked, history.Exited},
		trace + "echo '2026/01/02 03:04:05 that was the pod'; exit 1": {history.Started, history.Exited},
	} {
		r := newRig(t, "sh", "-c", script).mustStart()
		<-r.failures
		r.expect(want...)
	}
	s := scanner{found: func(state history.ProcessState, line string) { t.Errorf("%s: %s", state, line) }}
	for _, line := range []string{"panic: boom", "", "goroutine 1 [running]:", "fatal error: x", "the pod said:", "WARNING: DATA RACE", "=================="} {
		s.scan(line)
	}
}

func TestCrashAndRestart(t *testing.T) {
	const started, killed = history.Started, history.Killed
	r := newRig(t, "sleep", "600").mustStart().mustStart()
	r.Crash(nil)
	r.expect(started, killed, started)

	back := make(chan struct{})
	r.Crash(back)
	r.expect(started, killed, started, killed)
	close(back)
	r.expect(started, killed, started, killed, started)

	r.Stop()
	r.Crash(nil) // must not undo the stop
	r.expect(started, killed, started, killed, started, killed)

	config, err := clientcmd.BuildConfigFromFlags("", Kubeconfig(r.home))
	if err != nil {
		t.Fatal(err)
	}
	if config.BearerToken != "start-3" || r.revoked.Load() != 3 || len(r.failures) > 0 {
		t.Errorf("the last token is %s, with %d revoked and %d failures", config.BearerToken, r.revoked.Load(), len(r.failures))
	}
}

func TestDeposedLeaderStartsAgain(t *testing.T) {
	r := newRig(t, "sh", "-c", `mkdir "$HOME/once" && exit 1; exec sleep 600`)
	r.deposed.Store(true)
	r.mustStart().expect(history.Started, history.Deposed, history.Started)
}

func TestFunction(t *testing.T) {
	r := newRig(t)
	starts := 0
	r.Replace(Function{Setting: Setting{CertDir: r.home}, Run: func(ctx context.Context, _ Setting) error {
		if starts++; starts == 2 {
			panic("as ordered")
		}
		<-ctx.Done()
		return nil
	}})
	r.mustStart().Crash(nil)
	if err := <-r.failures; !errors.Is(err, ErrExited) || !strings.Contains(err.Error(), "panic: as ordered") {
		t.Errorf("got %v", err)
	}
	r.expect(history.Started, history.Killed, history.Started, history.Panicked, history.Exited)
}

func TestRaceReportIsSummedUp(t *testing.T) {
	const report = `==================
WARNING: DATA RACE
Write at 0x00c000012345 by goroutine 8:
  runtime.mapassign_faststr()
      /go/src/internal/runtime/maps/runtime_faststr.go:263 +0x0
  main.count()
      /src/operator/count.go:12 +0x44
  main.reconcile()
      /src/operator/main.go:80 +0x44

Previous read at 0x00c000012345 by main goroutine:
  main.show()
      /src/operator/show.go:7 +0x3a
==================
`
	var got []string
	s := scanner{found: func(state history.ProcessState, detail string) { got = append(got, string(state)+": "+detail) }}
	for line := range strings.SplitSeq(report+report, "\n") {
		s.scan(line)
	}
	if want := []string{"raced: a write at count.go:12 and a read at show.go:7"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
