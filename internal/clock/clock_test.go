package clock

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestSkipStopsAtEachTimer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := New()
		fired := make(chan time.Duration, 3)
		for _, at := range []time.Duration{time.Hour, time.Minute} {
			c.At(at, func() { fired <- c.Now() })
		}
		stop := c.At(time.Second, func() { fired <- c.Now() })
		stop()
		for _, want := range []time.Duration{time.Minute, time.Hour} {
			c.Skip(24*time.Hour, false)
			c.Skip(24*time.Hour, false) // too soon after the timer
			if got := <-fired; got != want {
				t.Errorf("a timer fired at %v, want %v", got, want)
			}
			time.Sleep(afterTimer)
		}
		if real := c.Real(c.Now()); real != 2*afterTimer {
			t.Errorf("it really took %v", real)
		}
	})
}

func TestSkipsAreKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := New()
		time.Sleep(time.Second)
		c.Skip(time.Minute, false)
		c.Skip(time.Minute, true)
		time.Sleep(time.Second)
		c.Skip(time.Hour, false)
		want := Skips{{time.Second, 2 * time.Minute}, {122 * time.Second, time.Hour}}
		if got := c.Skips(); !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
		if got := want.Between(61*time.Second, 132*time.Second); got != 70*time.Second {
			t.Errorf("%v was skipped in between", got)
		}
		if got := time.Until(c.Wall()); got != 62*time.Minute {
			t.Errorf("the time of day is %v ahead", got)
		}
	})
}
