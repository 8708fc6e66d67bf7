package history

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestATranscriptTimesWholeLines(t *testing.T) {
	var now time.Duration
	transcript := &Transcript{Process: "p", Now: func() time.Duration { return now }}
	for _, piece := range []string{"a", "b\r\nc\n", strings.Repeat("x", 2*maxLineBytes) + "\nlast"} {
		now++
		fmt.Fprint(transcript, piece)
	}
	want := []LogLine{{2, "p", "ab"}, {2, "p", "c"}, {3, "p", strings.Repeat("x", maxLineBytes) + "..."}, {3, "p", "last"}}
	if got := transcript.Lines(); !slices.Equal(got, want) {
		t.Errorf("got %.40v", got)
	}
}

func TestATranscriptKeepsBothEndsOfAFlood(t *testing.T) {
	const lines = 300_000
	transcript := &Transcript{Now: func() time.Duration { return 0 }}
	for i := range lines {
		fmt.Fprintln(transcript, i)
	}
	kept, size := transcript.Lines(), 0
	for _, line := range kept {
		size += line.cost()
	}
	notice := fmt.Sprintf("(unsettle left out %d lines here)", lines-len(kept)+1)
	if size > headBytes+tailBytes+1000 || kept[0].Text != "0" || kept[len(kept)-1].Text != fmt.Sprint(lines-1) || !slices.Contains(kept, LogLine{Text: notice}) {
		t.Errorf("kept %d lines of %d bytes, from %q to %q", len(kept), size, kept[0].Text, kept[len(kept)-1].Text)
	}
}
