package clock

import (
	"bytes"
	"testing"
	"time"
)

func TestATimedWaitInCHoldsUpASkipForAWhile(t *testing.T) {
	const (
		timed   = "202 0x5000 0x189 0x0 0x7f00 0x0 0xffffffff 0x7f10 0x7f20"
		untimed = "202 0x5000 0x189 0x0 0x0 0x0 0xffffffff 0x7f10 0x7f20"
		sleep   = "230 0x0 0x0 0x7f00 0x0 0x0 0x0 0x7f10 0x7f20"
		inGo    = "202 0x5000 0x80 0x0 0x7f00 0x0 0x0 0x7f10 0x7f20"
	)
	var waits cWaits
	began := time.Now()
	for i, look := range []struct {
		at   time.Duration
		call string
		want bool
	}{
		{0, untimed, false},
		{0, timed, true},
		{cWaitLimit - 1, sleep, true},
		{cWaitLimit, timed, false},
		{cWaitLimit, inGo, false},
		{cWaitLimit, timed, true},
	} {
		if got := waits.holdsUp("1", bytes.Fields([]byte(look.call)), began.Add(look.at)); got != look.want {
			t.Errorf("look %d: got %t", i, got)
		}
	}
}
