package blame

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/cover"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/lists"
)

const source = `package op
func f() error {
	if a {
		drop()
	}
	if err != nil {
		return fmt.Errorf("f: %w", err)
	}
}`

// checkout has its module in the folder op.
func checkout(t *testing.T) (Repository, string) {
	root := t.TempDir()
	module := filepath.Join(root, "op")
	for name, text := range map[string]string{".git": "", "op/go.mod": "module example.com/op\n", "op/a.go": source, "op/vendor/lib/a.go": source} {
		file := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return RepositoryOf(module), module
}

func placesOf(b *coverage.Blame) string {
	if b == nil {
		return ""
	}
	return strings.Join(lists.Map(b.Places, coverage.Place.String), " ")
}

func TestAStackPointsToTheUsersOwnCode(t *testing.T) {
	r, module := checkout(t)
	for name, c := range map[string]struct{ log, want string }{
		"a library's frames come first": {"panic: x\n\ngoroutine 1 [running]:\nlib.F()\n\tDIR/vendor/lib/a.go:2 +0x1\nop.f()\n\tDIR/a.go:4 +0x1", "op/a.go:4"},
		"recovered, in JSON":            {`{"msg":"Observed a panic","stacktrace":"op.g()\n\tDIR/a.go:2\npanic()\n\t/go/src/runtime/panic.go:7\nop.f()\n\tDIR/a.go:4 +0x1"}`, "op/a.go:4"},
		"built with -trimpath":          {"panic: x\nop.f()\n\texample.com/op/a.go:4", "op/a.go:4"},
		"a race":                        {"WARNING: DATA RACE\nWrite at 0x1 by goroutine 7:\n  op.f()\n      DIR/a.go:3 +0x1", "op/a.go:3"},
		"an error's stack is no crash":  {"ERROR x\nop.f()\n\tDIR/a.go:4", ""},
		"another goroutine's frames":    {"fatal error: x\ngoroutine 1 [running]:\nlib.F()\n\t/lib/a.go:2\ngoroutine 2 [select]:\nop.f()\n\tDIR/a.go:4", ""},
		"the file has changed since":    {"panic: x\nop.f()\n\tDIR/a.go:400", ""},
	} {
		logs := lists.Map(strings.Split(strings.ReplaceAll(c.log, "DIR", module), "\n"), func(text string) history.LogLine { return history.LogLine{At: time.Minute, Text: text} })
		if got := placesOf(r.ByStack(logs, time.Minute)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestPanicsWithTheSameWordsAreToldApartByTheirPlaces(t *testing.T) {
	for name, c := range map[string]struct{ log, want string }{
		"it dies":                  {"panic: x\n\ngoroutine 1 [running]:\nop.f()\n\t/src/op/a.go:4 +0x1", "x, at op/a.go:4"},
		"it logs, and then dies":   {"Observed a panic in reconciler: x\npanic: x [recovered]\nlib.g()\n\t/lib/c.go:1\npanic()\n\t/go/runtime/panic.go:7\nop.f()\n\t/src/op/b.go:9", "x, at op/b.go:9"},
		"it recovers, with a line": {`{"msg":"Observed a panic","stacktrace":"panic()\n\t/go/runtime/panic.go:7\nsig()\n\t/go/runtime/signal_unix.go:9\nop.f()\n\t/src/op/a.go:5"}`, "x, at op/a.go:5"},
		"in generated code":        {"panic: x\napi.DeepCopyInto()\n\t/src/api/zz_generated.deepcopy.go:62\nop.f()\n\t/src/op/a.go:4", "x, at op/a.go:4"},
		"it prints no stack":       {"Observed a panic: x", "x"},
	} {
		logs := lists.Map(strings.Split(c.log, "\n"), func(text string) history.LogLine { return history.LogLine{Text: text} })
		h := &history.History{Entries: []history.Entry{{Process: &history.Process{State: history.Panicked, Detail: "x"}}}}
		PlacePanics(h, logs)
		if got := h.Entries[0].Process.Detail; got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestCoveragePointsOnlyOnGoodEvidence(t *testing.T) {
	r, module := checkout(t)
	block := func(function string, line, endLine int) cover.Block {
		return cover.Block{File: "a.go", Function: function, Line: line, EndLine: endLine, Statements: 1}
	}
	code := cover.Code{block("f", 2, 3), block("f", 3, 5), block("f", 6, 8), block("g", 1, 1), block("h", 9, 9)}
	for name, c := range map[string]struct {
		Contrast
		want string
	}{
		"one branch":            {Contrast{Failing: cover.Of(0, 1), Passing: cover.Of(0), Passes: 20}, "op/a.go:3-5"},
		"few passes":            {Contrast{Failing: cover.Of(0, 1), Passing: cover.Of(0), Passes: 2}, ""},
		"nothing of its own":    {Contrast{Failing: cover.Of(0, 1), Passing: cover.Of(0, 1), Passes: 20}, ""},
		"an error is passed on": {Contrast{Failing: cover.Of(0, 2), Passing: cover.Of(0), Passes: 20}, ""},
		"two functions":         {Contrast{Failing: cover.Of(1, 3), Passes: 20}, ""},
		"a changed line":        {Contrast{Failing: cover.Of(0, 1), Passing: cover.Of(0, 1), Changed: cover.Of(1, 4)}, "op/a.go:3-5"},
	} {
		c.Code, c.Source = code, func(file string) string { return filepath.Join(module, file) }
		if got := placesOf(r.ByCoverage(c.Contrast)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
