package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/backend/cluster"
	"github.com/unsettle-k8s/unsettle/internal/backend/controller"
	"github.com/unsettle-k8s/unsettle/internal/backend/process"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/wait"
)

// system is what a run's Waiter looks at, and whose clocks it moves.
type system struct {
	cluster *cluster.Cluster
	fleet   *fleet
	*node
}

func (s system) Working() bool {
	if scheduler := s.scheduler.Load(); scheduler != nil && scheduler.Working() {
		return true
	}
	return slices.ContainsFunc(s.fleet.controllers, (*controller.Controller).Working) || s.cluster.Working() || s.fleet.fakes.Working()
}

func (s system) Usage() map[string]process.Usage {
	usage := map[string]process.Usage{}
	for name, p := range s.cluster.Processes() {
		usage[name] = p.Usage()
	}
	for _, c := range s.fleet.controllers {
		if instance := c.Running(); instance != nil {
			usage["controller "+history.ProcessName(c.Name(), c.Replica())] = instance.Usage()
		}
	}
	return usage
}

func (s system) Movable() (map[string]wait.Sleeper, error) {
	sleepers := map[string]wait.Sleeper{}
	for _, c := range s.fleet.controllers {
		if instance := c.Running(); instance != nil {
			clock, err := instance.Clock()
			if err != nil {
				return nil, fmt.Errorf("that of the controller %s cannot be moved: %w", c.Name(), err)
			}
			sleepers[history.ProcessName(c.Name(), c.Replica())] = clock
		}
	}
	return sleepers, nil
}

func (s system) SetTime(ahead time.Duration) { s.cluster.SetTime(ahead) }

func (s system) FireTimers(ctx context.Context, ahead time.Duration) {
	s.cluster.FireTimers(ctx, ahead)
}

func (s system) WakeNode() { s.kubelet.Load().Wake() } // a real one is never skipped

func (s system) PodsMoving() bool { return s.timed.Load() == 0 && s.PodsBusy() }

func (s system) Connecting() bool { return s.fleet.fakes.Working() }

var errRealClock = errors.New("the scenario or the command asks for it")

// realClock says why a scenario cannot skip time on a cluster, as far as that is known before its controllers start.
func realClock(job Job, c *cluster.Cluster) error {
	if why := ownRealClock(job); why != nil {
		return why
	}
	return c.ResetClock()
}

// choseRealClock reports whether a job's clock would be real on any machine, because of how the user has set it up.
func (o *Options) choseRealClock(job Job) bool {
	for _, c := range job.Source.Sample.Config.Controllers {
		if c.External || o.InProcess[c.Name] != nil {
			return true
		}
	}
	return o.Backend.Real != nil || ownRealClock(job) != nil
}

// ownRealClock says what in the job itself keeps time from being skipped.
func ownRealClock(job Job) error {
	sample := job.Source.Sample
	if sample.Clock == scenario.Real || job.Drive != nil {
		return errRealClock
	}
	if sample.Cluster.ScheduledBy() == scenario.RealScheduler {
		return fmt.Errorf("%w, with the real scheduler", errRealClock)
	}
	for _, spec := range sample.Config.Controllers {
		// In a sample, the ports that a run hands out are all 1.
		for _, m := range loopbackAddress.FindAllStringSubmatch(wordsOf(spec), -1) {
			if port, _ := strconv.Atoi(m[2]); port > 1 && (m[1] != "" || listening(m[2])) {
				return fmt.Errorf("the controller %s calls a service on port %d, whose clock the harness cannot move", spec.Name, port)
			}
		}
	}
	if i := slices.IndexFunc(sample.Fakes, func(f scenario.Fake) bool { return f.Program != nil && f.Program.Clock != scenario.Skip }); i >= 0 {
		return fmt.Errorf("the fake %s is a program, whose clock the harness does not move; if it can bear that, give it `clock: skip`", sample.Fakes[i].Name)
	}
	return nil
}
