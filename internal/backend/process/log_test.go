package process

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestLogSplitsLines(t *testing.T) {
	var lines []string
	log := &Log{OnLine: func(line string) { lines = append(lines, line) }}
	for _, piece := range []string{"on", "e\r\ntwo\n\nthr", "", "ee"} {
		fmt.Fprint(log, piece)
	}
	if got := log.Tail(); got != "Its last log lines:\n  one\n  two\n  \n  three" {
		t.Errorf("the tail is %q", got)
	}
	if want := []string{"one", "two", "", "three"}; !slices.Equal(lines, want) {
		t.Errorf("got %q, want %q", lines, want)
	}
}

type counter int

func (c *counter) Write(p []byte) (int, error) {
	*c += counter(len(p))
	return len(p), nil
}

func TestLogIsBounded(t *testing.T) {
	var file counter
	longest := 0
	log := &Log{File: &file, OnLine: func(line string) { longest = max(longest, len(line)) }}
	endless := bytes.Repeat([]byte("x"), 1_000_000)
	for range 70 {
		if n, err := log.Write(endless); n != len(endless) || err != nil {
			t.Fatalf("wrote %d: %v", n, err)
		}
	}
	for i := range 100 {
		fmt.Fprintln(log, i)
	}
	if int(file) != maxLogBytes+len(cutNotice) || longest != maxLineBytes {
		t.Errorf("the file has %d bytes and the longest line %d", file, longest)
	}
	if tail := log.Tail(); strings.Count(tail, "\n") != tailLines || !strings.HasSuffix(tail, "98\n  99") {
		t.Errorf("the tail is %q", tail)
	}
}

func TestTailKeepsTheStartOfAPanic(t *testing.T) {
	var log Log
	fmt.Fprint(&log, strings.Repeat("before\n", 20), "panic: disk full\n", strings.Repeat("frame\n", 50))
	if tail := log.Tail(); !strings.Contains(tail, "before\n  panic: disk full\n  frame") {
		t.Errorf("got %s", tail)
	}
}
