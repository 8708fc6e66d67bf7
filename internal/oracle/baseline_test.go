package oracle

import (
	"testing"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/clock"
	"github.com/unsettle-k8s/unsettle/internal/history"
)

func TestWhatExpiresDuringAWaitIsNotBlamedFirst(t *testing.T) {
	s := load(t, "steps: [{settle: {state: {Template/t: exists, App/a status.phase: Done}}}]")
	const expiring = "apiVersion: example.com/v1, kind: Template, metadata: {name: t, uid: id-1}"
	h := timeline{action, stored(expiring), gone(stored(expiring))}.history(s, history.Quiet)
	for skipAt, want := range map[time.Duration]string{2 * time.Second: "App/a status.phase", time.Minute: "Template/t"} {
		h.Skips = clock.Skips{{At: skipAt, For: time.Second}}
		if got := new(Evidence).wrongAt(h, s, 0); len(got) != 2 || got[0].Key != want {
			t.Errorf("with a skip at %v: got %v, want %s first of two", skipAt, got, want)
		}
	}
}
