package load

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// meaning spells out what a scenario does, without where it was written.
func meaning(s *scenario.Scenario) string {
	parts := []any{s.Name, s.Description, s.Deadline.Or(0).String(), s.Ignore}
	for _, step := range s.Steps {
		parts = append(parts, step.String())
		switch {
		case step.Apply != nil:
			parts = append(parts, step.Apply.Unstructured())
		case step.Assert != nil && step.Assert.Resource != nil:
			parts = append(parts, step.Assert.Resource.Unstructured(), step.Assert.Within)
		case step.Assert != nil:
			parts = append(parts, step.Assert.Expr.Source)
		case step.Inject != nil:
			parts = append(parts, step.Inject.Match.String(), step.Inject.Do, step.Inject.Times)
		}
	}
	for _, invariant := range s.Invariants {
		parts = append(parts, invariant.Name, invariant.Always.Source)
	}
	text, _ := json.Marshal(parts)
	return string(text)
}

func TestDraftRoundTrips(t *testing.T) {
	notebook := func(spec string) string {
		return "steps:\n- apply:\n    apiVersion: kubeflow.org/v1\n    kind: Notebook\n    metadata: {name: a}\n    spec:\n      " +
			strings.ReplaceAll(spec, "\n", "\n      ") + "\n- settle: {}\n"
	}
	for name, body := range map[string]string{
		"anchors and merge keys": `steps:
- inject: &first {name: a, match: &m {verb: update, resource: notebooks}, do: reject, times: 2}
- inject: {<<: *first, name: b}
- await: *m
`,
		"multi-line CEL":      "steps:\n- assert: |\n    1 < 2 && // so far\n      'a: #b' != ''\n- assert: >\n    1 < 2 &&\n    true &&\n      true\n- assert: 1 < 2 &&\n    true\n",
		"variables":           "vars: {N: 3, S: x}\n" + notebook(`v: {number: ${N}, text: "${N}", list: [${S}, a-${S}], ${S}: ${NAMESPACE}, other: ${UNKNOWN}}`),
		"odd scalars":         notebook("a: \"true\"\nb: '007'\nc:\nd: {e: , f: ~}\ng: !!str 1\nh: ''\ni: 2020-01-02\nj: 1.5\nk: \"a\\tb\\n\""),
		"kept blank lines":    notebook("text: |+\n  a\n\n"),
		"indented first line": notebook("list:\n- |2\n    a\n  b\n- text: |2\n      a\n    b"),
		"blank first line":    notebook("text: |\n\n  a\nlist:\n- |\n\n  a"),
		"folded text":         notebook("text: >-\n  a\n  b\n\n    c\n  d"),
		"files":               "steps:\n- apply: two.yaml\n- apply: [one.yaml]\n- assert: {resource: one.yaml, within: 2s}\n",
		"included invariants": "include: [invariants.yaml]\ninvariants: [{name: own, always: 2 > 1}]\n" + oneStep,
		"settings":            "name: 'a: b'\ndescription: |\n  Two\n  lines.\ndeadline: 7s\nignore: [status.at]\n" + oneStep,
	} {
		t.Run(name, func(t *testing.T) {
			named := tree{
				"s.yaml": scenarioHead + body, "one.yaml": configMap("a"), "two.yaml": configMap("b") + "---\n" + configMap("c"),
				"invariants.yaml": invariantsHead + "invariants:\n- name: included # why\n  always: |\n    1 < 2 &&\n    true\n",
			}
			source := named.load(t, Options{}, "s.yaml")[0]
			draft := source.Draft()
			draft.Comment = []string{"two\nlines"}
			for path := range named {
				if err := os.Remove(path); err != nil {
					t.Fatal(err)
				}
			}
			file := filepath.Join(t.TempDir(), "found.yaml")
			if err := os.WriteFile(file, draft.Text(file), 0o600); err != nil {
				t.Fatal(err)
			}
			saved, err := Load([]string{file}, Options{})
			if err != nil {
				t.Fatalf("%v in:\n%s", err, draft.Text(file))
			}
			equal(t, "the saved draft", meaning(saved[0].Sample), meaning(source.Sample))
		})
	}
}

func TestDraftLeavesVariablesStanding(t *testing.T) {
	body := "vars: {A: a, B: b, FILE: one.yaml}\nsteps:\n- delete: {kind: Pod, name: ${A}}\n- delete: {kind: Pod, name: ${B}}\n- apply: ${FILE}\n"
	draft := tree{"s.yaml": scenarioHead + body, "one.yaml": configMap("a")}.load(t, Options{Set: map[string]string{"A": "set"}}, "s.yaml")[0].Draft()
	equal(t, "the first step", draft.Steps[0], "delete: {kind: Pod, name: ${A}}\n")
	draft.Steps = []string{draft.Steps[0], draft.Steps[2]}
	equal(t, "the use of A, B and FILE", fmt.Sprint(draft.Uses("A"), draft.Uses("B"), draft.Uses("FILE")), "true false false")

	loaded, err := draft.Load("found/s.yaml", Timing{Deadline: 5})
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "the first step", loaded.Sample.Steps[0].String(), "delete Pod/set")
	equal(t, "the deadline", loaded.Sample.Deadline, 5)
}

func TestQuote(t *testing.T) {
	for _, text := range []string{"", "plain words", "true", "null", "12", ".5", "*", "a: b", "a, b", "a #b", "a\nb", `"`, "<time>", strings.Repeat("a, ", 99)} {
		documents, mistake := parse("q.yaml", []byte("{key: "+Quote(text)+"}"))
		if mistake != nil {
			t.Fatalf("%q: %v", text, mistake)
		}
		value := documents[0].get("key")
		equal(t, Quote(text), value.ShortTag()+value.Value, "!!str"+text)
	}
}
