package report

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/report/escape"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// shownDifferences is how many fields an issue lists. The most telling come first.
const shownDifferences = 8

const (
	homeAddress = "https://github.com/unsettle-k8s/unsettle"
	homePage    = "[unsettle](" + homeAddress + ")"
)

// A Recipe is how someone else reproduces a finding.
type Recipe struct {
	// Root is the project's folder. Scenario is the finding's file as it would read there, and Replay runs that.
	Root, Scenario, Replay string
}

// Issue is Markdown for the controller's tracker. It has no path of this machine.
func (f Finding) Issue(run *Run, recipe Recipe) string {
	name, machine := filepath.Base(f.File), thisMachine(recipe.Root, filepath.Dir(f.File))
	moved := strings.NewReplacer(f.File, name, scenario.Display(f.File), name)
	public := func(text string) string { return machine.hide(moved.Replace(text)) }
	prose := func(text string) string { return escape.Prose(public(text)) }

	var text strings.Builder
	say := func(format string, args ...any) { fmt.Fprintf(&text, format+"\n", args...) }
	say("# %s\n\n## What was done\n", escape.Title(public(cmp.Or(f.Title, f.Name))))
	for i, step := range f.Did {
		say("%d. %s", i+1, prose(step))
	}
	say("\n## What happened\n\n**Expected:** %s\n\n**Actual:** %s\n", prose(f.Expected), prose(sentence(f.Actual)))
	if len(f.Differences) > 0 {
		say("%s", escape.FencedAs("diff", public(diffOf(f.Differences))))
	}
	if f.Perhaps != "" {
		say("This is only a note, as %s.\n", prose(f.Perhaps))
	}
	if f.Matters != "" {
		say("## Why it matters\n\n%s\n", prose(f.Matters))
	}
	if f.Likely != nil {
		say("## Likely at fault\n")
		for _, place := range f.Likely.Places {
			say("%s\n\n%s", escape.Code(place.String()), escape.FencedAs("go", place.Code))
		}
		say("%s\n", prose(f.Likely.Evidence))
	}

	say("## To reproduce\n\nSave the scenario below as %s in the project's folder, and run it with %s:\n", escape.Code(name), homePage)
	say("%s", escape.FencedAs("sh", public(recipe.Replay)))
	say("It starts an API server and the controller, takes the steps above, and %s. %s\n", f.verdictWords(), sentence(coverage.Finding(f).Confidence()))
	say("%s", escape.FencedAs("yaml", public(recipe.Scenario)))

	told := *run
	told.Replay, told.Dir = "", "" // both are of this machine
	say("## Timeline\n\n%s\n## Versions\n", escape.Fenced(public(told.narrate(Style{}))))
	for _, version := range run.Versions {
		say("- %s", escape.Code(public(version)))
	}
	return text.String()
}

func (f Finding) verdictWords() string {
	if f.Perhaps != "" {
		return "notes this under the check " + escape.Code(f.Check)
	}
	return "fails the check " + escape.Code(f.Check) + " until this is fixed"
}

// sentence adds a full stop, and a capital unless the text begins with a name such as spec.image.
func sentence(text string) string {
	first, _, _ := strings.Cut(text, " ")
	if first != "" && strings.Trim(first, "abcdefghijklmnopqrstuvwxyz") == "" {
		text = strings.ToUpper(text[:1]) + text[1:]
	}
	if strings.HasSuffix(text, ".") {
		return text
	}
	return text + "."
}

func diffOf(differences []coverage.Difference) string {
	text := "--- expected\n+++ actual\n"
	for _, d := range differences[:min(len(differences), shownDifferences)] {
		text += fmt.Sprintf("  %s\n-   %s\n+   %s\n", oneLine(d.Object+" "+d.Field), oneLine(d.Expected), oneLine(d.Actual))
	}
	if more := len(differences) - shownDifferences; more > 0 {
		text += fmt.Sprintf("  and %d more\n", more)
	}
	return text
}

// issueFile is beside a finding's scenario.
func issueFile(found string) string { return strings.TrimSuffix(found, ".yaml") + ".md" }
