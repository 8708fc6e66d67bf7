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
const shownDifferences = 20

const homePage = "[unsettle](https://github.com/unsettle-k8s/unsettle)"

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
	say("%s\n# %s\n\n## What happened\n", markdownHeader, prose(cmp.Or(f.Title, f.Name)))
	for i, step := range f.Did {
		say("%d. %s", i+1, escape.Code(public(step)))
	}
	say("\n**Expected:** %s\n\n**Actual:** %s\n", prose(f.Expected), prose(f.Actual))
	if len(f.Differences) > 0 {
		say("%s", escape.FencedAs("diff", public(diffOf(f.Differences))))
	}
	if f.Perhaps != "" {
		say("This may be meant: %s.\n", prose(f.Perhaps))
	}

	told := *run
	told.Replay, told.Dir = "", "" // both are of this machine
	say("## The story\n\n%s", escape.Fenced(public(told.narrate(Style{}))))
	say("## To reproduce\n\nSave this as %s in the project's folder. Its %s says how the controller is started.\n", escape.Code(name), escape.Code("config"))
	say("%s\n%s", escape.FencedAs("yaml", public(recipe.Scenario)), escape.FencedAs("sh", public(recipe.Replay)))
	say("This is the check %s of %s, a test harness for controllers; %s.\n\n## Versions\n", escape.Code(f.Check), homePage, coverage.Finding(f).Confidence())
	for _, version := range run.Versions {
		say("- %s", escape.Code(public(version)))
	}
	return text.String()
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
