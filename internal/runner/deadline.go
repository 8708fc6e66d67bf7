package runner

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/backend/process"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/wait"
)

const (
	// maxStretch is how many times its own length an allowance may grow on a starved machine.
	maxStretch = 4
	// suspended stands for every time limit while the user is debugging.
	suspended = 24 * time.Hour
)

// A deadline is a time in the log by which something is owed.
type deadline struct {
	at time.Duration
	// excuse, if set, is why missing it would prove nothing.
	excuse string
}

// deadline is when the time that began at since is up. See wait.Tracker.Deadline.
func (r *run) deadline(since time.Duration) (d deadline) {
	allowance := time.Duration(r.scenario.Deadline)
	since = max(since, r.node.recovery())
	var fair bool
	r.quiet.Look(func(t *wait.Tracker) { d.at, fair = t.Deadline(since, allowance) })
	if d = r.stretch(d.at-allowance, allowance); !fair {
		d.excuse = fmt.Sprintf("the faults may have made the controller back off for over %v; heal them sooner, or touch the object afterwards", wait.BackOffLimit)
	}
	return d
}

// limit is when a step that began waiting at since gives up.
func (r *run) limit(since time.Duration, within scenario.Duration) deadline {
	if within > 0 {
		return r.stretch(since, time.Duration(within))
	}
	return r.deadline(since)
}

// stretch counts an allowance without the time that the machine took away.
func (r *run) stretch(since, allowance time.Duration) deadline {
	if hasExternal(r.scenario.Config) {
		return deadline{at: since + suspended}
	}
	lost := r.starvation.Lost(since, r.log.Now())
	if most := maxStretch * max(allowance, time.Second); lost > most {
		return deadline{since + allowance + most, "the machine was too busy to give the controller its time"}
	}
	return deadline{at: since + allowance + lost}
}

// missed words what was owed at a deadline that has an excuse.
func (d deadline) missed(owed string) unmet { return unmet(owed + ", but " + d.excuse) }

func (r *run) measureStarvation(ctx context.Context) {
	for ctx.Err() == nil {
		r.starvation.Tick(r.log.Now(), r.usage)
		r.sleep(ctx, nil, r.log.Now()+wait.Pulse)
	}
}

func (r *run) usage() map[string]process.Usage {
	usage := map[string]process.Usage{}
	for name, p := range r.worker.cluster.Processes() {
		usage[name] = p.Usage()
	}
	for _, c := range r.controllers {
		if instance := c.Running(); instance != nil {
			usage["controller "+history.ProcessName(c.Name(), c.Replica())] = instance.Usage()
		}
	}
	return usage
}

func hasExternal(config *scenario.Config) bool {
	return slices.ContainsFunc(config.Controllers, func(c scenario.Controller) bool { return c.External })
}
