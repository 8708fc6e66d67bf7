package story

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

// width is the most characters of an event that a short story shows.
const width = 190

// A Line is one line of a told story. One with no Actor goes on from the line before.
type Line struct {
	At    time.Duration
	Actor history.Actor
	Text  string
	// Breaks is set on the event with which an invariant broke.
	Breaks bool
}

func (l Line) String() string {
	if l.Actor == "" {
		return strings.Repeat(" ", 19) + l.Text
	}
	return fmt.Sprintf("%5.2fs %-11s %s", l.At.Seconds(), l.Actor, l.Text)
}

// A fold is an event with its repeats.
type fold struct {
	Event
	times int
	last  time.Duration
	// unseen is what the controller had not been shown, if that is news.
	unseen string
}

// Tell says in at most limit lines what led to the last violation, with the log lines that match.
func (s *Story) Tell(logs []history.LogLine, limit int) (lines []Line) {
	from, until := s.Span()
	events := slices.DeleteFunc(slices.Clone(s.Events), func(e Event) bool { return e.Weight == Routine && !s.disturbs(e) || e.At > until })
	folds, dropped := fit(s.fold(merge(events, s.matchingLogs(logs, from, until, false))), limit)
	for _, f := range folds {
		lines = append(lines, f.line(width))
		if f.unseen != "" {
			lines = append(lines, Line{Text: history.Shorten(f.unseen, width)})
		}
	}
	if dropped > 0 {
		lines = append(lines, Line{Text: fmt.Sprintf("(%d lesser events are left out; -v shows them)", dropped)})
	}
	return lines
}

// TellAll leaves out nothing, and shows every changed field.
func (s *Story) TellAll(logs []history.LogLine) (lines []Line) {
	for _, e := range merge(s.Events, s.matchingLogs(logs, 0, history.Never, true)) {
		lines = append(lines, fold{Event: e, times: 1}.line(1<<20))
		for _, u := range e.Unseen {
			lines = append(lines, Line{Text: u.String()})
		}
		for _, c := range e.Changes {
			lines = append(lines, Line{Text: fmt.Sprintf("%s: %s -> %s", c.Path, history.Show(c.From), history.Show(c.To))})
		}
	}
	return lines
}

func (u Unseen) String() string {
	return fmt.Sprintf("had not yet been shown: %s (%.2fs)", u.Text, u.At.Seconds())
}

// Span is from the first step to the last violation, or to the end if one lasted that long.
func (s *Story) Span() (from, until time.Duration) {
	if i := slices.IndexFunc(s.Events, func(e Event) bool { return e.Step != nil }); i >= 0 {
		from = s.Events[i].At
	}
	for _, b := range s.breaks {
		until = max(until, cmp.Or(b.At, s.history.End))
	}
	return from, cmp.Or(until, s.history.End)
}

func (s *Story) disturbs(e Event) bool {
	return e.Actor != Log && s.history.Entries[e.entry].Disturbs()
}

func merge(events, logs []Event) []Event {
	return slices.SortedStableFunc(slices.Values(slices.Concat(events, logs)), func(a, b Event) int { return cmp.Compare(a.At, b.At) })
}

func (s *Story) fold(events []Event) (folds []*fold) {
	open, told, explained := map[string]*fold{}, "", map[string]bool{}
	for _, e := range events {
		if s.disturbs(e) {
			clear(open) // what follows is a new chapter
		}
		key := string(e.Actor) + e.Process + cmp.Or(e.key, e.Text)
		f := open[key]
		switch {
		case e.Weight == Routine:
			continue
		case f == nil || len(e.Breaks) > 0:
			f = &fold{Event: e}
			if folds, open[key] = append(folds, f), f; e.Fault != nil && explained[e.Fault.Name] {
				f.Fault = &history.Fault{} // its cause is given once
			} else if e.Fault != nil {
				explained[e.Fault.Name] = true
			}
		default:
			f.Weight = max(f.Weight, e.Weight)
		}
		f.times, f.last = f.times+1, e.At
		late := slices.DeleteFunc(slices.Clone(e.Unseen), func(u Unseen) bool { return !u.Late })
		if len(late) > 0 && f.unseen == "" && (late[0].String() != told || len(e.Breaks) > 0) {
			told = late[0].String()
			f.unseen, f.Weight = told, Cause
			for _, u := range late[1:] {
				f.unseen += fmt.Sprintf("; %s (%.2fs)", u.Text, u.At.Seconds())
			}
		}
	}
	return folds
}

func (f fold) line(width int) Line {
	l := Line{At: f.At, Actor: f.Actor, Text: f.Text, Breaks: len(f.Breaks) > 0}
	if f.Process != "" {
		l.Text = "[" + f.Process + "] " + l.Text
	}
	var times, end string
	if f.times > 1 {
		times = fmt.Sprintf(", %d times", f.times)
		if f.last-f.At >= time.Second {
			times += fmt.Sprintf(" until %.1fs", f.last.Seconds())
		}
	}
	if f.Fault != nil {
		if l.Actor = history.Injected; f.Fault.Cause != "" {
			end = " (in production: " + f.Fault.Cause + ")"
		}
	}
	if l.Breaks && f.Fault != nil && f.Request != nil {
		end += "  <- what the controller sent breaks " + strings.Join(f.Breaks, ", ")
	} else if l.Breaks {
		end += "  <- breaks " + strings.Join(f.Breaks, ", ")
	}
	// A server's message may run over several lines.
	l.Text = history.Shorten(strings.Join(strings.Fields(history.Shorten(l.Text, width-len(times))+times+f.Detail), " "), width) + end
	return l
}

// fit leaves out the lightest lines, earliest first, until the rest fit. The first line and
// the last few stay, whatever they are, and so do faults and what broke, for as long as they can.
func fit(folds []*fold, limit int) (_ []*fold, dropped int) {
	height := func(f *fold) int { return 1 + min(1, len(f.unseen)) }
	rank := map[*fold]int{}
	total := 0
	for i, f := range folds {
		total += height(f)
		switch rank[f] = int(f.Weight); {
		case len(f.Breaks) > 0:
			rank[f] += 30
		case i == 0 || i >= len(folds)-3:
			rank[f] += 20
		case f.Fault != nil && f.Fault.Cause != "":
			rank[f] += 10
		}
	}
	if total <= limit {
		return folds, 0
	}
	for _, f := range slices.SortedStableFunc(slices.Values(folds), func(a, b *fold) int { return rank[a] - rank[b] }) {
		if total+1 > limit {
			total, rank[f], dropped = total-height(f), -1, dropped+1
		}
	}
	return slices.DeleteFunc(folds, func(f *fold) bool { return rank[f] < 0 }), dropped
}

// Owed reports whether something that was owed had not come by the end.
func (s *Story) Owed() bool {
	return slices.ContainsFunc(s.breaks, func(b Break) bool { return b.At == 0 })
}
