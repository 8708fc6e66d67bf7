package process

import (
	"context"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func attached(script string, streams Streams) Attached {
	return Attached{Command: shell(script).Command, Env: []string{path()}, Streams: streams, Stop: syscall.SIGTERM}
}

func TestAnAttachedProgramHasTheUsersStreamsAndGroup(t *testing.T) {
	var out, complaints strings.Builder
	code, err := attached("cat; ps -o pgid= $$ >&2; exit 7", Streams{strings.NewReader("in"), &out, &complaints}).Run(t.Context())
	if group := strconv.Itoa(syscall.Getpgrp()); code != 7 || err != nil || out.String() != "in" || strings.TrimSpace(complaints.String()) != group {
		t.Errorf("got %d, %v, %q and the group %q; want 7, the input and %s", code, err, &out, &complaints, group)
	}
}

func TestAnAttachedProgramIsAskedToStopAndThenKilled(t *testing.T) {
	for trap, want := range map[string]int{"exit 3": 3, "": 128 + int(syscall.SIGKILL)} {
		output, writer := newTranscript(t)
		ctx, cancel := context.WithCancel(t.Context())
		codes := make(chan int)
		go func() {
			code, _ := attached("trap '"+trap+"' TERM; echo; while :; do sleep 0.1; done", Streams{Out: writer}).Run(ctx) // a failure has no code
			writer.Close()
			codes <- code
		}()
		output.line()
		cancel()
		if output.expectEnd(); <-codes != want {
			t.Errorf("with the trap %q, want the code %d", trap, want)
		}
	}
}
