package report

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOnlyAnUneditedFindingIsReplaced(t *testing.T) {
	for name, edit := range map[string]func(string) string{
		"a line is added":   func(text string) string { return text + "# mine\n" },
		"a word is changed": func(text string) string { return strings.Replace(text, "second", "secant", 1) },
		"the seal is gone":  func(text string) string { return text[:strings.Index(text, "\n")+1] },
		"it is emptied":     func(string) string { return "" },
	} {
		for _, extension := range []string{".yaml", ".md"} {
			s, output := source(t), newOutput(t)
			find := func(text string) string {
				f := Finding{File: output.FoundFile(s, "s", false)}
				must(t, output.SaveFinding(f, text, text))
				return f.File
			}
			find("first")
			found := find("second")
			mine := strings.TrimSuffix(found, ".yaml") + extension
			edited := edit(contents(t, output.dir)[filepath.Base(mine)])
			must(t, os.WriteFile(mine, []byte(edited), 0o600))
			if output.SaveFinding(Finding{File: found}, "late", "late") == nil {
				t.Errorf("%s in %s: an edit during the search goes unnoticed", name, extension)
			}
			find("third")
			find("fourth")
			if files := contents(t, output.dir); files[filepath.Base(mine)] != edited || len(files) != 4 {
				t.Errorf("%s in %s: got %q", name, extension, files)
			}
		}
	}
}
