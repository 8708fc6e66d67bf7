package fault

import (
	"slices"
	"testing"
	"time"
)

// draws takes the delays for "a", with others drawn in between.
func draws(j *Jitter, others ...string) (delays []time.Duration) {
	for range 200 {
		for _, other := range others {
			j.Draw(other, time.Second)
		}
		delays = append(delays, j.Draw("a", time.Second))
	}
	return delays
}

func TestJitterDependsOnlyOnSeedAndOccurrence(t *testing.T) {
	delays := draws(NewJitter(1))
	if !slices.Equal(delays, draws(NewJitter(1), "b", "c")) {
		t.Error("other draws changed the delays")
	}
	if slices.Equal(delays, draws(NewJitter(2))) {
		t.Error("the seed changed nothing")
	}
	if slices.Min(delays) != 0 || slices.Max(delays) > time.Second {
		t.Errorf("the delays run from %v to %v", slices.Min(delays), slices.Max(delays))
	}
	if n := len(slices.DeleteFunc(delays, func(d time.Duration) bool { return d == 0 })); n < 70 || n > 130 {
		t.Errorf("%d of 200 are delayed, want about half", n)
	}
}

func TestNoJitter(t *testing.T) {
	if got := slices.Max(draws(nil)); got != 0 {
		t.Errorf("a nil Jitter drew %v", got)
	}
	if got := NewJitter(1).Draw("a", 0); got != 0 {
		t.Errorf("a limit of 0 drew %v", got)
	}
}
