package history

import (
	"strings"
	"testing"
)

func TestPartingSaysWhereValuesThatReadTheSameDiffer(t *testing.T) {
	long := strings.Repeat("x", 200)
	for _, c := range []struct {
		name string
		a, b any
		want string
	}{
		{"short texts", "a", "b", ""},
		{"equal texts", long, long, ""},
		{"texts that part early", "a" + long, "b" + long, ""},
		{"one line", long + "a", long + "b", " (they differ from line 1, column 201)"},
		{"several lines", long + "\nsizé: é", long + "\nsizé: è", " (they differ from line 2, column 7)"},
		{"one goes on", long + "\n", long, " (they differ from line 1, column 201)"},
		{"the other goes on", long, long + "\n", " (they differ from line 1, column 201)"},
		{"objects", map[string]any{"a": long, "b": true}, map[string]any{"a": long, "b": false}, " (they differ in b)"},
	} {
		if got := Parting(c.a, c.b); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestAbridgeEndsAfterAWholeWord(t *testing.T) {
	for text, want := range map[string]string{
		"it fits":                            "it fits",
		"a label must consist of letters":    "a label must consist...",
		"a label must be short (as a or b)":  "a label must be short...",
		"a xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx": "a xxxxxxxxxxxxxxxxxxxxx...",
	} {
		if got := Abridge(text, 26); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
