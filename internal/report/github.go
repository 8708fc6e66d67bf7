package report

import (
	"cmp"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/report/escape"
)

// GitHub drops a step's summary of over 1 MiB, so each half of ours stops short of this.
const markdownLimit = 400 << 10

// Markdown is a summary for a CI job's page.
func (r Report) Markdown() string {
	if r.Hunt != nil && r.Hunt.Comparison != nil {
		return r.comparisonMarkdown()
	}
	var text, stories strings.Builder
	headline := r.Tally()
	if r.Hunt != nil {
		headline = r.Hunt.Headline()
	}
	fmt.Fprintf(&text, "%s\n## unsettle: %s\n\n", markdownHeader, escape.Markdown(headline))
	for _, gap := range r.Gaps() {
		fmt.Fprintf(&text, "**%s.**\n\n", escape.Markdown(gap))
	}
	for _, result := range r.Fixed() {
		fmt.Fprintf(&text, "**FIXED** %s.\n\n", escape.Markdown(result.Name()+" "+result.fixedNotice()))
	}

	text.WriteString("| Verdict | Scenario | Runs | Why |\n| --- | --- | --- | --- |\n")
	results, runs := r.distinct()
	for i, result := range results {
		if text.Len() > markdownLimit {
			fmt.Fprintf(&text, "| | and %d more | | See report.html |\n", len(results)-i)
			break
		}
		why := escape.Markdown(history.Shorten(result.Headline(), 200))
		if result.Known() {
			why = markdownLink(result.KnownFailure.Link)
		}
		fmt.Fprintf(&text, "| %s | %s | %d | %s |\n", result.Label(), escape.Markdown(result.Name()), runs[result.Likeness()], why)
		if result.FailsBuild() && stories.Len() < markdownLimit {
			fmt.Fprintf(&stories, "\n### %s %s\n\n%s", result.Label(), escape.Markdown(result.Name()), escape.Fenced(result.Story))
		}
	}
	for _, e := range r.Explorations {
		summary := e.String()
		for _, f := range e.Findings {
			summary += f.String()
		}
		if stories.Len() < markdownLimit {
			fmt.Fprintf(&stories, "\n### Explored %s\n\n%s", escape.Markdown(e.Scenario), escape.Fenced(summary))
		}
	}
	if r.Hunt != nil {
		fmt.Fprintf(&stories, "\n### The hunt\n\n%s", escape.Fenced(r.Hunt.String()))
	}
	return text.String() + stories.String()
}

// distinct has one of each set of like results, worst first, and the size of each set.
func (r Report) distinct() (results []Result, runs map[string]int) {
	runs = map[string]int{}
	for _, result := range r.worstFirst() {
		if runs[result.Likeness()]++; runs[result.Likeness()] == 1 {
			results = append(results, result)
		}
	}
	return results, runs
}

// webLink returns text if that is an address on the web, and otherwise "".
func webLink(text string) string {
	if u, err := url.Parse(text); err == nil && (u.Scheme == "https" || u.Scheme == "http") && !strings.ContainsAny(text, "<>|\\ ") && text == escape.Printable(text) {
		return text
	}
	return ""
}

func markdownLink(text string) string {
	if webLink(text) != "" {
		return "<" + text + ">"
	}
	return escape.Markdown(text)
}

// Annotations are the workflow commands that mark scenario files in GitHub Actions.
// workspace is the folder to which GitHub wants their paths relative.
func (r Report) Annotations(workspace string) string {
	var text strings.Builder
	annotate := func(level, label string, result Result, message string) {
		file := result.File
		if path, err := filepath.Abs(file); err == nil && workspace != "" {
			if relative, err := filepath.Rel(workspace, path); err == nil {
				file = relative
			}
		}
		fmt.Fprintf(&text, "::%s file=%s,line=%d,title=%s::%s\n", level, escape.CommandProperty(file), max(1, result.Line),
			escape.CommandProperty(label+" "+result.Name()), escape.CommandData(strings.TrimSpace(message)))
	}
	results, _ := r.distinct()
	for _, result := range results {
		if result.FailsBuild() {
			annotate("error", result.Label(), result, cmp.Or(result.Story, result.Headline()))
		} else if result.Verdict == oracle.Skipped {
			annotate("notice", result.Label(), result, result.Headline())
		}
	}
	for _, result := range r.Fixed() {
		annotate("warning", "FIXED", result, "It "+result.fixedNotice())
	}
	return text.String()
}
