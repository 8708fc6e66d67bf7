// Package harness runs unsettle's scenarios from Go: in `go test` with [Test], or
// anywhere with [Load] or [Build]. [Hunt] needs no scenario. Package specs adapts it to Ginkgo.
//
// Runs are made on envtest or, with USE_EXISTING_CLUSTER=true, on the cluster of [Options.Context].
// The explorer, kind and Chaos Mesh belong to the command.
package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/unsettle-k8s/unsettle/internal/backend/gittree"
	"github.com/unsettle-k8s/unsettle/internal/backend/process"
	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/report"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
	"github.com/unsettle-k8s/unsettle/internal/scenario/scaffold"
)

// Options say what to test and how. The zero value takes it all from unsettle.yaml.
type Options struct {
	// Config is the config file. The default is the nearest unsettle.yaml at or above
	// each scenario, or for a built scenario the working directory.
	Config string
	// Set overrides variables, as --set does. No output has a value that may be secret.
	Set map[string]string
	// Deadline, unless it is 0, replaces that of every scenario.
	Deadline time.Duration
	// RealClock has every run wait on the real clock, as --clock real does. In-process controllers always do.
	RealClock bool
	// AllowSkips accepts, in CI too, scenarios that are skipped for lack of user namespaces or of a movable clock.
	AllowSkips bool
	// Parallel is the most runs at a time, each on its own control plane. The default is 1.
	Parallel int
	// Out, if set, is the folder for reports, histories and logs. The suites of one process add up in it.
	Out string
	// Progress receives notices, such as of a download. The default is os.Stderr.
	Progress io.Writer

	// InProcess has the controllers that run in this process, by their name in the config.
	// Each function adds its reconcilers and webhooks to a new manager, at every start
	// and after every crash. With Parallel above 1, several managers run at once.
	InProcess map[string]func(manager.Manager) error
	// Manager has the options of those managers. Its Scheme also serves [Apply].
	// Listeners, the logger and leader election are the harness's to set.
	Manager manager.Options
	// Manifests, with InProcess, take the place of a config file: they are
	// files, folders or kustomizations to install.
	Manifests []string

	// Environment is your suite's own, started or not. It is only read: runs are made on control planes
	// with its binaries, API server flags, CRDs and webhooks, or on its cluster if it uses an existing one.
	// With InProcess and no Config, it takes the place of a config file.
	Environment *envtest.Environment

	// Context is the kubeconfig's context to use if USE_EXISTING_CLUSTER or Environment asks for an
	// existing cluster. The current context is never taken.
	Context string
	// AllowNamespaces and AllowObjects name what runs may see and change there though they did
	// not create it, as --allow-namespace and --allow-object do.
	AllowNamespaces, AllowObjects []string
}

// scheme may be nil.
func (o Options) scheme() *runtime.Scheme {
	if o.Manager.Scheme == nil && o.Environment != nil {
		return o.Environment.Scheme
	}
	return o.Manager.Scheme
}

// A Suite is checked scenarios, and the control planes that they run on. Those
// start on first use, and are reused. It is safe for concurrent use.
type Suite struct {
	options Options
	sources []*load.Source
	began   time.Time

	mu     sync.Mutex
	pool   *runner.Pool
	output *report.Output
	report report.Report
	// unsaved is the first failure to save a run.
	unsaved error
}

// Load reads scenario files, and the scenarios in folders. Its error lists every mistake in them.
func Load(options Options, paths ...string) (*Suite, error) {
	return loadSuite(options, paths, map[string][]byte{})
}

// loadingBy says how to read files by the options.
func loadingBy(options Options, texts map[string][]byte) (load.Options, error) {
	loading := load.Options{
		Config: options.Config, Set: options.Set, Deadline: scenario.Duration(options.Deadline),
		InProcess: slices.Sorted(maps.Keys(options.InProcess)), Texts: texts, Output: process.Output, Export: gittree.Export,
		MissingConfig: scaffold.Options{Output: process.Output}.ConfigAt,
	}
	if options.RealClock {
		loading.Clock = scenario.Real
	}
	if env := options.Environment; env != nil {
		manifests, err := manifestsOf(env)
		if err != nil {
			return loading, fmt.Errorf("Options.Environment: %w", err)
		}
		loading.MoreManifests = func(given []*unstructured.Unstructured) []*unstructured.Unstructured {
			return lackedBy(given, manifests)
		}
		if options.Manifests == nil && options.Config == "" && len(options.InProcess) > 0 {
			options.Manifests = []string{}
		}
	}
	switch {
	case options.Parallel < 0 || options.Deadline < 0:
		return loading, errors.New("Options.Parallel and Options.Deadline cannot be negative")
	case options.Manifests != nil && (options.Config != "" || len(options.InProcess) == 0):
		return loading, errors.New("Options.Manifests goes with Options.InProcess, in place of Options.Config")
	case options.Manifests != nil:
		loading.Config = scenario.Absolute("Options")
		texts[loading.Config] = configText(loading.InProcess, options.Manifests)
	}
	return loading, nil
}

func loadSuite(options Options, paths []string, texts map[string][]byte) (*Suite, error) {
	if len(paths) == 0 {
		return nil, errors.New("there is no scenario to run")
	}
	loading, err := loadingBy(options, texts)
	if err != nil {
		return nil, err
	}
	sources, err := load.Load(paths, loading)
	if err != nil {
		return nil, err
	}
	return newSuite(options, sources)
}

func newSuite(options Options, sources []*load.Source) (*Suite, error) {
	for _, name := range slices.Sorted(maps.Keys(options.InProcess)) {
		if !slices.ContainsFunc(sources, func(s *load.Source) bool {
			return slices.ContainsFunc(s.Sample.Config.Controllers, func(c scenario.Controller) bool { return c.Name == name })
		}) {
			return nil, fmt.Errorf("Options.InProcess has %q, but the config has no controller of that name", name)
		}
	}
	return &Suite{options: options, sources: sources, began: time.Now()}, nil
}

// A Case is one scenario of a Suite.
type Case struct {
	// Name is the scenario's folder and name, as in "web/scale-up".
	Name   string
	Labels map[string]string

	suite  *Suite
	source *load.Source
}

// Cases lists the suite's scenarios, in the order in which they were given.
func (s *Suite) Cases() (cases []Case) {
	for _, source := range s.sources {
		cases = append(cases, Case{Name: source.ID(), Labels: maps.Clone(source.Sample.Labels), suite: s, source: source})
	}
	return cases
}

// Run makes one run of the scenario.
func (c Case) Run(ctx context.Context) Result {
	job := runner.Job{Source: c.source, AsWritten: true}
	pool, err := c.suite.begin(&job)
	if err != nil {
		return resultOf(report.NewRun(job.Unmade(err), "").Result)
	}
	return resultOf(c.suite.save(pool.Run(ctx, job)))
}

func (s *Suite) begin(job *runner.Job) (*runner.Pool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	pool, err := s.start()
	if err != nil {
		return nil, err
	}
	if s.report.Runs++; s.output != nil {
		job.Dir = s.output.RunDir(s.report.Runs, job.Source)
	}
	return pool, nil
}

// start opens the output and makes the pool, unless that has been done.
func (s *Suite) start() (_ *runner.Pool, err error) {
	if s.options.Out != "" && s.output == nil {
		if s.output, err = report.NewOutput(s.options.Out); err != nil {
			s.output = nil
			return nil, err
		}
	}
	progress := cmp.Or(s.options.Progress, io.Writer(os.Stderr))
	if s.output != nil {
		if err := s.output.Claim(progress); err != nil {
			return nil, err
		}
	}
	if s.pool == nil {
		options := runner.Options{
			Parallel: cmp.Or(s.options.Parallel, 1), Progress: progress, InProcess: s.options.functions(),
		}
		if options.Backend, err = backendOf(s.options); err != nil {
			return nil, err
		}
		if real := options.Backend.Real; real != nil {
			options.Parallel = 1
			fmt.Fprintf(options.Progress, "Using the existing cluster at %s. %s\n", real.Config.Host, real.Permit.Notice())
		}
		options.FitTo(s.sources)
		pool, err := runner.NewPool(options)
		if err != nil {
			return nil, err
		}
		s.pool = pool
		if s.output != nil {
			s.report = s.output.Resume()
		}
	}
	return s.pool, nil
}

func (s *Suite) save(result *finished.Run) report.Result {
	run := report.NewRun(result, "")
	run.DoubtSkip(s.options.AllowSkips)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.output != nil {
		saved, err := s.output.SaveRun(run)
		s.report.Results, s.unsaved = append(s.report.Results, saved), cmp.Or(s.unsaved, err)
	}
	return run.Result
}

// Close stops the control planes and writes the reports. No run may be in progress.
func (s *Suite) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pool != nil {
		s.pool.Close()
		s.pool = nil
	}
	if s.output == nil {
		return nil
	}
	defer s.output.Release()
	s.report.Seconds += report.Seconds(time.Since(s.began))
	s.began = time.Now()
	return errors.Join(s.unsaved, s.output.SaveReport(s.report))
}
