package record

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/record/convert"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

const password = "hunter2-hunter2"

// writer's replays break the first step for which fails is true.
func writer(t *testing.T, fails func(scenario.Step) bool) *Writer {
	t.Helper()
	dir := t.TempDir()
	for name, text := range map[string]string{"unsettle.yaml": "kind: Config\ncontrollers: [{name: main, command: [sh]}]", "s.yaml": "kind: Scenario\nsteps: [{settle: {}}]"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("apiVersion: unsettle.dev/v1\n"+text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	sources, err := load.Load([]string{filepath.Join(dir, "s.yaml")}, load.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return &Writer{Source: sources[0], Dir: filepath.Join(dir, "recorded"), Replay: func(ctx context.Context, source *load.Source) *finished.Run {
		r := &finished.Run{Source: source, Scenario: source.Sample, History: &history.History{}, Err: ctx.Err()}
		for _, step := range source.Sample.Steps {
			if r.History.Entries = append(r.History.Entries, history.Entry{Step: &history.Step{}}); fails(step) {
				r.History.Entries = append(r.History.Entries, history.Entry{Step: &history.Step{Broken: "no"}})
				r.Violations = []oracle.Violation{{Invariant: oracle.Assertion, Message: step.String() + " did not do"}}
				break
			}
		}
		return r
	}}
}

func draft(t *testing.T, secret string, asserts ...string) convert.Draft {
	t.Helper()
	steps := []scenario.Step{{Apply: scenario.NewObjects(&unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": "Secret", "metadata": map[string]any{"name": "db"}, "stringData": map[string]any{"password": secret},
	}})}}
	for _, source := range asserts {
		expr, err := scenario.NewExpr(source)
		if err != nil {
			t.Fatal(err)
		}
		steps = append(steps, scenario.Step{Assert: &scenario.Assert{Expr: expr}})
	}
	return convert.Draft{Name: "db", Scenario: scenario.Scenario{Steps: steps}}
}

func TestKeep(t *testing.T) {
	never := func(scenario.Step) bool { return false }
	isFalse := func(s scenario.Step) bool { return s.String() == "assert false" }
	for name, test := range map[string]struct {
		draft       convert.Draft
		fails       func(scenario.Step) bool
		interrupted bool
		file, text  string
		steps       int
	}{
		"a pass":                  {draft: draft(t, password, "true"), fails: never, file: "db.yaml", text: "SECRET_1: stand-in-1", steps: 2},
		"a secret that is a file": {draft: draft(t, password+"\nsecond line\n"), fails: never, file: "db.yaml", text: "stand-in-", steps: 1},
		"an assertion that fails": {draft: draft(t, password, "false", "true"), fails: isFalse, file: "db.yaml", text: "bear it out: assert false.", steps: 2},
		"too many of them":        {draft: draft(t, password, "true", "false", "false", "false", "false", "false", "true"), fails: isFalse, file: "db.yaml", text: "assert false; assert true.", steps: 2},
		"another step that fails": {draft: draft(t, password), fails: func(scenario.Step) bool { return true }, file: ".failed/db.yaml", text: "# Set apart: its replay breaks assert: apply Secret/db did not do", steps: 1},
		"a mistake":               {draft: draft(t, password, "get('Secrte', 'db') == null"), fails: never, file: ".failed/db.yaml", text: "did you mean", steps: 2},
		"an interrupt":            {draft: draft(t, password, "false"), fails: isFalse, interrupted: true, file: ".failed/db.yaml", text: "its replay was interrupted", steps: 2},
		"a stand-in that will not do": {draft: draft(t, password), file: ".failed/db.yaml", text: "it passes with its true secrets", steps: 1, fails: func(s scenario.Step) bool {
			value, _, _ := unstructured.NestedString((*s.Apply)[0].Object, "stringData", "password")
			return value != password
		}},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			if test.interrupted {
				cancel()
			}
			w := writer(t, test.fails)
			kept, err := w.Keep(ctx, test.draft)
			text, _ := os.ReadFile(filepath.Join(w.Dir, test.file))
			if err != nil || kept.Steps != test.steps || !strings.Contains(string(text), test.text) || strings.Contains(string(text), password) {
				t.Errorf("got %+v, %v; want %d steps, and %q but no secret in %s:\n%s", kept, err, test.steps, test.text, test.file, text)
			}
			if _, err := load.Load([]string{w.Dir}, load.Options{}); (err == nil) != (kept.Reason == "") {
				t.Errorf("the reason is %q, and loading the folder gives %v", kept.Reason, err)
			}
		})
	}
}

func TestNoFileIsOverwritten(t *testing.T) {
	wanted := filepath.Join(t.TempDir(), "new", "db.yaml")
	for _, name := range []string{"db.yaml", "db-2.yaml", "db-3.yaml"} {
		if path, err := create(wanted, name); err != nil || filepath.Base(path) != name {
			t.Errorf("got %s, %v; want %s", path, err, name)
		}
	}
	if text, _ := os.ReadFile(wanted); string(text) != "db.yaml" {
		t.Errorf("the first file has %q", text)
	}
}
