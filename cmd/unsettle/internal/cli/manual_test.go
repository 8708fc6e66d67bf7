package cli

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"sigs.k8s.io/yaml"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

var update = flag.Bool("update", false, "rewrite the manual's generated tables")

var repository, _ = filepath.Abs("../../../..")

var (
	fencedBlock = regexp.MustCompile("(?s)```(\\w*)\n(.*?)```")
	// indentedYAML is a code block that begins with a key.
	indentedYAML = regexp.MustCompile(`\n\n(    (?:- )?\w+:\s.*\n(?:    .*\n)*)`)
	codeSpan     = regexp.MustCompile("`[^`\n]+`")
	link         = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading      = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor  = regexp.MustCompile(`[^\pL\pN _-]`)
)

func readText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func writeText(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		t.Fatal(err)
	}
}

// pages returns the texts of the Markdown files that fit some globs, by path.
func pages(t *testing.T, globs ...string) map[string]string {
	texts := map[string]string{}
	for _, glob := range globs {
		paths, _ := filepath.Glob(filepath.Join(repository, glob))
		if len(paths) == 0 {
			t.Fatalf("no page fits %s", glob)
		}
		for _, path := range paths {
			texts[path] = readText(t, path)
		}
	}
	return texts
}

// anchors are those that GitHub gives the headings of a page.
func anchors(page string) (names []string) {
	for _, title := range heading.FindAllStringSubmatch(fencedBlock.ReplaceAllString(page, ""), -1) {
		name := notInAnchor.ReplaceAllString(strings.ToLower(title[1]), "")
		names = append(names, strings.ReplaceAll(name, " ", "-"))
	}
	return names
}

func TestManualLinks(t *testing.T) {
	for path, text := range pages(t, "*.md", "docs/*.md") {
		prose := codeSpan.ReplaceAllString(fencedBlock.ReplaceAllString(text, ""), "")
		for _, found := range link.FindAllStringSubmatch(prose, -1) {
			if strings.Contains(found[1], "://") {
				continue
			}
			file, anchor, _ := strings.Cut(found[1], "#")
			target := path
			if file != "" {
				target = filepath.Join(filepath.Dir(path), file)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s, which does not exist", filepath.Base(path), found[1])
			} else if anchor != "" && !slices.Contains(anchors(readText(t, target)), anchor) {
				t.Errorf("%s links to %s, which has no such heading", filepath.Base(path), found[1])
			}
		}
	}
}

// yamlExamples returns the YAML of a page. An indented block is a fake, or some of its keys.
func yamlExamples(page string) (examples []string) {
	for _, block := range fencedBlock.FindAllStringSubmatch(page, -1) {
		if block[1] == "yaml" || block[1] == "yml" {
			examples = append(examples, block[2])
		}
	}
	for _, block := range indentedYAML.FindAllStringSubmatch(fencedBlock.ReplaceAllString(page, ""), -1) {
		if strings.HasPrefix(block[1], "    - ") {
			examples = append(examples, "fakes:\n"+block[1])
		} else {
			examples = append(examples, "fakes:\n  - name: any\n"+block[1])
		}
	}
	return examples
}

// enterReadersProject makes a working directory with all that the examples name.
func enterReadersProject(t *testing.T) {
	t.Chdir(t.TempDir())
	for to, from := range map[string]string{".": "scenarios/notebook", "config/default": "controllers/crds"} {
		if err := os.CopyFS(to, os.DirFS(filepath.Join(repository, from))); err != nil {
			t.Fatal(err)
		}
	}
	for to, from := range map[string]string{"api.protoset": "e2e/testdata/fakes/ledger.protoset", "config/default/site.yaml": "e2e/testdata/site/crd.yaml"} {
		writeText(t, to, readText(t, filepath.Join(repository, from)))
	}
	writeText(t, "unsettle.yaml", "apiVersion: unsettle.dev/v1\nkind: Config\ncontrollers: [{name: manager, build: ./cmd, replicas: 2}]\nmanifests: [config/default]\n")
	writeText(t, "cmd/main.go", "package main\n")
	writeText(t, "bin/redis-server", "#!/bin/sh\n")
	programs, _ := filepath.Abs("bin")
	t.Setenv("PATH", programs+string(os.PathListSeparator)+os.Getenv("PATH"))
	t.Setenv("UNSETTLE_CACHE", t.TempDir())
	const release = "git init && git add . && git -c user.name=test -c user.email=test@example.com commit -m release && git tag v1.4.0"
	if out, err := exec.CommandContext(t.Context(), "sh", "-c", release).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

func TestManualExamples(t *testing.T) {
	enterReadersProject(t)
	for path, text := range pages(t, "*.md", "docs/*.md") {
		for _, example := range yamlExamples(text) {
			t.Run(filepath.Base(path), func(t *testing.T) {
				if strings.Contains(example, "uses: ") {
					checkWorkflow(t, example)
					return
				}
				if !strings.HasPrefix(example, "apiVersion:") {
					example = "apiVersion: unsettle.dev/v1\nkind: Scenario\n" + example
				}
				if strings.Contains(example, "kind: Scenario\n") && !strings.Contains(example, "\nsteps:") {
					example += "steps: [{settle: {}}]\n"
				}
				writeText(t, "example.yaml", example)
				wantExit(t, "lint example.yaml", exitPass, "No mistakes")
			})
		}
	}
}

// checkWorkflow compares a workflow, or a job, with the action's inputs and outputs.
func checkWorkflow(t *testing.T, example string) {
	var action struct{ Inputs, Outputs map[string]any }
	if err := yaml.Unmarshal([]byte(readText(t, filepath.Join(repository, "action.yml"))), &action); err != nil {
		t.Fatal(err)
	}
	type step struct {
		Uses string
		With map[string]any
	}
	var workflow struct {
		Steps []step
		Jobs  map[string]struct{ Steps []step }
	}
	if err := yaml.Unmarshal([]byte(example), &workflow); err != nil {
		t.Fatal(err)
	}
	steps := workflow.Steps
	for _, job := range workflow.Jobs {
		steps = append(steps, job.Steps...)
	}
	ours := slices.IndexFunc(steps, func(s step) bool { return strings.HasPrefix(s.Uses, "unsettle-k8s/unsettle@") })
	if ours < 0 {
		t.Fatalf("no step uses the action in:\n%s", example)
	}
	for input := range steps[ours].With {
		if action.Inputs[input] == nil {
			t.Errorf("the action has no input %s", input)
		}
	}
	for _, output := range regexp.MustCompile(`\.outputs\.([\w-]+)`).FindAllStringSubmatch(example, -1) {
		if action.Outputs[output[1]] == nil {
			t.Errorf("the action has no output %s", output[1])
		}
	}
}

func TestManualShowsTheWorkflowThatInitWrites(t *testing.T) {
	enter(t)
	writeText(t, ".git/HEAD", "")
	wantExit(t, "init --workflow --try=false", exitPass, "Wrote")
	written := readText(t, ".github/workflows/unsettle.yaml")
	if !slices.Contains(yamlExamples(readText(t, filepath.Join(repository, "README.md"))), written) {
		t.Errorf("README.md lacks:\n%s", written)
	}
}

func TestManualNamesEveryKeyAndValue(t *testing.T) {
	var code strings.Builder
	for _, text := range pages(t, "docs/*.md") {
		fmt.Fprintln(&code, codeSpan.FindAllString(text, -1), yamlExamples(text))
	}
	named := regexp.MustCompile(`[\w-]+`).FindAllString(code.String(), -1)

	type shape struct {
		Properties map[string]any
		Enum       []string
	}
	var schema struct {
		Definitions map[string]struct {
			shape
			AnyOf []shape
		}
	}
	if err := json.Unmarshal(load.Schema(), &schema); err != nil {
		t.Fatal(err)
	}
	for owner, definition := range schema.Definitions {
		if strings.HasPrefix(owner, "v1.") {
			continue // Kubernetes' own types
		}
		for _, form := range append(definition.AnyOf, definition.shape) {
			for _, name := range slices.AppendSeq(form.Enum, maps.Keys(form.Properties)) {
				if !slices.Contains(named, name) {
					t.Errorf("no page has `%s`, of %s", name, owner)
				}
			}
		}
	}
}

func TestManualTablesAreCurrent(t *testing.T) {
	for _, table := range []struct{ page, name, want string }{
		{"docs/checks.md", "checks", ruleTable[scenario.Check]("Check")},
		{"docs/checks.md", "built-in invariants", ruleTable[scenario.BuiltIn]("Invariant")},
		{"docs/cli.md", "flags", flagTable()},
	} {
		path := filepath.Join(repository, table.page)
		begin, end := "<!-- generated: "+table.name+" -->\n", "<!-- end -->\n"
		before, rest, _ := strings.Cut(readText(t, path), begin)
		got, after, marked := strings.Cut(rest, end)
		switch {
		case !marked:
			t.Errorf("%s has no place for the %s", table.page, table.name)
		case *update:
			writeText(t, path, before+begin+table.want+end+after)
		case got != table.want:
			t.Errorf("the %s in %s are out of date; run `make docs`", table.name, table.page)
		}
	}
}

func ruleTable[T interface {
	~string
	Choices() []string
	Rule() string
}](title string) string {
	table := "| " + title + " | Rule |\n|---|---|\n"
	for _, name := range T("").Choices() {
		table += fmt.Sprintf("| `%s` | %s |\n", name, T(name).Rule())
	}
	return table + "\n"
}

// flagTable has a row for each flag and meaning, with the commands that take it.
func flagTable() string {
	commandsOf := map[string][]string{}
	for _, cmd := range newRootCommand().Commands() {
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			if !f.Hidden {
				row := flagRow(f)
				commandsOf[row] = append(commandsOf[row], cmd.Name())
			}
		})
	}
	table := "| Flag | Meaning | Commands |\n|---|---|---|\n"
	for _, row := range slices.Sorted(maps.Keys(commandsOf)) {
		table += row + " " + strings.Join(commandsOf[row], ", ") + " |\n"
	}
	return table + "\n"
}

func flagRow(f *pflag.Flag) string {
	value, usage := pflag.UnquoteUsage(f)
	name := strings.TrimSpace("--" + f.Name + " " + strings.ToUpper(value))
	if f.Shorthand != "" {
		name += "`, `-" + f.Shorthand
	}
	if !slices.Contains([]string{"", "0", "false", "[]"}, f.DefValue) {
		usage += " (default: " + f.DefValue + ")"
	}
	return fmt.Sprintf("| `%s` | %s |", name, usage)
}
