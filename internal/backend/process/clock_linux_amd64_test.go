package process

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestMovedClock(t *testing.T) {
	const day = 24 * time.Hour
	for name, sandbox := range map[string]*Sandbox{"on the host": nil, "in a sandbox": {}} {
		t.Run(name, func(t *testing.T) {
			p, output := start(t, Spec{Command: []string{must(os.Executable())}, Env: []string{roleVariable + "=sleeper"}, Sandbox: sandbox, Ahead: new(day)})
			expect := func(wantHours int, wantAhead time.Duration) {
				t.Helper()
				var hours int
				var now int64
				must(fmt.Sscan(output.line(), &hours, &now))
				if ahead := time.Until(time.Unix(now, 0)); hours != wantHours || ahead.Round(10*time.Minute) != wantAhead {
					t.Fatalf("it has run for %d hours and is %v ahead; want %d and %v", hours, ahead, wantHours, wantAhead)
				}
			}
			expect(0, day)
			clock := must(p.Clock())
			for hour := 1; hour <= 3; hour++ {
				next, asleep := clock.Next()
				for !asleep || next < time.Minute {
					next, asleep = clock.Next()
				}
				if next > time.Hour {
					t.Fatalf("its next timer is in %v", next)
				}
				ahead := day + time.Duration(hour)*time.Hour
				clock.Jump(t.Context(), ahead, ahead, func() bool { return false })
				expect(hour, ahead)
			}
		})
	}
}

func TestATimedWaitInCEndsThoughTheClockIsAhead(t *testing.T) {
	for name, linking := range map[string]string{"dynamic": "", "static": "-extldflags=-static"} {
		t.Run(name, func(t *testing.T) {
			program := filepath.Join(t.TempDir(), "cwait")
			if out, err := exec.Command("go", "build", "-ldflags="+linking, "-o", program, "./testdata/cwait").CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, out)
			}
			_, output := start(t, Spec{Command: []string{program}, Ahead: new(24 * time.Hour)})
			var now int64
			must(fmt.Sscan(output.line(), &now))
			if ahead := time.Until(time.Unix(now, 0)).Round(time.Hour); ahead != 24*time.Hour {
				t.Errorf("Go's clock is %v ahead, want a day", ahead)
			}
		})
	}
}

func TestOtherRuntimesKeepTheirClock(t *testing.T) {
	spec := shell("date +%s; exec sleep 120")
	spec.Ahead = new(24 * time.Hour)
	p, output := start(t, spec)
	var now int64
	must(fmt.Sscan(output.line(), &now))
	if _, err := p.Clock(); err == nil || !strings.Contains(err.Error(), "not a Go program") || time.Until(time.Unix(now, 0)) > time.Hour {
		t.Errorf("its time is %v, and the reason %v", time.Unix(now, 0), err)
	}
}
