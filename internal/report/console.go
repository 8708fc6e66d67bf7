// Package report presents results: on the console, and as files.
package report

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/unsettle-k8s/unsettle/internal/check"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// screenful is the number of lines that a failure should fit in.
const screenful = 25

var labels = map[runner.Verdict]string{
	runner.Pass: "PASS", runner.Violation: "FAIL", runner.Inconclusive: "INCONCLUSIVE", runner.Error: "ERROR",
}

// Brief renders a result on one line.
func Brief(r *runner.Result) string {
	line := fmt.Sprintf("%s %s  %.2fs", labels[r.Verdict()], r.Source.ID(), r.Took.Seconds())
	if r.Verdict() == runner.Violation {
		line += "  " + strings.Join(Broken(r), ", ")
	}
	return printable(line) + "\n"
}

// String renders a saved result, which has no story.
func (r Result) String() string {
	findings := r.Reasons
	for _, v := range r.Violations {
		findings = append(findings, v.Invariant+": "+v.Message)
	}
	return printable(fmt.Sprintf("%s %s  %s\n", labels[r.Verdict], r.Scenario, strings.Join(findings, "\n  and ")))
}

// Broken names the invariants that a run broke.
func Broken(r *runner.Result) (names []string) {
	for _, v := range r.Violations {
		names = append(names, v.Invariant)
	}
	return names
}

// Full renders a result with the story of what went wrong. replay is the command that runs it again.
func Full(r *runner.Result, replay string) string {
	findings := r.Doubts
	switch r.Verdict() {
	case runner.Pass:
		return Brief(r)
	case runner.Error:
		findings = []string{r.Err.Error()}
	case runner.Violation:
		findings = nil
		for _, v := range r.Violations {
			findings = append(findings, v.Invariant+": "+v.Message)
		}
	case runner.Inconclusive:
	}
	lines := strings.Split(fmt.Sprintf("%s %s  %s", labels[r.Verdict()], r.Source.ID(), strings.Join(findings, "\nand ")), "\n")

	var closing []string
	for _, note := range slices.Concat(Unmatched(r.History), r.Notes) {
		closing = append(closing, "Note: "+history.Shorten(note, 170))
	}
	closing = closing[:min(len(closing), 3)]
	if r.Err == nil && r.History != nil {
		until := lastBreak(r.Violations)
		if until == 0 && len(r.Violations) > 0 {
			closing = append(closing, stillBroken(r.History))
		}
		closing = append(closing, "Replay: "+replay)
		if r.Dir != "" {
			closing = append(closing, "History and logs: "+scenario.Display(r.Dir))
		}
		lines = append(lines, Story(r.History, until, max(8, screenful-len(lines)-len(closing)))...)
	}
	return printable(strings.Join(append(lines, closing...), "\n  ")) + "\n"
}

// lastBreak is when the last violation happened, or 0 if one lasted to the end.
func lastBreak(violations []check.Violation) (at time.Duration) {
	for _, v := range violations {
		if v.At == 0 {
			return 0
		}
		at = max(at, v.At)
	}
	return at
}

func stillBroken(h *history.History) string {
	for _, e := range slices.Backward(h.Entries) {
		if e.Disturbs() {
			last := "step"
			if e.Fault != nil {
				last = "fault ended"
			}
			return fmt.Sprintf("Still broken %v after the last %s.", (h.End - e.At).Round(time.Second), last)
		}
	}
	return "Still broken at the deadline."
}

// Unmatched lists the calls that no fake had an answer for.
func Unmatched(h *history.History) (notes []string) {
	if h == nil {
		return nil
	}
	for _, e := range h.Entries {
		if r := e.Request; r != nil && r.Fake != "" && r.Op == "" {
			if note := fmt.Sprintf("the fake %s refused %s %s, which it has no route for", r.Fake, r.Method, r.Path); !slices.Contains(notes, note) {
				notes = append(notes, note)
			}
		}
	}
	return notes
}

// printable keeps text from objects and logs from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
