package runner

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/controller"
	"github.com/unsettle-k8s/unsettle/internal/quiet"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

const (
	startLimit = time.Minute
	// startWindow is the silence after which a controller is taken to have opened all
	// its watches. They come in waves, a cache sync apart.
	startWindow = 150 * time.Millisecond
	// pollerAfter is when a controller that makes requests is taken to use no watches.
	pollerAfter = 5 * time.Second
)

func (r *run) declareControllers(ctx context.Context, vars *runVars) error {
	for _, spec := range r.scenario.Config.Controllers {
		command, err := r.pool.command(ctx, spec)
		if err != nil {
			return err
		}
		output, err := r.openLog(spec.Name)
		if err != nil {
			return err
		}
		home := filepath.Join(vars.dir, "home", spec.Name)
		own := strings.NewReplacer(vars.get("KUBECONFIG"), controller.Kubeconfig(home))
		for i := range command {
			command[i] = own.Replace(command[i])
		}
		env := map[string]string{}
		if i := slices.IndexFunc(r.scenario.Fakes, func(f scenario.Fake) bool { return len(f.Hosts) > 0 }); i >= 0 {
			address := vars.get("FAKE_" + r.scenario.Fakes[i].Name)
			env["HTTP_PROXY"], env["http_proxy"] = address, address
		}
		for name, value := range spec.Env {
			env[name] = own.Replace(value)
		}
		r.controllers = append(r.controllers, controller.New(controller.Options{
			Name: spec.Name, Command: command, Dir: r.scenario.Config.Dir, Env: env, Home: home, Namespace: r.namespace,
			Admit: r.proxy.Admit, Log: r.log, Output: output, OnFailure: r.abort,
		}))
	}
	return vars.err
}

// startControllers returns once the controllers' watches are established.
func (r *run) startControllers(ctx context.Context) error {
	for _, c := range r.controllers {
		r.onTearDown(c.Stop)
		if err := c.Start(); err != nil {
			return err
		}
	}
	for _, c := range r.controllers {
		if err := r.awaitWatches(ctx, c); err != nil {
			return err
		}
	}
	r.quiet.Look((*quiet.Tracker).Synced)
	return nil
}

// awaitWatches cannot know how many there will be, unless it has run the scenario before.
func (r *run) awaitWatches(ctx context.Context, c *controller.Controller) error {
	key := r.job.Source.File() + " " + r.scenario.Name + " " + c.Name()
	r.pool.mu.Lock()
	usual := r.pool.watches[key]
	r.pool.mu.Unlock()

	began := r.log.Now()
	for ctx.Err() == nil {
		var start quiet.Start
		grew := r.quiet.Look(func(t *quiet.Tracker) { start = t.Start(c.Name()) })
		if len(usual) > 0 && !slices.ContainsFunc(usual, func(resource string) bool { return !slices.Contains(start.Watches, resource) }) {
			return nil
		}
		ready := began + startLimit
		switch {
		case len(start.Watches) > 0:
			ready = start.LastWatch + quiet.WorkerStart + startWindow
		case start.FirstRequest > 0:
			ready = start.FirstRequest + pollerAfter
		case r.log.Now() >= ready:
			return fmt.Errorf("the controller %s sent no request in %v; does it read $KUBECONFIG? %s", c.Name(), startLimit, c.Tail())
		}
		if r.log.Now() < ready {
			r.sleep(ctx, grew, ready)
			continue
		}
		// Quiet covers a starved process, and watches that are slow to sync.
		r.quiet.Wait(ctx, quiet.Reacted, r.log.Now()+pollerAfter)
		r.quiet.Look(func(t *quiet.Tracker) { usual = t.Start(c.Name()).Watches })
		r.pool.mu.Lock()
		r.pool.watches[key] = usual
		r.pool.mu.Unlock()
		break
	}
	return ctx.Err()
}

// named returns the controller of that name, or all of them for "".
func (r *run) named(name string) []*controller.Controller {
	return slices.DeleteFunc(slices.Clone(r.controllers), func(c *controller.Controller) bool { return name != "" && c.Name() != name })
}

func (r *run) crash(name string, back <-chan struct{}) {
	for _, c := range r.named(name) {
		c.Crash(back)
	}
}

func (r *run) control(step *scenario.Control) error {
	for _, c := range r.named(step.Name) {
		if step.Do != scenario.Start {
			c.Stop()
		}
		if step.Do != scenario.Stop {
			if err := c.Start(); err != nil {
				return err
			}
		}
	}
	return nil
}
