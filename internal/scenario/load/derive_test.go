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

func TestDerivedFilesNeedOnlyTheirConfig(t *testing.T) {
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
			file := filepath.Join(t.TempDir(), "found.yaml")
			value := source.Value()
			value.Comment = []string{"two\nlines"}
			text := derive(t, source, value, file).Text()
			must(t, os.WriteFile(file, text, 0o600))
			for path := range named {
				must(t, os.Remove(path))
			}
			saved, err := Load([]string{file}, Options{})
			if err != nil {
				t.Fatalf("%v in:\n%s", err, text)
			}
			equal(t, "the saved scenario", meaning(saved[0].Sample), meaning(source.Sample))
		})
	}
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

func derive(t *testing.T, source *Source, value scenario.Scenario, file string) *Source {
	t.Helper()
	derived, err := source.Derive(value, file)
	if err != nil {
		t.Fatalf("%v in:\n%s", err, write(value, encoder{source.reader(file)}))
	}
	return derived
}

func TestVariablesAreLeftStanding(t *testing.T) {
	const written = `vars: {BIN: ./old, CODE: "403", CPU: 100m, DO: reject, N: "3", ZERO: "0"}
admission:
  - containers: [{name: a, image: ${SECRET}, resources: {limits: {cpu: ${CPU}}}}]
steps:
  - inject:
      name: ${SECRET}
      match: {verb: update, resource: pods, where: 'request.name != "${SECRET}"'}
      do: ${DO}
      skip: ${ZERO}
      times: ${N}
      for: ${N}s
  - inject: {name: b, match: {pod: app=${SECRET}}, do: pull-error}
  - patch:
      kind: Notebook
      name: a
      merge: {spec: {z: ${N}, ${SECRET}: ["${N}", ${PORT_a}, ${NAMESPACE}]}}
    refused: ${CODE}
  - assert: ${N} > 0
`
	files := tree{
		"s.yaml": scenarioHead + written + "  - upgrade: {command: [${BIN}]}\n  - apply: ${FILE}\n", "old": "", "one.yaml": configMap("a"),
		"unsettle.yaml": configHead + oneController + "manifests: [crd.yaml, cm.yaml]\n", "cm.yaml": configMap("${INSTALLED}"),
	}
	source := files.load(t, Options{Set: map[string]string{"SECRET": "hunter2", "FILE": "one.yaml", "INSTALLED": "x"}}, "s.yaml")[0]
	value := source.Value()
	value.Comment, value.Steps[4].Comment = []string{"Found.", ""}, "why"
	value.Steps = append(value.Steps, scenario.Step{Heal: value.Steps[0].Inject.Name})
	derived := derive(t, source, value, "found/s.yaml")
	equal(t, "the text", string(derived.Text()), "# Found.\n#\n"+scenarioHead+
		"name: s\nconfig: ../unsettle.yaml # without this line, the nearest unsettle.yaml\n"+strings.Replace(written, " N:", ` "N":`, 1)+`  # why
  - upgrade: {command: [../old]}
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}
  - heal: ${SECRET}
`)
	equal(t, "the last step", derived.Sample.Steps[6].String(), "heal hunter2")
	equal(t, "the use of SECRET, INSTALLED and FILE", fmt.Sprint(derived.Uses("SECRET"), derived.Uses("INSTALLED"), derived.Uses("FILE")), "true true false")

	value.Steps[0].Inject.Times = 7
	value.Steps[0], value.Steps[1] = value.Steps[1], value.Steps[0]
	if text := string(derive(t, source, value, "s.yaml").Text()); !strings.Contains(text, "times: 7\n      for: ${N}s") {
		t.Errorf("a moved step, with other times, is in:\n%s", text)
	}
	timed, err := derived.WithTiming(Timing{Deadline: 5}).Bind(sampleRunVars)
	must(t, err)
	equal(t, "the deadline", timed.Deadline, 5)
}
