package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/unsettle-k8s/unsettle/internal/backend/controller"
	"github.com/unsettle-k8s/unsettle/internal/backend/counters"
	"github.com/unsettle-k8s/unsettle/internal/backend/process"
	"github.com/unsettle-k8s/unsettle/internal/cover"
	"github.com/unsettle-k8s/unsettle/internal/edge/outside"
	"github.com/unsettle-k8s/unsettle/internal/edge/proxy"
	"github.com/unsettle-k8s/unsettle/internal/edge/webhook"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/wait"
)

// A fleet is the processes of a run's controllers.
type fleet struct {
	scenario *scenario.Scenario
	log      *history.Log
	wait     *wait.Waiter
	launcher launcher
	gateway  *webhook.Gateway
	fakes    *outside.Services
	// known has what each controller was last seen to watch, under a key that begins with file.
	known *sync.Map
	file  string

	// config is that of the release which is in place, and install puts in the manifests of another.
	config  atomic.Pointer[scenario.Config]
	install func(ctx context.Context, from, to *scenario.Config) error

	controllers []*controller.Controller
	// transcripts stay in memory until the run is over, as only then is it known which values are secret.
	transcripts []*history.Transcript
	starts      atomic.Int64
	// meter, if set, reads which of their code has run.
	meter    *counters.Meter
	readings counters.Readings
}

// declare starts nothing.
func (f *fleet) declare(ctx context.Context, api *proxy.Proxy, abort func(error)) error {
	outsider, err := dynamic.NewForConfig(api.As(history.Setup))
	if err != nil {
		return err
	}
	f.config.Store(f.scenario.Config)
	for _, spec := range f.scenario.Config.Controllers {
		for i := range max(spec.Replicas, 1) {
			client := proxy.Client{Controller: spec.Name}
			if spec.Replicas > 1 {
				client.Replica = i + 1
			}
			launcher, err := f.launcher.of(ctx, f.scenario.Config, spec, client.Replica)
			if err != nil {
				return err
			}
			output := &history.Transcript{Process: history.ProcessName(spec.Name, client.Replica), Now: f.log.Now}
			leases := controller.Leases{Controller: spec.Name, Replica: client.Replica, Log: f.log, Output: output, Client: outsider}
			f.transcripts = append(f.transcripts, output)
			f.controllers = append(f.controllers, controller.New(controller.Options{
				Name: spec.Name, Replica: client.Replica, Launcher: launcher, Log: f.log, Output: output,
				Admit: func() (*rest.Config, func()) {
					f.starts.Add(1)
					client.User = f.config.Load().Install.Managers[spec.Name].User
					return api.Admit(client)
				},
				ClassifyExit: func(since time.Duration) history.ProcessState { return f.classifyExit(leases, since) },
				OnEnd:        func(since time.Duration) { leases.Release(ctx, since) },
				OnFailure:    abort,
				BeforeKill:   f.read,
			}))
		}
	}
	return nil
}

// classifyExit lets a controller leave it to the kubelet to start it again, where a sound one would.
func (f *fleet) classifyExit(leases controller.Leases, since time.Duration) history.ProcessState {
	var stepping, struck, watching bool
	for _, e := range f.log.Entries() {
		stepping = stepping || e.Step != nil
		if q := e.Request; q != nil && e.At >= since && q.Replica == leases.Replica && (q.Controller == leases.Controller || q.Fake != "") {
			struck, watching = struck || q.Fault != "", watching || q.Verb == string(scenario.Watch)
		}
	}
	switch {
	case leases.Lost(since):
		return history.Deposed
	case struck && !watching, stepping && slices.Contains(f.scenario.Disable, scenario.NoCrash):
		return history.GaveUp
	}
	return history.Exited
}

// start returns once the controllers' watches are established and their webhooks listen.
func (f *fleet) start(ctx context.Context, controllers []*controller.Controller, version string) error {
	// The first replica goes ahead, so that a scenario knows which one leads.
	first := slices.DeleteFunc(slices.Clone(controllers), func(c *controller.Controller) bool { return c.Replica() > 1 })
	if err := startAll(first); err != nil {
		return err
	}
	if err := f.allowSilence(ctx); err != nil {
		return err
	}
	for _, c := range first {
		key := fmt.Sprint(f.file, f.scenario.Name, c.Name(), version, f.config.Load().Controllers[0].BaseDir)
		known, _ := f.known.Load(key)
		usual, _ := known.([]string)
		watches, ok := f.wait.Started(ctx, c.Name(), c.Replica(), usual)
		if !ok || ctx.Err() != nil {
			return cmp.Or(ctx.Err(), fmt.Errorf("the controller %s sent no request in %v; does it read $KUBECONFIG? %s", c.Name(), wait.StartLimit, c.Tail()))
		}
		if len(usual) == 0 {
			f.known.Store(key, append([]string{}, watches...))
		}
	}
	if err := f.startWebhooks(ctx); err != nil {
		return err
	}
	if len(first) == len(controllers) {
		return nil
	}
	err := startAll(controllers)
	if err == nil {
		f.wait.Quiet(ctx, wait.Reacted, f.log.Now()+wait.PollerAfter)
	}
	return err
}

func startAll(controllers []*controller.Controller) error {
	for _, c := range controllers {
		if err := c.Start(); err != nil {
			return err
		}
	}
	return nil
}

// named returns a replica of a controller. "" stands for every controller, and 0 for every replica.
func (f *fleet) named(name string, replica int) []*controller.Controller {
	return slices.DeleteFunc(slices.Clone(f.controllers), func(c *controller.Controller) bool {
		return (name != "" && c.Name() != name) || (replica != 0 && c.Replica() != replica)
	})
}

func (f *fleet) crash(name string, replica int, back <-chan struct{}) {
	for _, c := range f.named(name, replica) {
		c.Crash(back)
	}
}

// Control carries out a `controller` step.
func (f *fleet) Control(step *scenario.Control) error {
	controllers := f.named(step.Name, step.Replica)
	if step.Do != scenario.Start {
		// A replica that stands by goes first, or it would take over for a moment.
		for _, c := range slices.Backward(controllers) {
			c.Stop()
		}
	}
	if step.Do == scenario.Stop {
		return nil
	}
	return startAll(controllers)
}

// Upgrade replaces every replica at once, as the Recreate strategy does.
func (f *fleet) Upgrade(ctx context.Context, step *scenario.Upgrade) error {
	all := f.config.Load().Controllers
	spec := upgraded(all[max(0, slices.IndexFunc(all, func(c scenario.Controller) bool { return c.Name == step.Name }))], step.Program)
	if err := f.replace(ctx, spec); err != nil {
		return err
	}
	return f.start(ctx, f.named(spec.Name, 0), step.Pos.String())
}

// Release implements step.Controllers.
func (f *fleet) Release(ctx context.Context, to *scenario.Config) error {
	f.stop()
	if err := f.install(ctx, f.config.Swap(to), to); err != nil {
		return err
	}
	for _, spec := range to.Controllers {
		if err := f.replace(ctx, spec); err != nil {
			return err
		}
	}
	return f.start(ctx, f.controllers, "")
}

// replace stops a controller, and has its next start be of another program.
func (f *fleet) replace(ctx context.Context, spec scenario.Controller) error {
	for _, c := range slices.Backward(f.named(spec.Name, 0)) {
		c.Stop()
		launcher, err := f.launcher.of(ctx, f.config.Load(), spec, c.Replica())
		if err != nil {
			return err
		}
		c.Replace(launcher)
	}
	f.wait.Expect(spec.Name, nil)
	return nil
}

// AnyStopped implements step.Controllers.
func (f *fleet) AnyStopped() bool {
	return slices.ContainsFunc(f.controllers, (*controller.Controller).Stopped)
}

func (f *fleet) stop() { _ = f.Control(&scenario.Control{Do: scenario.Stop}) } // only starting can fail

// freeze keeps every controller still, until thaw.
func (f *fleet) freeze() (thaw func()) {
	var frozen []controller.Instance
	for _, c := range f.controllers {
		if instance := c.Running(); instance != nil {
			instance.Pause()
			frozen = append(frozen, instance)
		} else {
			c.Stop() // or the end of a crash would bring it back
		}
	}
	return func() {
		for _, instance := range frozen {
			instance.Resume()
		}
	}
}

// reached returns the blocks of code that have run since it was last called.
func (f *fleet) reached() cover.Blocks {
	for _, c := range f.controllers {
		f.read(c.Running())
	}
	return f.readings.Take()
}

func (f *fleet) read(instance controller.Instance) {
	if child, ok := instance.(*process.Process); ok && f.meter != nil {
		f.meter.Read(child, &f.readings)
	}
}

// logs is what the controllers have printed, in order.
func (f *fleet) logs() (lines []history.LogLine) {
	_, rewound := f.log.Rewound()
	for _, t := range f.transcripts {
		lines = append(lines, lists.Keep(t.Lines(), func(line history.LogLine) bool { return line.At >= rewound })...)
	}
	slices.SortStableFunc(lines, func(a, b history.LogLine) int { return cmp.Compare(a.At, b.At) })
	return lines
}
