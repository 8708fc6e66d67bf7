package suggest

import (
	"slices"
	"testing"
)

func TestHint(t *testing.T) {
	keys := []string{"name", "names", "do"}
	for _, tc := range []struct {
		word    string
		choices []string
		want    string
	}{
		{"nane", keys, `; did you mean "name"?`},
		{"NAMES", keys, `; did you mean "names"?`},
		{"xy", keys, "; the choices are name, names, do"},
		{"", keys, "; the choices are name, names, do"},
		{"unrelated", slices.Repeat(keys, 7), ""},
		{"name", nil, ""},
	} {
		if got := Hint(tc.word, tc.choices); got != tc.want {
			t.Errorf("Hint(%q, %q) = %q, want %q", tc.word, tc.choices, got, tc.want)
		}
	}
}

func TestMisspelt(t *testing.T) {
	choices := []string{"Pod", "Service", "Lease", "Deployment", "readyReplicas"}
	for word, want := range map[string]string{
		"Podd": "Pod", "Pdo": "Pod", "sevrice": "Service", "Deploymnet": "Deployment", "ready_replica": "readyReplicas",
		"Pool": "", "Server": "", "Release": "", "replicas": "", "": "",
	} {
		if got, ok := Misspelt(word, choices); got != want || ok != (want != "") {
			t.Errorf("Misspelt(%q) = %q, %t, want %q", word, got, ok, want)
		}
	}
}
