package cover

import (
	"slices"
	"strings"
	"testing"
)

func TestEditOf(t *testing.T) {
	const before = "package a\n\nfunc f(s spec) {\n\tif s.Metrics {\n\t\tport(8080)\n\t\tlog()\n\t}\n}\n"
	for name, test := range map[string]struct {
		old, new string
		want     []int
	}{
		"a comment":    {"func f", "// f does it.\n/* Really. */\nfunc f", nil},
		"the layout":   {"\t\tport(8080)\n", "\r\n  port( 8080 ) // why\r\n", nil},
		"a value":      {"8080", "8443", []int{5}},
		"a new line":   {"\t\tlog()\n", "\t\tlog()\n\n\t\tmore()\n", []int{8}},
		"a line fewer": {"\t\tlog()\n", "", []int{5}},
	} {
		e := EditOf([]byte(before), []byte(strings.Replace(before, test.old, test.new, 1)))
		if !slices.Equal(e.Lines, test.want) || slices.Contains(e.Words, "metrics") != (test.want != nil) {
			t.Errorf("%s: got %+v, want the lines %v", name, e, test.want)
		}
	}
}
