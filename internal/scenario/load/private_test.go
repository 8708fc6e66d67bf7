package load

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// loadWith loads a scenario in a project that has a program, Go sources and other files.
func loadWith(t *testing.T, value, scenario string) ([]*Source, error) {
	t.Helper()
	dir := t.TempDir()
	for name, text := range map[string]string{
		"unsettle.yaml": "apiVersion: unsettle.dev/v1\nkind: Config\nvars: {V: none} # or in-the-config\n" +
			"controllers: [{name: a, command: [./program], env: {V: '${V}'}}, {name: b, build: ./cmd}]",
		"s.yaml":           "apiVersion: unsettle.dev/v1\nkind: Scenario\n" + scenario,
		"program":          strings.Repeat("\x00", 64<<10-5) + "in-the-program", // across two reads
		"go.mod":           "module example.com/m",
		"cmd/main.go":      "package main",
		"cmd/main_test.go": `package main; const token = "in-a-test"`,
		"modes/modes.go":   `package modes; const Fast = "in-the-source"`,
		".env":             "V=in-a-dot-env",
		"local.yaml":       "v: in-another-file",
	} {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	return Load([]string{filepath.Join(dir, "s.yaml")}, Options{Set: map[string]string{"V": value}})
}

func TestAGivenValueIsPrivateUnlessItIsKnownToBeHarmless(t *testing.T) {
	for value, want := range map[string]bool{
		"": false, "on": false, "false": false, "8080": false, "30s": false, "10Gi": false, "v1.34.3": false, "modes/modes.go": false,
		"in-the-config": false, "in-the-program": false, "in-the-source": false, "in-the-source,in-the-program": false,
		"hunter2": true, "493817": true, "modes/other.go": true, "in-the-config,hunter2": true,
		"in-a-test": true, "in-a-dot-env": true, "in-another-file": true,
	} {
		sources, err := loadWith(t, value, "steps: [settle: {}]")
		if err != nil {
			t.Fatal(err)
		}
		if _, got := sources[0].Sample.Private["V"]; got != want {
			t.Errorf("%q is private: got %v, want %v", value, got, want)
		}
	}
}

func TestAPrivateValueIsInNoName(t *testing.T) {
	sources, err := loadWith(t, "hunter2", "name: with-${V}\nsteps: [settle: {}]")
	if err != nil {
		t.Fatal(err)
	}
	bound, err := sources[0].Bind(sampleRunVars)
	if err != nil || bound.Name != "with-V" || sources[0].Sample.Name != "with-V" {
		t.Errorf("got %q, %q and %v", sources[0].Sample.Name, bound.Name, err)
	}
	derived, err := sources[0].Derive(sources[0].Value(), "found.yaml")
	if err != nil || derived.Sample.Private["V"] != "hunter2" || strings.Contains(string(derived.Text()), "hunter2") {
		t.Errorf("got %v and %v from:\n%s", derived.Sample.Private, err, derived.Text())
	}
}

func TestAPrivateValueIsInNoMistake(t *testing.T) {
	_, err := loadWith(t, `hunter"2`, "steps: [advance: '${V}']")
	if err == nil || strings.Contains(err.Error(), "hunter") || !strings.Contains(err.Error(), "${V}") {
		t.Errorf("got %v", err)
	}
}
