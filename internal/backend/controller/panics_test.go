package controller

import (
	"io"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/unsettle-k8s/unsettle/internal/backend/process"
	"github.com/unsettle-k8s/unsettle/internal/history"
)

func counts(line string) bool { return reportsPanic(line) || rustPanic.MatchString(line) }

func TestOnlyTheProgramsOwnPanicsCount(t *testing.T) {
	const at = "2026-01-02T03:04:05Z"
	for _, line := range []string{
		at + "\tERROR\tObserved a panic\t" + `{"controller": "a", "panic": "boom"}`,
		at + "\t\x1b[31merror\x1b[0m\tmanager.a\truntime/runtime.go:142\tObserved a panic\t{}",
		"1.7e+09\tINFO\tObserved a panic in reconciler: boom\t{}",
		at + "\tERROR\tReconciler error\t" + `{"name": "a", "error": "panic: x [recovered]"}`,
		`{"level":"error","ts":"` + at + `","msg":"Observed a panic","stacktrace":"cut sh`,
		`{"severity":"ERROR","object":{"name":"a"},"message":"Observed a panic: \"boom\""}`,
		`{"time":"` + at + `","level":"INFO","msg":"http: panic serving 127.0.0.1:1: x"}`,
		`E0102 03:04:05.000006       1 runtime.go:79] Observed a panic: "boom" (boom)`,
		`E0102 03:04:05.000006       1 panic.go:262] "Observed a panic" panic="boom" stacktrace=<`,
		`time=` + at + ` level=ERROR msg="Observed a panic" panic=boom`,
		`2026/01/02 03:04:05 ERROR Observed a panic controller=a panic=boom`,
		` "msg"="Observed a panic" "error"=null "panic"="boom"`,
		`manager/a "msg"="Reconciler error" "error"="panic: boom [recovered]"`,
		`ERRO[0001] Observed a panic      panic=boom`,
		"2026/01/02 03:04:05 http: panic serving 127.0.0.1:1: x",
		"[manager] 2026/01/02 03:04:05 server.go:3: http2: panic serving 127.0.0.1:1: x",
		"thread 'tokio-runtime-worker' panicked at src/main.rs:1:1:",
		"thread 'main' (4242) panicked at src/main.rs:1:1:",
	} {
		if !counts(line) {
			t.Errorf("missed %q", line)
		}
		for _, quoted := range []string{
			at + "\tERROR\tthe pod failed\t" + `{"log": ` + strconv.Quote(line) + "}",
			at + "\tERROR\tReconciler error\t" + `{"error": ` + strconv.Quote("the pod said: "+line) + "}",
			`{"level":"error","msg":"the pod failed","log":` + strconv.Quote(line) + "}",
			`{"level":"error","msg":` + strconv.Quote("the pod said: "+line) + "}",
			`time=` + at + ` level=ERROR log=` + strconv.Quote(line) + ` msg="the pod failed"`,
			"2026/01/02 03:04:05 the pod said: " + line,
			"E0102 03:04:05.000006       1 main.go:1] pod/a said " + line,
			"pod/a | " + line,
			"\t\t" + line,
		} {
			if counts(quoted) {
				t.Errorf("blamed for %q", quoted)
			}
		}
	}
	for _, line := range []string{
		"INFO reconciling Notebook/dont-panic: done",
		"INFO options: recoverPanic=true",
		at + "\tINFO\tObserved a panic\t" + `{"pod": "a"}`,
		at + "\tERROR\tObserved a panic in the pod's log\t{}",
		at + "\tINFO\tthe pod ended\t" + `{"error": "panic: x [recovered]"}`,
	} {
		if counts(line) {
			t.Errorf("blamed for %q", line)
		}
	}
}

func TestAReportThatTheProgramCannotHaveMadeIsNotItsOwn(t *testing.T) {
	child, err := process.Start(process.Spec{Command: []string{"sleep", "600"}})
	if err != nil {
		t.Fatal(err)
	}
	defer child.Kill()
	var got []history.ProcessState
	s := scanner{found: func(state history.ProcessState, _ string) { got = append(got, state) }}
	s.child.Store(child)
	for line := range strings.SplitSeq("WARNING: DATA RACE\nWrite at 0x1 by goroutine 8:\n  /src/a.go:1\n==================\nthread 'a' panicked at a.rs:1", "\n") {
		s.scan(line)
	}
	want := []history.ProcessState{history.Panicked} // sleep has no race detector, but could be written in Rust
	if runtime.GOOS != "linux" {
		want = []history.ProcessState{history.Raced, history.Panicked}
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestARaceCountsThoughItIsReadAfterTheProgramWasReplaced(t *testing.T) {
	racy := filepath.Join(t.TempDir(), "racy")
	if err := Build(t.Context(), "../../../e2e/testdata/racy", racy, "-race"); err != nil {
		t.Fatal(err)
	}
	lines := make(chan string, 100)
	child, err := process.Start(process.Spec{
		Command: []string{racy, "/bin/sh", "-c", "echo replaced; exec /bin/sleep 600"},
		Output:  &process.Log{File: io.Discard, OnLine: func(line string) { lines <- line }},
	})
	if err != nil {
		t.Fatal(err)
	}
	defer child.Kill()
	var unread []string
	for !slices.Contains(unread, "replaced") {
		select {
		case line := <-lines:
			unread = append(unread, line)
		case <-child.Done():
			t.Fatalf("it ended after %q", unread)
		}
	}
	var got []history.ProcessState
	s := scanner{found: func(state history.ProcessState, _ string) { got = append(got, state) }}
	s.child.Store(child)
	for _, line := range unread {
		s.scan(line)
	}
	if !slices.Equal(got, []history.ProcessState{history.Raced}) {
		t.Errorf("got %v from %q", got, unread)
	}
}

func TestAStructuredPanicIsToldByItsValue(t *testing.T) {
	const stack = `goroutine 1 [running]:\npanic({0x1})\n\t/go/src/runtime/panic.go:860 +0x1\nruntime.sigpanic\n\t/go/src/runtime/signal_unix.go:931\n` +
		`web.size(...)\n\t/home/me/web/internal/size.go:12 +0x2\nweb.Reconcile()\n\t/home/me/web/main.go:40`
	for line, want := range map[string]string{
		`{"level":"error","msg":"Observed a panic","panic":"nil map","stacktrace":"` + stack + `"}`:   "nil map",
		"ERROR\tObserved a panic\t" + `{"panic": "nil map", "stacktrace": "` + stack + `"}`:           "nil map",
		`E0102 03:04:05.000006       1 panic.go:262] "Observed a panic" panic="nil map" stacktrace=<`: "nil map",
		`{"level":"info","msg":"Observed a panic in reconciler: nil map","controller":"web"}`:         "nil map",
		"Observed a panic: nil map": "Observed a panic: nil map",
	} {
		if got := describePanic(line); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
