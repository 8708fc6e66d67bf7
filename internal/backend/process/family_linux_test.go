package process

import (
	"runtime"
	"slices"
	"testing"
	"time"
)

// await polls, as /proc has no events.
func await(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); runtime.Gosched() {
		if time.Now().After(deadline) {
			t.Fatalf("never %s", what)
		}
	}
}

func TestWorkingAndPauseCoverTheFamily(t *testing.T) {
	p, output := start(t, shell(`setsid sh -c 'echo; while :; do :; done' & wait`))
	output.line()
	await(t, "saw the wrapper wait", func() bool { return !running(p.pid) })
	if !p.Working() {
		t.Error("the busy child is not seen")
	}
	p.Pause()
	await(t, "paused", func() bool { return !p.Working() })
	p.Resume()
	await(t, "resumed", func() bool { return !running(p.pid) && p.Working() })
}

func TestChildrenAreFoundWithoutTheKernelsList(t *testing.T) {
	p, output := start(t, shell("sleep 120 & sleep 120 & echo; wait"))
	output.line()
	listed, searched := slices.Sorted(slices.Values(children(p.pid))), slices.Sorted(slices.Values(searchChildren(p.pid)))
	if len(listed) != 2 || !slices.Equal(listed, searched) {
		t.Errorf("listed %v, and the search found %v", listed, searched)
	}
}

func BenchmarkWorking(b *testing.B) {
	p, output := start(b, server("tcp4", loopback(0), ""))
	output.line()
	for b.Loop() {
		p.Working()
	}
}
