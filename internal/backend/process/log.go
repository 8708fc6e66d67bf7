package process

import (
	"bytes"
	"io"
	"strings"
	"sync"
)

const (
	tailLines    = 12
	maxLineBytes = 16 << 10
	maxLogBytes  = 64 << 20
	cutNotice    = "\nunsettle: the log has reached 64 MiB; the rest is not kept\n"
)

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
	// panicked is set from a Go panic on, whose first lines matter and not its last.
	panicked bool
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
	if !l.panicked && (strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ")) {
		l.panicked, l.tail = true, l.tail[max(0, len(l.tail)-tailLines/4):]
	}
	if !l.panicked || len(l.tail) < tailLines {
		l.tail = append(l.tail[max(0, len(l.tail)+1-tailLines):], line)
	}
	if l.OnLine != nil {
		l.OnLine(line)
	}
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
