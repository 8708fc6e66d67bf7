package story

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/untyped"
)

// Log is the actor of a line that a controller printed.
const Log history.Actor = "log"

const (
	// logsShown is how many different lines a short story quotes.
	logsShown = 3
	// logsRead bounds the work on a flood.
	logsRead = 5000
	// logLag is how long after an event its log line may come.
	logLag = 50 * time.Millisecond
)

var (
	trouble = regexp.MustCompile(`^[EFW]\d{4} |\b(ERROR|WARN|WARNING|FATAL|[Ee]rror|[Ff]ailed|panic|Traceback|Exception)\b|\berr=|level\W+warn`)
	// routine lines may quote an object that has failed. They tell of trouble only by an error of their own.
	routine   = regexp.MustCompile(`^(I\d{4} |(\S+\s+){0,2}\[?(INFO|DEBUG)\b)|\blevel"?[=:] ?"?(?i:info|debug)\b`)
	ownError  = regexp.MustCompile(`\berr(or)?(=|": ?")`)
	logfmt    = regexp.MustCompile(`(?:^|\s)(msg|err|error)=("(?:[^"\\]|\\.)*"|\S+)`)
	logPrefix = regexp.MustCompile(`^([IWEF]\d{4} [\d:.]+ +\d+ \S+\] |\[?\d{4}[-/]\d\d[-/]\d\d[T ][\d:.,]+(Z|[+-][\d:]+)?\]?\s*|1\.\d+e\+09\s+)`)
	// variable fits what differs between repeats of one line.
	variable = regexp.MustCompile(`[0-9a-f-]{8,}|\d+`)
	// expected lines only repeat a fault or a routine conflict, which the story has already.
	expected = regexp.MustCompile(`unsettle: the fault|the object has been modified`)
	// frame fits the lines of a Go stack, which say nothing one by one.
	frame = regexp.MustCompile(`^\s+(\S+\.go:\d+( \+0x\w+)?|\S+\([^()]*\))$|^panic\(`)
)

// matchingLogs picks the last few lines that tell of trouble or, failing those, of an object that a violation names.
func (s *Story) matchingLogs(logs []history.LogLine, from, until time.Duration, all bool) (events []Event) {
	logs = lists.Drop(logs, func(l history.LogLine) bool { return l.At < from || l.At-logLag > until })
	event := func(l history.LogLine, weight Weight) Event {
		e := Event{At: l.At, Actor: Log, Text: Gist(l.Text), Weight: weight}
		if len(s.processes) > 1 {
			e.Process = l.Process
		}
		e.key = variable.ReplaceAllString(e.Text, "")
		return e
	}
	if all {
		for _, l := range logs {
			events = append(events, event(l, Routine))
		}
		return events
	}

	var names []string
	for _, e := range s.Events {
		if _, name, _ := strings.Cut(e.Object, "/"); name != "" && s.concerns(e.Object) {
			names = lists.Add(names, name)
		}
	}
	var mentions []Event
	for _, l := range logs[max(0, len(logs)-logsRead):] {
		switch {
		case expected.MatchString(l.Text), frame.MatchString(l.Text):
		case trouble.MatchString(l.Text) && (!routine.MatchString(l.Text) || ownError.MatchString(l.Text)):
			events = append(events, event(l, Cause))
		case slices.ContainsFunc(names, func(name string) bool { return strings.Contains(l.Text, name) }):
			mentions = append(mentions, event(l, Progress))
		}
	}
	if len(events) == 0 {
		events = mentions
	}
	var keys []string
	for _, e := range slices.Backward(events) {
		if len(keys) < logsShown {
			keys = lists.Add(keys, e.key)
		}
	}
	return slices.DeleteFunc(events, func(e Event) bool { return !slices.Contains(keys, e.key) })
}

// Gist drops a line's timestamp and, from a structured line about an error, all but the message and the error.
func Gist(line string) string {
	line = logPrefix.ReplaceAllString(line, "")
	fields := map[string]any{}
	var before string
	if i := strings.Index(line, `{"`); i >= 0 && json.Unmarshal([]byte(line[i:]), &fields) == nil {
		before = line[:i]
	} else {
		for _, match := range logfmt.FindAllStringSubmatch(line, -1) {
			text, err := strconv.Unquote(match[2])
			if fields[match[1]] = text; err != nil {
				fields[match[1]] = match[2]
			}
		}
		if quoted, err := strconv.QuotedPrefix(line); err == nil { // klog
			before, _ = strconv.Unquote(quoted)
		}
	}
	text := func(key string) string { return untyped.Text(fields, key) }
	message, problem := cmp.Or(text("msg"), text("message"), strings.TrimSpace(before)), cmp.Or(text("err"), text("error"))
	if message != "" && problem != "" {
		return message + ": " + problem
	}
	if _, rest, ok := strings.Cut(line, " "); ok && strings.HasPrefix(line, "time=") {
		return rest
	}
	return line
}
