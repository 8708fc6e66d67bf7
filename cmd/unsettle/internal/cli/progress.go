package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/report"
	"github.com/unsettle-k8s/unsettle/internal/report/escape"
)

// logEvery keeps a CI log alive without filling it.
const logEvery = 15 * time.Second

// progress shows an exploration: on one live line in a terminal, and as plain lines elsewhere.
type progress struct {
	out  io.Writer
	name string
	// width is that of the terminal, if there is one.
	width int

	stage   string
	printed time.Time
}

func newProgress(out io.Writer, name string) *progress {
	return &progress{out: out, name: strings.ReplaceAll(escape.Terminal(name), "\n", " "), width: terminalWidth(out)}
}

// terminalWidth is -1 for anything but a terminal that knows escape sequences.
func terminalWidth(out io.Writer) int {
	if file, ok := out.(*os.File); ok && os.Getenv("TERM") != "dumb" {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil {
			return width
		}
	}
	return -1
}

func (p *progress) show(stage string, now coverage.Counts, suspects int) {
	line := p.name + ": " + stage
	if now.Found > 0 {
		line += fmt.Sprintf(", %d of %d faults tried", now.Tried, now.Tried+now.Left)
		if now.Pairs > 0 {
			line += ", " + report.Count(now.Pairs, "pair")
		}
		line += ", " + report.Count(suspects, "suspect")
	}
	p.write(stage, line)
}

func (p *progress) write(stage, line string) {
	switch {
	case p.width > 10:
		fmt.Fprint(p.out, "\r\x1b[K", history.Shorten(line, p.width-1))
	case stage != p.stage || time.Since(p.printed) >= logEvery:
		p.stage, p.printed = stage, time.Now()
		fmt.Fprintln(p.out, line)
	}
}

func (p *progress) clear() {
	if p.width > 10 {
		fmt.Fprint(p.out, "\r\x1b[K")
	}
}
