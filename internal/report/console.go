package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/advice"
	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/report/escape"
	"github.com/unsettle-k8s/unsettle/internal/report/story"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

const (
	// screenful is the number of lines that a failure fits in.
	screenful = 25
	// Of those, the findings may take headLines when there are events to show too.
	headLines = 11
	// noteLines leaves room for a symptom and its several causes.
	noteLines = 5
	// longLine is the most characters in a line of a finding. A note may end in config to copy.
	longLine, longNote = 400, 700
)

// A Style says how text is to look. The zero value is plain and short.
type Style struct {
	// Verbose shows every event, field and log line.
	Verbose bool
	Color   bool
}

// A color is the parameter of a terminal's escape sequence.
type color string

const (
	plain   color = ""
	dim     color = "2"
	red     color = "1;31"
	green   color = "32"
	yellow  color = "33"
	magenta color = "35"
)

var labelColors = map[string]color{"PASS": green, "FAIL": red, "ERROR": red, "INCONCLUSIVE": yellow, "KNOWN": yellow, "SKIP": yellow}

// paint also makes text safe to print.
func (s Style) paint(c color, text string) string {
	if text = escape.Terminal(text); !s.Color || c == plain {
		return text
	}
	return "\x1b[" + string(c) + "m" + text + "\x1b[0m"
}

// Brief is a result on one line of plain text.
func Brief(r *finished.Run) string { return NewRun(r, "").Brief(Style{}) }

// Brief renders a result on one line.
func (r Result) Brief(style Style) string {
	line := fmt.Sprintf(" %s  %.2fs", r.Name(), r.Seconds)
	switch r.Verdict {
	case oracle.Skipped:
		line = fmt.Sprintf(" %s  %s", r.Name(), r.Headline())
	case oracle.Violated:
		line += "  " + strings.Join(r.Broken(), ", ")
	}
	if r.Known() {
		line += "  (known failure: " + r.KnownFailure.Link + ")"
	}
	return style.paint(labelColors[r.Label()], r.Label()) + style.paint(plain, strings.ReplaceAll(line, "\n", " ")) + "\n"
}

// BriefNotes renders the notes that go under a Brief line.
func (r Result) BriefNotes(style Style) (text string) {
	for _, line := range r.notes(style) {
		text += "  " + style.paint(yellow, line) + "\n"
	}
	return text
}

func (r Result) notes(style Style) (lines []string) {
	for i, note := range r.Notes {
		if style.Verbose || i < noteLines {
			text, config, hasConfig := strings.Cut(note, advice.ConfigFollows)
			if lines = append(lines, "Note: "+history.Abridge(oneLine(text), longNote)); hasConfig {
				lines = append(lines, strings.Split("  fakes:\n"+config, "\n")...)
			}
		}
	}
	if cut := len(r.Notes) - noteLines; cut > 0 && !style.Verbose {
		lines = append(lines, fmt.Sprintf("(%s more; -v shows all)", Count(cut, "note")))
	}
	return lines
}

// Text renders a run with the story of what went wrong.
func (r *Run) Text(style Style) string {
	if r.Verdict == oracle.Skipped || (r.Verdict == oracle.Pass && (!style.Verbose || r.History == nil)) {
		return r.Brief(style)
	}
	if r.History == nil && r.Story != "" { // the history is lost, but the story was told while it was there
		rest, _ := strings.CutPrefix(r.Story, r.Label())
		return style.paint(labelColors[r.Label()], r.Label()) + style.paint(plain, rest)
	}
	return r.narrate(style)
}

// narrate tells the story whatever the verdict.
func (r *Run) narrate(style Style) string {
	var told *story.Story
	if r.History != nil && (r.Verdict != oracle.Error || style.Verbose) {
		told = r.story()
	}
	closing := r.closing(told, style)
	room := screenful - len(closing)
	if told != nil {
		room = headLines
	}
	lines := r.opening(room, style)

	var events []story.Line
	if told != nil && style.Verbose {
		events = told.TellAll(r.Logs)
	} else if told != nil {
		events = told.Tell(r.Logs, screenful-len(lines)-len(closing))
	}
	for _, l := range events {
		c := map[history.Actor]color{history.Injected: magenta, story.Log: dim, "": dim}[l.Actor]
		if l.Breaks {
			c = red
		}
		lines = append(lines, style.paint(c, strings.ReplaceAll(l.String(), "\n", " ")))
	}
	return strings.Join(append(lines, closing...), "\n  ") + "\n"
}

// opening states the verdict and every finding in at most room lines. Each finding's first line comes before any one's second.
func (r *Run) opening(room int, style Style) (lines []string) {
	findings := r.findings()
	var meaning []string
	if len(r.Violations) > 0 && r.Violations[0].Description != "" {
		meaning = []string{"(" + oneLine(r.Violations[0].Description) + ")"}
	}
	cut := 0
	spare := room - len(meaning) - len(findings) - 1
	for i, finding := range findings {
		own := strings.Split(strings.TrimSpace(finding), "\n")
		if !style.Verbose {
			more := min(len(own)-1, max(0, spare))
			cut, spare = cut+len(own)-1-more, spare-more
			// The end of a quoted log says most.
			own = append(own[:1], own[len(own)-more:]...)
			if len(lines)+len(own) >= room {
				cut += len(own)
				continue
			}
		}
		if i > 0 {
			own[0] = "and " + own[0]
		} else {
			own = append(own, meaning...)
		}
		lines = append(lines, own...)
	}
	if cut > 0 {
		lines = append(lines, fmt.Sprintf("(%s more; -v shows all)", Count(cut, "line")))
	}
	if len(lines) == 0 {
		lines = []string{fmt.Sprintf("%.2fs", r.Seconds)}
	}
	lines[0] = " " + oneLine(r.Name()) + "  " + lines[0]
	for i, line := range lines {
		if !style.Verbose {
			line = history.Abridge(line, longLine)
		}
		lines[i] = style.paint(plain, line)
	}
	lines[0] = style.paint(labelColors[r.Label()], r.Label()) + lines[0]
	return lines
}

func (r *Run) closing(told *story.Story, style Style) (lines []string) {
	for _, line := range r.conclusions(told) {
		lines = append(lines, history.Abridge(oneLine(line), longLine))
	}
	lines = append(lines, r.notes(style)...)
	if r.Replay != "" && r.Verdict != oracle.Error {
		lines = append(lines, "Replay: "+strings.ReplaceAll(r.Replay, "\n", `'$'\n''`))
	}
	if r.Dir != "" {
		lines = append(lines, "History and logs: "+oneLine(scenario.Display(r.Dir)))
	}
	for i, line := range lines {
		lines[i] = style.paint(plain, line)
	}
	return lines
}

// conclusions follow the events, a sentence each.
func (r *Run) conclusions(told *story.Story) (lines []string) {
	if told != nil && told.BrokenAtEnd() {
		if silence := told.Silence(); silence != "" {
			lines = append(lines, silence)
		}
		lines = append(lines, stillBroken(r.History))
	}
	if known := r.KnownFailure; r.Known() {
		lines = append(lines, "This is a known failure: "+known.Link)
	} else if known != nil && r.Verdict == oracle.Violated {
		lines = append(lines, fmt.Sprintf("The known failure %s does not cover %s.", known.Link, strings.Join(r.unexpected(), ", ")))
	}
	return lines
}

func stillBroken(h *history.History) string {
	for _, e := range slices.Backward(h.Entries) {
		if e.Disturbs() {
			last := "step"
			if e.Fault != nil {
				last = "fault ended"
			}
			return fmt.Sprintf("Still broken %s after the last %s.", history.Span((h.End - e.At).Round(time.Second)), last)
		}
	}
	return "Still broken at the deadline."
}

// FixedText names the known failures that have started to pass.
func (r Report) FixedText(style Style) (text string) {
	for _, result := range r.Fixed() {
		text += style.paint(green, "FIXED") + style.paint(plain, " "+oneLine(result.Name()+" "+result.fixedNotice())) + "\n"
	}
	return text
}

func oneLine(text string) string { return strings.ReplaceAll(strings.TrimSpace(text), "\n", " ") }
