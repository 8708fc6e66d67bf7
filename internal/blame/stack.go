package blame

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
)

const (
	// A crash is recorded within stackWithin of its first line, and its stack has at most stackLines.
	stackWithin = 5 * time.Second
	stackLines  = 200
)

var (
	stackStart = regexp.MustCompile(`^(panic|fatal error): |Observed a panic|panic serving|^WARNING: DATA RACE`)
	// frame fits a frame's second line, as Go prints it or as a structured log quotes it.
	frame = regexp.MustCompile(`(?:\n\s+|\\n\\t)([^\s\\]+\.go):(\d+)`)
)

// ByStack takes the innermost frame of the user's own in the stack of a panic or a data race that came at some time. It may return nil.
func (r Repository) ByStack(logs []history.LogLine, at time.Duration) *coverage.Blame {
	frames := frame.FindAllStringSubmatch(stackIn(logs, at), -1)
	// The frames above the runtime's are those of whatever recovered.
	frames = frames[1+slices.IndexFunc(frames, func(f []string) bool { return strings.HasSuffix(f[1], "runtime/panic.go") }):]
	for _, f := range frames {
		line, _ := strconv.Atoi(f[2]) // no file has a line 0
		if place, isOwn := r.place(f[1], line, line); isOwn {
			return &coverage.Blame{Places: []coverage.Place{place}, Evidence: "This is the innermost frame of the stack that is in your own code."}
		}
	}
	return nil
}

// stackIn returns the lines of one process from the start of a crash's report, and no other goroutine's frames.
func stackIn(logs []history.LogLine, at time.Duration) string {
	first := slices.IndexFunc(logs, func(l history.LogLine) bool { return (at-l.At).Abs() < stackWithin && stackStart.MatchString(l.Text) })
	if first < 0 {
		return ""
	}
	var lines []string
	goroutines := 0
	for _, l := range logs[first:min(len(logs), first+stackLines)] {
		if l.Process != logs[first].Process {
			continue
		}
		if strings.HasPrefix(strings.ToLower(l.Text), "goroutine ") {
			goroutines++
		}
		if goroutines > 1 {
			break
		}
		lines = append(lines, l.Text)
	}
	return strings.Join(lines, "\n")
}
