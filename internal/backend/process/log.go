package process

import (
	"bytes"
	"io"
	"regexp"
	"strings"
	"sync"
)

const (
	tailLines    = 12
	maxLineBytes = 16 << 10
	maxLogBytes  = 64 << 20
	cutNotice    = "\nunsettle: the log has reached 64 MiB; the rest is not kept\n"
)

// logRecord fits the start of a line from a logger, and of none in a stack trace.
var logRecord = regexp.MustCompile(`^(\d|\{|[IWEF]\d{4} |(time|ts|level)=)`)

// A Log splits a program's output into lines and remembers the last few, in
// bounded memory and disk however much the program writes.
type Log struct {
	// File, if set, receives the first 64 MiB.
	File io.Writer
	// OnLine, if set, sees every line.
	OnLine func(string)

	mu      sync.Mutex
	written int
	partial []byte
	tail    []string
	// crash is the first line of the Go panic that the output ends in. Its first lines matter, and not its last.
	crash string
}

// Write never fails: a full disk must not break the program's pipe.
func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.File != nil && l.written < maxLogBytes {
		kept := p[:min(len(p), maxLogBytes-l.written)]
		_, _ = l.File.Write(kept)
		if l.written += len(kept); l.written == maxLogBytes {
			_, _ = io.WriteString(l.File, cutNotice)
		}
	}
	for piece := range bytes.Lines(p) {
		l.partial = append(l.partial, piece[:min(len(piece), maxLineBytes-len(l.partial))]...)
		if piece[len(piece)-1] == '\n' {
			l.endLine()
		}
	}
	return len(p), nil
}

func (l *Log) endLine() {
	line := strings.TrimRight(string(l.partial), "\r\n")
	l.partial = l.partial[:0]
	switch {
	case l.crash != "" && logRecord.MatchString(line): // the program went on, so it only quoted another's
		l.crash = ""
	case l.crash == "" && (strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ")):
		l.crash, l.tail = line, l.tail[max(0, len(l.tail)-tailLines/4):]
	}
	if l.crash == "" || len(l.tail) < tailLines {
		l.tail = append(l.tail[max(0, len(l.tail)+1-tailLines):], line)
	}
	if l.OnLine != nil {
		l.OnLine(line)
	}
}

// Crash returns the first line of the Go panic that the output ends in, or "". Only
// the end of the program tells its own from one that it has copied from elsewhere.
func (l *Log) Crash() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.crash
}

// Tail returns the last lines, to be appended to an error message.
func (l *Log) Tail() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.partial) > 0 {
		l.endLine()
	}
	if len(l.tail) == 0 {
		return "It wrote no log."
	}
	return "Its last log lines:\n  " + strings.Join(l.tail, "\n  ")
}
