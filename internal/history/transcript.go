package history

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	maxLineBytes = 16 << 10
	// A Transcript keeps this much of the start of the output, and of its end.
	headBytes, tailBytes = 2 << 20, 6 << 20
	// lineCost is what a line takes beside its text, so that empty lines are not free.
	lineCost = 64
)

// A LogLine is a line that a controller's process printed.
type LogLine struct {
	At      time.Duration
	Process string
	Text    string
}

// A Transcript times the lines that a process prints, in bounded memory. It is safe for concurrent use.
type Transcript struct {
	Process string
	Now     func() time.Duration

	mu                 sync.Mutex
	partial            []byte
	head, tail         []LogLine
	headSize, tailSize int
	dropped            int
}

// Write never fails.
func (t *Transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for piece := range bytes.Lines(p) {
		t.partial = append(t.partial, piece[:min(len(piece), maxLineBytes-len(t.partial))]...)
		if piece[len(piece)-1] == '\n' {
			t.endLine()
		}
	}
	return len(p), nil
}

func (t *Transcript) endLine() {
	line := LogLine{t.Now(), t.Process, strings.TrimRight(string(t.partial), "\r\n")}
	if len(line.Text) == maxLineBytes {
		line.Text += "..."
	}
	t.partial = t.partial[:0]
	if t.headSize < headBytes {
		t.head, t.headSize = append(t.head, line), t.headSize+line.cost()
		return
	}
	t.tail, t.tailSize = append(t.tail, line), t.tailSize+line.cost()
	for t.tailSize > tailBytes {
		t.tailSize -= t.tail[0].cost()
		t.tail, t.dropped = t.tail[1:], t.dropped+1
	}
}

func (l LogLine) cost() int { return len(l.Text) + lineCost }

// Lines returns what was kept, with a line in place of what was not.
func (t *Transcript) Lines() []LogLine {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.partial) > 0 {
		t.endLine()
	}
	var gap []LogLine
	if t.dropped > 0 {
		gap = []LogLine{{t.tail[0].At, t.Process, fmt.Sprintf("(unsettle left out %d lines here)", t.dropped)}}
	}
	return slices.Concat(t.head, gap, t.tail)
}
