package story

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/lists"
)

const (
	// width is the most characters of an event that a short story shows.
	width = 190
	// longSkip is the least skipped time that gets a line.
	longSkip = 5 * time.Second
	// keptSteps is how many of the user's last steps a story needs to make sense.
	keptSteps = 5
)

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
	return fmt.Sprintf("%6s %-11s %s", moment(l.At), l.Actor, l.Text)
}

// moment writes a time of the run.
func moment(at time.Duration) string {
	if at >= 100*time.Second {
		return history.Span(at)
	}
	return fmt.Sprintf("%.2fs", at.Seconds())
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
	events := lists.Drop(s.Events, func(e Event) bool { return e.Weight == Routine && !s.disturbs(e) || e.At > until })
	all := s.fold(merge(events, s.matchingLogs(logs, from, until, false)))
	// Which skips show depends on which events do, so make room until both fit.
	for room := limit; room == limit || len(lines) > limit && room > 0; room-- {
		folds, dropped := fit(slices.Clone(all), room)
		lines = s.lines(folds, dropped, until)
	}
	return lines
}

func (s *Story) lines(folds []*fold, dropped int, until time.Duration) (lines []Line) {
	var told time.Duration
	for _, f := range folds {
		lines, told = append(append(lines, s.skipped(told, f.At)...), f.line(width)), f.At
		if f.unseen != "" {
			lines = append(lines, Line{Text: history.Shorten(f.unseen, width)})
		}
	}
	if lines = append(lines, s.skipped(told, until)...); dropped > 0 {
		lines = append(lines, Line{Text: fmt.Sprintf("(%d lesser events are left out; -v shows them)", dropped)})
	}
	return lines
}

// skipped has a line if much of the time between two events did not really pass.
func (s *Story) skipped(from, to time.Duration) []Line {
	if d := s.history.Skips.Between(from, to); d >= longSkip {
		return []Line{{Text: "(" + history.Span(d) + " skipped)"}}
	}
	return nil
}

// TellAll leaves out nothing, and shows every changed field.
func (s *Story) TellAll(logs []history.LogLine) (lines []Line) {
	var told time.Duration
	for _, e := range merge(s.Events, s.matchingLogs(logs, 0, history.Never, true)) {
		lines, told = append(append(lines, s.skipped(told, e.At)...), fold{Event: e, times: 1}.line(1<<20)), e.At
		for _, u := range e.Unseen {
			lines = append(lines, Line{Text: u.String()})
		}
		for _, c := range e.Changes {
			lines = append(lines, Line{Text: fmt.Sprintf("%s: %s -> %s%s", c.Path, history.Show(c.From), history.Show(c.To), history.Parting(c.From, c.To))})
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
		late := lists.Keep(e.Unseen, func(u Unseen) bool { return u.Late })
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
			times += " until " + history.Span(f.last)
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
// the last few stay, whatever they are, and so do faults, the last steps and what broke, for as long as they can.
func fit(folds []*fold, limit int) (_ []*fold, dropped int) {
	height := func(f *fold) int { return 1 + min(1, len(f.unseen)) }
	rank := map[*fold]int{}
	steps := lists.Keep(folds, func(f *fold) bool { return f.Step != nil && f.Weight == Cause })
	steps = steps[max(0, len(steps)-keptSteps):]
	total := 0
	for i, f := range folds {
		total += height(f)
		switch rank[f] = int(f.Weight); {
		case len(f.Breaks) > 0:
			rank[f] += 30
		case i == 0 || i >= len(folds)-3:
			rank[f] += 20
		case f.Fault != nil && f.Fault.Cause != "", slices.Contains(steps, f):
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

// BrokenAtEnd reports whether something that had to happen had not by the end.
func (s *Story) BrokenAtEnd() bool {
	return slices.ContainsFunc(s.breaks, func(b Break) bool { return b.At == 0 })
}
