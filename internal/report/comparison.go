package report

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/report/escape"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/state"
)

// shownItems is how many of each part a summary lists. The page has them all.
const shownItems = 8

// A part of a comparison has a sentence, or items.
type part struct {
	Title, Sentence string
	Items           []string
}

// comparison tells a reviewer what a change does, part by part.
func (h *Hunt) comparison() (parts []part) {
	add := func(title, otherwise string, items []string) {
		if len(items) > 0 {
			parts = append(parts, part{Title: title, Items: items})
		} else if otherwise != "" {
			parts = append(parts, part{Title: title, Sentence: otherwise})
		}
	}
	notes := func(fits func(Finding) bool) []string { return lists.Map(lists.Keep(h.Notes, fits), Finding.brief) }
	c := h.Comparison

	add("New", "", lists.Map(h.newFindings(), Finding.brief))
	add("The upgrade", h.upgradeSentence(), notes(Finding.isOfUpgrade))
	nothing := "Nothing differs in " + stories(c.Stories) + "."
	if c.Stories == 0 {
		nothing = "No story could be compared."
	}
	changes := changeSentences(c.Changes)
	if c.Unconfirmed > 0 {
		changes = append(changes, Count(c.Unconfirmed, "field")+" differed once, and there was no time to try that again")
	}
	if len(changes) == 0 {
		add("In clusters", nothing, nil)
	}
	add("In clusters, from "+stories(c.Stories), "", changes)
	add("Fixed", "", notes(func(f Finding) bool { return f.Origin == coverage.Fixed }))
	add("Already there", "", notes(func(f Finding) bool { return f.Origin == coverage.Old }))
	add("Odd, but perhaps meant", "", notes(func(f Finding) bool { return !f.Origin.InBase() && !f.isOfUpgrade() }))
	add("Changed lines", linesSentence(c.Lines), nil)
	return parts
}

func stories(n int) string {
	if n == 1 {
		return "1 story"
	}
	return fmt.Sprint(n, " stories")
}

func (f Finding) isOfUpgrade() bool {
	return f.Perhaps == oracle.PodsOnlyRoll || f.Perhaps == oracle.OnlyAtRollback
}

// brief tells of a finding in a line.
func (f Finding) brief() string {
	text := history.Shorten(cmp.Or(f.Actual, f.Title), 200)
	if _, did, _ := strings.Cut(f.Faults, ": "); did != "" && f.Perhaps != oracle.PodsOnlyRoll || strings.HasPrefix(did, "with ") {
		text += ", " + history.Shorten(did, 160)
	}
	if f.Perhaps != "" && !f.Origin.InBase() && !f.isOfUpgrade() {
		text += "; but " + history.Shorten(f.Perhaps, 160)
	}
	if f.Perhaps == "" {
		text = fmt.Sprintf("%s (%s): %s. Replay: unsettle run %s", f.Title, f.Harm, text, scenario.Display(f.File))
	}
	return strings.TrimPrefix(text, ": ")
}

func (h *Hunt) upgradeSentence() string {
	upgrades := lists.Keep(h.Stories, func(s coverage.Story) bool { return s.Family == coverage.Upgrades && s.Outcome.Decided() })
	harmless := lists.Count(upgrades, func(s coverage.Story) bool { return s.Outcome == coverage.Passed })
	switch {
	case len(upgrades) == 0:
		return "None was tried."
	case harmless == 0:
		return fmt.Sprintf("It was tried in %s, and none passed.", stories(len(upgrades)))
	case harmless < len(upgrades):
		return fmt.Sprintf("It does no harm and replaces no pod in %d of %s.", harmless, stories(len(upgrades)))
	}
	return fmt.Sprintf("It does no harm and replaces no pod in %s.", stories(harmless))
}

var labelField = regexp.MustCompile(`^(spec\.template\.)?metadata\.(label|annotation)s\.(.+)$`)

// changeSentences have one for each change, or for the same change to every object of several kinds.
func changeSentences(changes []coverage.Change) (sentences []string) {
	merged := lists.Joined(nil, changes, func(c coverage.Change) string {
		if c.Every {
			return fmt.Sprintf("%q", []string{c.Field, c.From, c.To})
		}
		return fmt.Sprint(c)
	}, func(a, b coverage.Change) coverage.Change {
		a.Object = kindOf(a.Object) + ", " + kindOf(b.Object)
		return a
	})
	for _, c := range merged {
		subject := history.Shorten(c.Object, 80)
		if c.Every {
			subject = "every " + kindOf(c.Object)
		}
		if last := strings.LastIndex(subject, ", "); last >= 0 && c.Every {
			subject = subject[:last] + " and " + subject[last+2:]
		}
		sentences = append(sentences, strings.TrimPrefix(c.When+", ", ", ")+subject+" "+predicate(c))
	}
	return sentences
}

// kindOf leaves a list of kinds as it is.
func kindOf(label string) string {
	kind, _, _ := strings.Cut(label, "/")
	return kind
}

func predicate(c coverage.Change) string {
	field := c.Field
	if m := labelField.FindStringSubmatch(field); m != nil {
		field = fmt.Sprintf("the %s%s %s", strings.Replace(m[1], "spec.template.", "pod ", 1), m[2], m[3])
	}
	switch {
	case c.Refused != "":
		return "is now refused: " + history.Shorten(c.Refused, 200)
	case c.Field == "" && c.From == "":
		return "is new"
	case c.Field == "":
		return "is no longer there"
	case c.From == "":
		return "gains " + strings.TrimSuffix(field+": "+c.To, ": "+state.Exists)
	case c.To == "":
		return "loses " + strings.TrimSuffix(field+": "+c.From, ": "+state.Exists)
	}
	return fmt.Sprintf("changes %s from %s to %s", field, c.From, c.To)
}

// linesSentence names the changed lines that no story reached, as in "a.go:10-12, 40".
func linesSentence(lines []coverage.Line) string {
	if lines == nil {
		return ""
	} else if len(lines) == 0 {
		return "No statement in a function has changed."
	}
	var spans []string
	for i := 0; i < len(lines); i++ {
		first := lines[i]
		if first.Reached {
			continue
		}
		for i+1 < len(lines) && !lines[i+1].Reached && lines[i+1].File == first.File && lines[i+1].Number <= lines[i].Number+2 {
			i++
		}
		spans = append(spans, strings.TrimSuffix(fmt.Sprintf("%s:%d-%d", first.File, first.Number, lines[i].Number), fmt.Sprint("-", first.Number)))
	}
	text := fmt.Sprintf("%d of %d were reached.", lists.Count(lines, func(l coverage.Line) bool { return l.Reached }), len(lines))
	if len(spans) > shownItems {
		spans = append(spans[:shownItems], fmt.Sprint("and ", len(spans)-shownItems, " more places"))
	}
	if len(spans) > 0 {
		text += " No story reached " + strings.Join(spans, ", ") + "."
	}
	return text
}

// shortened has the first few items of a part.
func shortened(p part) []string {
	if more := len(p.Items) - shownItems; more > 0 {
		return append(slices.Clip(p.Items[:shownItems]), fmt.Sprintf("and %d more in the report", more))
	}
	return p.Items
}

// comparisonText is for the console.
func (h *Hunt) comparisonText() string {
	text := "COMPARED with " + h.Comparison.Base
	for _, p := range h.comparison() {
		text += strings.TrimSuffix("\n  "+p.Title+": "+p.Sentence, " ")
		for _, item := range shortened(p) {
			text += "\n    - " + item
		}
	}
	return text + "\n"
}

// comparisonMarkdown is the whole summary of a hunt that has a base.
func (r Report) comparisonMarkdown() string {
	h, verdict := r.Hunt, "nothing new breaks"
	var doubts []string
	for _, result := range r.worstFirst() {
		if result.FailsBuild() && result.Verdict != oracle.Violated {
			doubts = lists.Add(doubts, result.Reasons...)
		}
	}
	doubts = slices.Concat(doubts, r.Gaps())
	if n := len(h.newFindings()); n > 0 {
		verdict = Count(n, "new finding")
	} else if len(doubts) > 0 {
		verdict = "no verdict"
	}
	text := fmt.Sprintf("%s\n## unsettle: %s, against %s, after %s\n", markdownHeader, verdict, escape.Code(h.Comparison.Base), escape.Markdown(h.covered()))
	for _, p := range slices.Insert(h.comparison(), 0, part{Title: "In the way", Items: doubts}) {
		if p.Sentence == "" && len(p.Items) == 0 {
			continue
		}
		text += strings.TrimSuffix(fmt.Sprintf("\n**%s:** %s", p.Title, escape.Prose(p.Sentence)), " ") + "\n"
		for _, item := range shortened(p) {
			item, replay, replays := strings.Cut(item, " Replay: ")
			if text += "- " + escape.Prose(history.Shorten(item, 600)); replays {
				text += " Replay: " + escape.Code(replay)
			}
			text += "\n"
		}
	}
	return text
}

// mergedComparison joins those of two shards. Either may be nil.
func mergedComparison(a, b *coverage.Comparison) *coverage.Comparison {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	both := &coverage.Comparison{Base: a.Base, Stories: a.Stories + b.Stories, Unconfirmed: max(a.Unconfirmed, b.Unconfirmed)}
	both.Changes = lists.Joined(a.Changes, b.Changes, func(c coverage.Change) string { return c.Object + " " + c.Field + c.Refused }, func(x, y coverage.Change) coverage.Change {
		x.Stories, x.Every = x.Stories+y.Stories, x.Every && y.Every
		return x
	})
	both.Lines = lists.Joined(a.Lines, b.Lines, func(l coverage.Line) string { return fmt.Sprint(l.File, ":", l.Number) }, func(x, y coverage.Line) coverage.Line {
		x.Reached = x.Reached || y.Reached
		return x
	})
	return both
}
