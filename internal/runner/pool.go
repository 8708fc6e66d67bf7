// Package runner runs scenarios: it sets the stage, takes the steps, waits for the
// controller to settle and has the history judged.
package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/lru"

	"github.com/unsettle-k8s/unsettle/internal/backend/assets"
	"github.com/unsettle-k8s/unsettle/internal/backend/controller"
	"github.com/unsettle-k8s/unsettle/internal/backend/counters"
	"github.com/unsettle-k8s/unsettle/internal/backend/process"
	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

// A Job is one run to make.
type Job struct {
	Source *load.Source
	// Dir is where the caller will save the run, if it does.
	Dir string
	// Seed, unless it is 0, adds small legal delays drawn from it.
	Seed uint64
	// Patient makes each `settle` wait as long as the end of a run does.
	Patient bool
	// Hasty skips in longer jumps, and the silence at the end too, where the clock can be moved. It may miss what comes from outside that clock.
	Hasty bool
	// AsWritten is set if the verdict is for the user, on a scenario of theirs. With no expectation in that, its objects must become healthy.
	AsWritten bool
	// Drive, if set, plays the user in place of the scenario's steps, and must end with its context.
	Drive func(context.Context, Stage) error
	// Then, if set, is called after the steps.
	Then func(context.Context, Stage)
	// Link, if set, lets a hasty run be one of a chain.
	Link *Link
	// Evidence is what the run is judged by. The pool makes the experiments that are needed and not given.
	Evidence oracle.Evidence
}

// Unmade is the job's run, if an error kept it from being made.
func (j Job) Unmade(err error) *finished.Run {
	return &finished.Run{Source: j.Source, Dir: j.Dir, Seed: j.Seed, Evidence: j.Evidence, Err: err}
}

// Skipped is the job's run, if there is a reason not to make it.
func (j Job) Skipped(why string) *finished.Run {
	skipped := j.Unmade(nil)
	skipped.Skip, skipped.Forced = why, strings.HasSuffix(why, machineHasNone)
	return skipped
}

// Options say where and how a Pool runs its jobs.
type Options struct {
	// Parallel is the most runs at a time.
	Parallel int
	// Progress receives notices for the user.
	Progress io.Writer
	Backend  Backend
	// InProcess has, by name, the controllers that run as a function and not as a
	// program. Each call is one start, which must end with its context.
	InProcess map[string]func(context.Context, controller.Setting) error
	// Meter, if set, has the controllers that are built here count which of their code runs.
	Meter *counters.Meter
	// ReadOnly, if set, is a folder that isolated controllers cannot write to.
	ReadOnly string
	// Halved keeps half of the workers for the scenarios that start on a base, so that neither side ends the other's chains.
	Halved bool
}

// A Pool runs jobs on control planes that it starts as needed and reuses.
type Pool struct {
	Options
	dir       string
	removeDir func()
	slots     chan struct{}
	// halves has the slots of each side, by whether it is the base. It is nil unless the pool is Halved.
	halves map[bool]chan struct{}

	// preparing makes one download or build serve every worker.
	preparing sync.Mutex
	binaries  map[string]func() (assets.Binaries, error)
	built     map[string]func() (string, error)

	mu      sync.Mutex
	idle    []*worker
	workers int
	// watches has what each controller of each scenario was last seen to watch.
	watches sync.Map
	// told has the notices that were given once.
	told        sync.Map
	experiments *lru.Cache
}

// NewPool returns a pool with no control plane yet.
func NewPool(options Options) (*Pool, error) {
	dir, remove, err := process.TempDir("runs")
	var halves map[bool]chan struct{}
	if half := options.Parallel / 2; options.Halved && half > 0 {
		halves = map[bool]chan struct{}{true: make(chan struct{}, half), false: make(chan struct{}, options.Parallel-half)}
	}
	return &Pool{
		Options: options, halves: halves, dir: dir, removeDir: remove, slots: make(chan struct{}, options.Parallel),
		experiments: lru.New(keptExperiments), binaries: map[string]func() (assets.Binaries, error){}, built: map[string]func() (string, error){},
	}, err
}

// Size is the number of runs that it makes at a time: on each side, if it is Halved.
func (p *Pool) Size() int { return cmp.Or(cap(p.halves[false]), cap(p.slots)) }

// Close stops the control planes. No run may be in progress.
func (p *Pool) Close() {
	for _, w := range p.idle {
		w.stop()
	}
	p.removeDir()
}

// Skips says why a scenario cannot be run here, or "".
func (p *Pool) Skips(source *load.Source) string {
	return cmp.Or(p.cannotRun(source.Sample), p.Backend.lacks(source.Sample), machineLacks(source.Sample))
}

// Run makes one run, once a worker is free. It is safe for concurrent use.
func (p *Pool) Run(ctx context.Context, job Job) *finished.Run {
	if why := p.Skips(job.Source); why != "" {
		return job.Skipped(why)
	}
	if err := p.Build(ctx, job.Source.Sample); err != nil {
		return job.Unmade(err)
	}
	return p.runWithExperiments(ctx, job)
}

// runAlone makes a run that is judged by the evidence that it has.
func (p *Pool) runAlone(ctx context.Context, job Job) *finished.Run {
	slots := p.slots
	if p.halves != nil {
		slots = p.halves[job.Source.Sample.StartsOn != nil]
	}
	select {
	case slots <- struct{}{}:
		defer func() { <-slots }()
	case <-ctx.Done():
		return job.Unmade(context.Cause(ctx))
	}
	if !p.mayLink(job) {
		job.Link = nil
	}
	for {
		w, err := p.take(ctx, job)
		if err != nil {
			return job.Unmade(err)
		}
		result, reusable := w.run(ctx, p, job)
		p.giveBack(w, reusable)
		if !errors.Is(result.Err, errUnswept) || ctx.Err() != nil {
			return result
		}
	}
}

func (p *Pool) giveBack(w *worker, reusable bool) {
	if !reusable {
		w.stop()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if reusable {
		p.idle = append(p.idle, w)
	} else {
		p.workers--
	}
}

// Waiting has the marks at which a job with a Link could now begin, other than with an empty world.
func (p *Pool) Waiting() sets.Set[scenario.Mark] {
	p.mu.Lock()
	defer p.mu.Unlock()
	marks := sets.New[scenario.Mark]()
	for _, w := range p.idle {
		if w.chain != nil {
			marks = marks.Union(w.chain.present)
		}
	}
	return marks
}

// take returns an idle worker that has the config's manifests, or else a new one. Of those that are
// equally ready for the job it takes the one that has been idle longest, as the others' next links may be on their way.
func (p *Pool) take(ctx context.Context, job Job) (*worker, error) {
	config := job.Source.Sample.Config
	fit := fmt.Sprint(config.Kubernetes, config.Install.Routes, config.Install.Digest, podsOf(config), p.halves != nil && job.Source.Sample.StartsOn != nil)
	p.mu.Lock()
	if fitting := lists.Keep(p.idle, func(w *worker) bool { return w.fit == fit }); len(fitting) > 0 {
		defer p.mu.Unlock()
		w := slices.MaxFunc(fitting, func(a, b *worker) int { return a.chain.readiness(job) - b.chain.readiness(job) })
		p.idle = lists.Drop(p.idle, func(other *worker) bool { return other == w })
		return w, nil
	}
	if p.workers < cap(p.slots) {
		p.workers++
	} else {
		p.idle[0].stop()
		p.idle = p.idle[1:]
	}
	p.mu.Unlock()

	w, err := p.startWorker(ctx, config, fit)
	if err != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.workers--
	}
	return w, err
}

// Build keeps the time for compiling and installing out of a run.
func (p *Pool) Build(ctx context.Context, s *scenario.Scenario) error {
	for _, program := range p.programsOf(s) {
		if _, err := p.command(ctx, program); err != nil {
			return err
		}
	}
	_, _, err := p.scheduler(ctx, s)
	return err
}

// programsOf lists those that the pool starts as a scenario's controllers.
func (p *Pool) programsOf(s *scenario.Scenario) (programs []scenario.Program) {
	controllers := s.Config.Controllers
	if s.Own != nil && s.Switches() {
		controllers = slices.Concat(controllers, s.Own.Controllers)
	}
	for _, c := range controllers {
		if !c.External && p.InProcess[c.Name] == nil {
			programs = append(programs, c.Program)
		}
	}
	for _, step := range s.Steps {
		if step.Upgrade != nil && step.Upgrade.HasProgram() {
			programs = append(programs, step.Upgrade.Program)
		}
	}
	return programs
}

// command returns a program's command, without its args, building it if the config says to.
func (p *Pool) command(ctx context.Context, c scenario.Program) ([]string, error) {
	if len(c.Command) > 0 {
		return slices.Clone(c.Command), nil
	}
	program, err := once(ctx, &p.preparing, p.built, fmt.Sprint(c.Build.Abs, c.BuildFlags, c.Race, c.BaseDir), func() (string, error) {
		output := filepath.Join(p.dir, "controller-"+strconv.Itoa(len(p.built)))
		flags := append([]string{"-race=" + strconv.FormatBool(c.Race)}, c.BuildFlags...)
		if c.BaseDir != "" {
			fmt.Fprintln(p.Progress, "Building the base")
			if err := controller.Build(ctx, c.Build.Abs, output, flags...); err != nil {
				return "", fmt.Errorf("the base does not build: %w", err)
			}
			return output, nil
		}
		fmt.Fprintf(p.Progress, "Building %s\n", scenario.Display(c.Build.Abs))
		// Counting would order the goroutines, and so hide races.
		if p.Meter != nil && !c.Race {
			return output, p.Meter.Build(ctx, c.Build.Abs, output, c.BuildFlags...)
		}
		return output, controller.Build(ctx, c.Build.Abs, output, flags...)
	})
	return []string{program}, err
}

// once calls prepare at most once for a key, and remembers a failure too, unless ctx was its cause.
func once[T any](ctx context.Context, mu *sync.Mutex, prepared map[string]func() (T, error), key string, prepare func() (T, error)) (T, error) {
	mu.Lock()
	defer mu.Unlock()
	if prepared[key] == nil {
		prepared[key] = sync.OnceValues(prepare)
	}
	value, err := prepared[key]()
	if err != nil && ctx.Err() != nil {
		delete(prepared, key)
	}
	return value, err
}
