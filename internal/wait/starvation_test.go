package wait

import (
	"testing"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/backend/process"
)

func TestStarvation(t *testing.T) {
	const s = time.Second
	for name, test := range map[string]struct {
		// Each of four samples adds this usage, a second apart.
		usage            process.Usage
		since, now, want time.Duration
	}{
		"idle":                   {process.Usage{}, 0, 4 * s, 0},
		"busy on a free machine": {process.Usage{Ran: 2 * s}, 0, 4 * s, 0},
		"a short wait":           {process.Usage{Ran: 10 * ms, Waited: 90 * ms}, 0, 4 * s, 360 * ms},
		"many threads waiting":   {process.Usage{Ran: s, Waited: 3 * s}, 0, 4 * s, 3 * s},
		"only since":             {process.Usage{Ran: s, Waited: 3 * s}, 3 * s, 4 * s, 750 * ms},
		"the harness was frozen": {process.Usage{}, 0, 13*s + 110*ms, 9 * s},
	} {
		var starvation Starvation
		for now := time.Duration(0); now <= 4*s; now += Pulse {
			starvation.Tick(now, func() map[string]process.Usage {
				return map[string]process.Usage{"p": {Ran: now / s * test.usage.Ran, Waited: now / s * test.usage.Waited}}
			})
		}
		if got := starvation.Lost(test.since, test.now); got != test.want {
			t.Errorf("%s: lost %v, want %v", name, got, test.want)
		}
	}
}
