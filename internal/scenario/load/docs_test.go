package load

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var yamlBlock = regexp.MustCompile("(?s)```yaml\n(.*?)```")

// TestDocsExamples loads every scenario in the manual, whole or in part, as if it stood among the Notebook's.
func TestDocsExamples(t *testing.T) {
	root, _ := filepath.Abs("../../..")
	pages, _ := filepath.Glob(filepath.Join(root, "docs/*.md"))
	dir := t.TempDir()
	write := func(name, text string) string {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return filepath.Join(dir, name)
	}
	if err := os.CopyFS(dir, os.DirFS(filepath.Join(root, "scenarios/notebook"))); err != nil {
		t.Fatal(err)
	}
	write("unsettle.yaml", "apiVersion: unsettle.dev/v1\nkind: Config\ncontrollers: [{name: any, build: .}]\nmanifests: ["+Quote(filepath.Join(root, "controllers/crds"))+"]\n")

	inPlace := func(_ context.Context, dir, _ string) (root, twin string, err error) {
		return filepath.Dir(dir), filepath.Dir(dir), nil
	}
	loaded := 0
	for _, page := range append(pages, filepath.Join(root, "README.md")) {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, block := range yamlBlock.FindAllStringSubmatch(string(text), -1) {
			example := block[1]
			if strings.Contains(example, "kind: Config\n") {
				continue // it names the reader's own project
			}
			if !strings.Contains(example, "kind: Scenario") {
				example = "apiVersion: unsettle.dev/v1\nkind: Scenario\n" + example
			}
			if !strings.Contains(example, "\nsteps:") {
				example += "steps: [{settle: {}}]\n"
			}
			if _, err := Load([]string{write("example.yaml", example)}, Options{Export: inPlace}); err != nil {
				t.Errorf("%s:\n%s\n%v", filepath.Base(page), block[1], err)
			}
			loaded++
		}
	}
	if loaded == 0 {
		t.Error("the manual has no examples")
	}
}
