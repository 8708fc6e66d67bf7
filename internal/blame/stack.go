package blame

import (
	"path"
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
	for _, f := range framesIn(logs, at) {
		line, _ := strconv.Atoi(f[2]) // no file has a line 0
		if place, isOwn := r.place(f[1], line, line); isOwn {
			return &coverage.Blame{Places: []coverage.Place{place}, Evidence: "This is the innermost frame of the stack that is in your own code."}
		}
	}
	return nil
}

// PlacePanics adds to each panic of a history where it happened, which tells it from another with the same words.
func PlacePanics(h *history.History, logs []history.LogLine) {
	for i, e := range h.Entries {
		if e.Process == nil || e.Process.State != history.Panicked {
			continue
		}
		if frames := framesIn(logs, e.At); len(frames) > 0 {
			file, line := frames[0][1], frames[0][2]
			placed := *e.Process
			placed.Detail += ", at " + path.Join(path.Base(path.Dir(file)), path.Base(file)) + ":" + line
			h.Entries[i].Process = &placed
		}
	}
}

// framesIn returns the matches of frame in a crash's stack, from the one that caused it.
func framesIn(logs []history.LogLine, at time.Duration) [][]string {
	frames := frame.FindAllStringSubmatch(stackIn(logs, at), -1)
	// Generated code, such as DeepCopy, fails only for what its caller gave it.
	frames = slices.DeleteFunc(frames, func(f []string) bool { return strings.HasPrefix(path.Base(f[1]), "zz_generated") })
	// The frames above the runtime's are those of whatever recovered.
	for i, f := range slices.Backward(frames) {
		if strings.HasSuffix(f[1], "runtime/panic.go") || strings.HasSuffix(f[1], "runtime/signal_unix.go") {
			return frames[i+1:]
		}
	}
	return frames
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
