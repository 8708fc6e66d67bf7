package load

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAKustomizationIsRenderedAgainOnlyOnceAFileHasChanged(t *testing.T) {
	dir := t.TempDir()
	write := func(name, text string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	render := func(want string) []byte {
		text, err := kustomize(dir)
		if err != nil || !strings.Contains(string(text), want) {
			t.Fatalf("got %q, %v; want %q in it", text, err, want)
		}
		return text
	}
	write("kustomization.yaml", "namePrefix: x-\nresources: [map.yaml]\n")
	write("map.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}")
	if first, second := render("name: x-a"), render("name: x-a"); &first[0] != &second[0] {
		t.Error("it was rendered twice")
	}
	write("map.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: b}}")
	render("name: x-b")
	write("kustomization.yaml", "namePrefix: y-\nresources: [map.yaml]\n")
	render("name: y-b")
}
