// Package tryout starts the ways to set a project up that its files suggest, and keeps the one that works.
package tryout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"path/filepath"
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/backend/counters"
	"github.com/unsettle-k8s/unsettle/internal/backend/process"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
	"github.com/unsettle-k8s/unsettle/internal/scenario/scaffold"
)

// mostPlans bounds those that are tried.
const mostPlans = 5

// Options say how to try a project.
type Options struct {
	Load load.Options
	// Subjects, if any, are files of samples to try in place of the project's.
	Subjects []string
	Progress io.Writer
}

// A Choice is the plan that got furthest.
type Choice struct {
	scaffold.Plan
	// Reconciles is set if its controller did something about a sample, and Healthy has the samples that it brought to health.
	Reconciles bool
	Healthy    []string
	// Obstacle is the one thing in the way of that, if none became healthy.
	Obstacle string
	// Mends says what was added to the plan, and why.
	Mends []string

	// lacking is set if the obstacle may be the plan's fault.
	lacking bool
	// nodes is what the plan's Cluster says.
	nodes scenario.Cluster
}

// Reasons says what was chosen and why, a line for each part.
func (c Choice) Reasons() []string {
	lines := slices.Concat(c.Plan.Reasons(), c.Mends)
	if len(c.Healthy) > 0 {
		lines = append(lines, "These samples became healthy, and reached the most: "+strings.Join(c.Healthy, ", ")+".")
	}
	return lines
}

func (c Choice) progress() int {
	switch {
	case len(c.Healthy) > 0:
		return 3
	case c.Reconciles && !c.lacking:
		return 2
	case c.Reconciles:
		return 1
	}
	return 0
}

// Choose tries plans for the project in dir, until one is plainly the right one. If ctx ends first, it returns the best so far.
func Choose(ctx context.Context, dir string, plans iter.Seq[scaffold.Plan], options Options) (best Choice) {
	tried := 0
	for plan := range plans {
		choice := Choice{Plan: plan}
		if err := choice.try(ctx, dir, options); err != nil {
			choice.Obstacle = err.Error()
		}
		if tried++; tried == 1 || choice.progress() > best.progress() {
			best = choice
		}
		if best.progress() >= 2 || tried == mostPlans || ctx.Err() != nil {
			break
		}
	}
	return best
}

// A bench runs the samples of one plan.
type bench struct {
	Options
	dir  string
	pool *runner.Pool
}

func (c *Choice) try(ctx context.Context, dir string, options Options) error {
	if len(c.Controllers) == 0 {
		return errors.New("nothing shows how the controller is started")
	}
	b := &bench{Options: options}
	b.dir = scenario.Absolute(dir)
	stub, err := b.load(c.Plan)
	if err != nil {
		return err
	}
	subjects := c.Candidates
	if len(options.Subjects) > 0 {
		subjects = scaffold.SamplesAt(options.Subjects, stub.Sample.Config.Install.Objects).Subjects
	}
	if len(subjects) == 0 {
		return errors.New(strings.Join(append([]string{"there is no sample to try it with"}, c.LeftOut[:min(1, len(c.LeftOut))]...), "; "))
	}
	fmt.Fprintf(options.Progress, "Trying %s with %s\n", strings.Join(programsOf(c.Plan), ", "), cmp.Or(manifestsOf(c.Plan), "no manifests"))
	if err := b.open(c.Plan, stub); err != nil {
		return err
	}
	defer b.pool.Close()
	if err := b.build(ctx, stub); err != nil {
		return err
	}
	outcomes := b.runAll(ctx, c, subjects)
	if len(outcomes) == 0 {
		return errors.New("the time ran out before a sample had been tried")
	}
	c.weigh(dir, outcomes, len(options.Subjects) == 0)
	return nil
}

func programsOf(plan scaffold.Plan) (programs []string) {
	for _, c := range plan.Controllers {
		if program := c.Build + strings.Join(c.Command, " "); !slices.Contains(programs, program) {
			programs = append(programs, program)
		}
	}
	return programs
}

func manifestsOf(plan scaffold.Plan) string {
	var names []string
	for _, m := range plan.Manifests {
		names = append(names, m.String())
	}
	return strings.Join(names, ", ")
}

// load returns an empty scenario that has a plan's config.
func (b *bench) load(plan scaffold.Plan) (*load.Source, error) {
	options := b.Load
	options.Config = filepath.Join(b.dir, scaffold.ConfigFile)
	stub := options.Config + ".try"
	options.Texts = map[string][]byte{
		options.Config: plan.Config(),
		stub:           load.Stub(options.Config),
	}
	sources, err := load.Load([]string{stub}, options)
	if sources == nil { // with an error as well, a variable is unused; the samples may use it
		return nil, errors.New(cmp.Or(strings.Join(plan.ToDo, " "), firstLine(err.Error())))
	}
	return sources[0], nil
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

// open keeps a program that is only a guess from the network and from writing to the project.
func (b *bench) open(plan scaffold.Plan, stub *load.Source) (err error) {
	sources := []*load.Source{stub}
	options := runner.Options{Parallel: runner.SearchParallel(sources, false), Progress: io.Discard, Meter: &counters.Meter{}}
	options.FitTo(sources)
	if slices.ContainsFunc(plan.Controllers, func(c scaffold.Controller) bool { return c.Guessed }) {
		if err := process.Isolation(); err != nil {
			return fmt.Errorf("%s is only a guess, and so is started only in private namespaces, of which this machine has none (%w); if it is the controller, take `isolate: true` out of the config", programsOf(plan)[0], err)
		}
		options.ReadOnly = b.dir
	}
	options.Progress = b.Progress
	b.pool, err = runner.NewPool(options)
	return err
}

// build refuses a program that cannot be a controller: it may be a tool that publishes a release.
func (b *bench) build(ctx context.Context, stub *load.Source) error {
	for _, c := range stub.Sample.Config.Controllers {
		if len(c.Command) > 0 {
			continue
		}
		switch isClient, err := b.pool.LinksClient(ctx, c.Program); {
		case ctx.Err() != nil:
			return fmt.Errorf("the time ran out while %s was being built", scenario.Display(c.Build.Abs))
		case err != nil:
			return fmt.Errorf("%w\nIf it needs generated code, make that first. If it needs tags, give it `buildFlags: [-tags=NAME]`", err)
		case !isClient:
			return fmt.Errorf("%s links no client of Kubernetes, so it was not started; name the controller's package under `build`", scenario.Display(c.Build.Abs))
		}
	}
	return nil
}
