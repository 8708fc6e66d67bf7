package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/unsettle-k8s/unsettle/internal/backend/controller"
	"github.com/unsettle-k8s/unsettle/internal/edge/proxy"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/wait"
)

const (
	startLimit = time.Minute
	// startWindow is the silence after which a controller is taken to have opened all
	// its watches. They come in waves, a cache sync apart.
	startWindow = 150 * time.Millisecond
	// pollerAfter is when a controller that makes requests is taken to use no watches.
	pollerAfter = 5 * time.Second
)

func (r *run) declareControllers(ctx context.Context) error {
	outsider, err := kubernetes.NewForConfig(r.proxy.As(history.Setup))
	if err != nil {
		return err
	}
	for _, spec := range r.scenario.Config.Controllers {
		for i := range max(spec.Replicas, 1) {
			client := proxy.Client{Controller: spec.Name, User: r.scenario.Config.Install.Managers[spec.Name].User}
			if spec.Replicas > 1 {
				client.Replica = i + 1
			}
			if err := r.declare(ctx, spec, client, outsider); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *run) declare(ctx context.Context, spec scenario.Controller, client proxy.Client, outsider kubernetes.Interface) error {
	launcher, err := r.launcher(ctx, spec, client.Replica)
	if err != nil {
		return err
	}
	output := r.openLog(history.ProcessName(spec.Name, client.Replica))
	leases := controller.Leases{Controller: spec.Name, Replica: client.Replica, Log: r.log, Client: outsider.CoordinationV1()}
	r.controllers = append(r.controllers, controller.New(controller.Options{
		Name: spec.Name, Replica: client.Replica, Launcher: launcher, Log: r.log, Output: output,
		Admit: func() (*rest.Config, func()) {
			r.lives.Add(1)
			return r.proxy.Admit(client)
		},
		ClassifyExit: func(since time.Duration) history.ProcessState { return r.excuseExit(leases, since) },
		OnEnd:        func(since time.Duration) { leases.Release(ctx, since) },
		OnFailure:    r.abort,
	}))
	return nil
}

// excuseExit lets a controller leave it to the kubelet to start it again, where a sound one would.
func (r *run) excuseExit(leases controller.Leases, since time.Duration) history.ProcessState {
	var stepping, struck, watching bool
	entries, _ := r.log.Since(0)
	for _, e := range entries {
		stepping = stepping || e.Step != nil
		if q := e.Request; q != nil && e.At >= since && q.Replica == leases.Replica && (q.Controller == leases.Controller || q.Fake != "") {
			struck, watching = struck || q.Fault != "", watching || q.Verb == string(scenario.Watch)
		}
	}
	switch {
	case leases.Lost(since):
		return history.Deposed
	case struck && !watching, stepping && slices.Contains(r.scenario.Disable, scenario.NoCrash):
		return history.GaveUp
	}
	return history.Exited
}

// startControllers returns once the controllers' watches are established and their webhooks listen.
func (r *run) startControllers(ctx context.Context, controllers []*controller.Controller, version string) error {
	// The first replica goes ahead, so that a scenario knows which one leads.
	first := slices.DeleteFunc(slices.Clone(controllers), func(c *controller.Controller) bool { return c.Replica() > 1 })
	if err := startAll(first); err != nil {
		return err
	}
	for _, c := range first {
		watches, err := r.awaitWatches(ctx, c, version)
		if err != nil {
			return err
		}
		r.quiet.Look(func(t *wait.Tracker) { t.Expect(c.Name(), watches) })
	}
	began := r.log.Now()
	if down := r.awaitWebhooks(ctx, func() time.Duration { return r.startLimit(began) }); down != nil {
		return cmp.Or(ctx.Err(), fmt.Errorf("the manifests send webhook calls to port %d of the controller %s, which does not listen there; see `webhookPort`. %s",
			down.Port, down.Controller, r.named(down.Controller, 0)[0].Tail()))
	}
	if len(first) == len(controllers) {
		return nil
	}
	err := startAll(controllers)
	if err == nil {
		r.quiet.Wait(ctx, wait.Reacted, r.log.Now()+pollerAfter)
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

func (r *run) startLimit(began time.Duration) time.Duration {
	if hasExternal(r.scenario.Config) {
		return suspended
	}
	return began + startLimit + min(r.starvation.Lost(began, r.log.Now()), maxStretch*startLimit)
}

// awaitWatches cannot know how many there will be, unless it has run this version of the controller in the scenario before.
func (r *run) awaitWatches(ctx context.Context, c *controller.Controller, version string) (watches []string, err error) {
	key := fmt.Sprint(r.job.Source.File(), r.scenario.Name, c.Name(), version)
	r.pool.mu.Lock()
	usual := r.pool.watches[key]
	r.pool.mu.Unlock()
	began := r.log.Now()
	for ctx.Err() == nil {
		var start wait.Start
		look := func(t *wait.Tracker) { start = t.Start(c.Name(), c.Replica()) }
		grew := r.quiet.Look(look)
		if len(usual) > 0 && !slices.ContainsFunc(usual, func(resource string) bool { return !slices.Contains(start.Watches, resource) }) {
			return start.Watches, nil
		}
		ready := r.startLimit(began)
		switch {
		case len(start.Watches) > 0:
			ready = start.LastWatch + wait.WorkerStart + startWindow
		case start.FirstRequest > 0:
			ready = start.FirstRequest + pollerAfter
		case r.log.Now() >= ready:
			return nil, fmt.Errorf("the controller %s sent no request in %v; does it read $KUBECONFIG? %s", c.Name(), startLimit, c.Tail())
		}
		if r.log.Now() < ready {
			r.sleep(ctx, grew, ready)
			continue
		}
		// Quiet covers a starved process, and watches that are slow to sync.
		r.quiet.Wait(ctx, wait.Reacted, r.log.Now()+pollerAfter)
		r.quiet.Look(look)
		r.pool.mu.Lock()
		r.pool.watches[key] = start.Watches
		r.pool.mu.Unlock()
		return start.Watches, ctx.Err()
	}
	return nil, ctx.Err()
}

// named returns a replica of a controller. "" stands for every controller, and 0 for every replica.
func (r *run) named(name string, replica int) []*controller.Controller {
	return slices.DeleteFunc(slices.Clone(r.controllers), func(c *controller.Controller) bool {
		return (name != "" && c.Name() != name) || (replica != 0 && c.Replica() != replica)
	})
}

func (r *run) crash(name string, replica int, back <-chan struct{}) {
	for _, c := range r.named(name, replica) {
		c.Crash(back)
	}
}

func (r *run) control(step *scenario.Control) error {
	controllers := r.named(step.Name, step.Replica)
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

// upgrade replaces every replica at once, as the Recreate strategy does.
func (r *run) upgrade(ctx context.Context, step *scenario.Upgrade) error {
	all := r.scenario.Config.Controllers
	spec := upgraded(all[max(0, slices.IndexFunc(all, func(c scenario.Controller) bool { return c.Name == step.Name }))], step.Program)
	controllers := r.named(spec.Name, 0)
	for _, c := range slices.Backward(controllers) {
		c.Stop()
		launcher, err := r.launcher(ctx, spec, c.Replica())
		if err != nil {
			return err
		}
		c.Replace(launcher)
	}
	r.quiet.Look(func(t *wait.Tracker) { t.Expect(spec.Name, nil) })
	return r.startControllers(ctx, controllers, step.Pos.String())
}
