package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/unsettle-k8s/unsettle/internal/clock"
	"github.com/unsettle-k8s/unsettle/internal/edge/fault"
	"github.com/unsettle-k8s/unsettle/internal/edge/proxy"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/step"
	"github.com/unsettle-k8s/unsettle/internal/wait"
)

// These bound the memory that a controller can use up by flooding the API.
const (
	maxEntries    = 500_000
	maxWrittenMiB = 128
)

var errFull = errors.New("the history grew")

// bind gives the job's scenario the run's variables.
func (r *run) bind() (err error) {
	r.scenario, err = r.job.Source.Bind(r.vars.get)
	return cmp.Or(err, r.vars.err)
}

// setUp brings the run to the point where its first step can be taken.
func (r *run) setUp(ctx context.Context) error {
	vars := newRunVars(r.log.Namespace(), filepath.Join(r.pool.dir, r.log.Namespace()))
	vars.fakes = r.job.Source.Sample.Fakes
	r.vars = vars
	r.onTearDown(vars.release)
	if err := r.bind(); err != nil {
		return err
	}
	s, backend := r.scenario, &r.pool.Backend
	r.log.Limit(maxEntries, func() { r.abort(fmt.Errorf("%w past %d entries", errFull, maxEntries)) })

	r.fleet = &fleet{scenario: s, log: r.log, gateway: r.worker.webhooks, known: &r.pool.watches, file: r.job.Source.File(), meter: r.pool.Meter}
	r.node = &node{scenario: s, log: r.log, abort: r.abort, stop: func() {}}
	if r.job.Link != nil && !readsEvents(s) {
		r.node.audience = &audience{log: r.log}
	}
	all, timing := system{r.worker.cluster, r.fleet, r.node}, wait.Options{
		RealClock: realClock(r.job, r.worker.cluster), Patience: time.Duration(s.Patience),
		Deadline: time.Duration(s.Deadline), Quiet: time.Duration(s.Quiet), Ignore: s.Ignore,
		RealCluster: backend.Real != nil, Debugging: hasExternal(s.Config), Hasty: r.job.Hasty,
		MayLoop: slices.Contains(s.Disable, scenario.Settles),
	}
	var followed *clock.Clock
	if timing.RealClock == nil {
		timing.Mover, followed = all, r.log.Clock
		r.onTearDown(func() { r.worker.cluster.SetTime(0) })
	}
	r.wait = wait.New(r.log, all, timing)
	faults := fault.New(r.log, fault.Hooks{Crash: r.fleet.crash, PodsChanged: r.node.recheck, Mistake: r.abort, Answering: r.wait.Answering})
	if r.job.Seed != 0 {
		faults.Jitter = fault.NewJitter(r.job.Seed)
	}
	if hasExternal(s.Config) {
		faults.HoldLimit = wait.Forever
	}
	r.fleet.wait, r.node.wait, r.node.faults = r.wait, r.wait, faults

	api, err := proxy.Start(r.worker.upstream, r.worker.cluster.Certs, faults, r.log)
	if err != nil {
		return err
	}
	r.onTearDown(api.Close, faults.Close)
	api.Limit(maxWrittenMiB<<20, func() { r.abort(fmt.Errorf("%w past %d MiB of objects", errFull, maxWrittenMiB)) })
	if !readsLeases(s, r.log.Kinds()) {
		api.AnswerRenewals()
	}
	if err := prepareNamespace(ctx, r.worker.admin, api.As(history.Setup), r.log.Namespace(), s.Config); err != nil {
		return fmt.Errorf("preparing the run's namespace: %w", err)
	}
	if err := r.startGuard(ctx, api); err != nil {
		return err
	}
	if backend.hasStandIns(s) {
		if r.node.standIns, err = r.worker.installStandIns(ctx, backend.Real); err != nil {
			return err
		}
	}
	fakes, err := r.startFakes(ctx, vars, faults, api)
	if err != nil {
		return err
	}
	r.fleet.fakes, r.fleet.launcher = fakes, launcher{pool: r.pool, scenario: s, vars: vars, dial: r.fleet.dial, fakes: fakes, clock: followed}
	r.fleet.install = func(ctx context.Context, from, to *scenario.Config) error {
		return r.install(ctx, api.As(history.Setup), from, to)
	}
	if err := r.fleet.declare(ctx, api, r.abort); err != nil {
		return err
	}
	stopNode, err := r.node.start(ctx, api, r.worker.admin, backend, r.pool.Progress)
	if r.onTearDown(stopNode...); err != nil {
		return err
	}
	if err := r.startScheduler(ctx); err != nil {
		return err
	}
	if err := noteBefore(ctx, r.log, api.As(history.Setup), s); err != nil {
		return err
	}

	r.stage = Stage{Log: r.log, API: api, Scenario: s, Var: vars.get}
	world := step.World{
		Scenario: s, Log: r.log, Wait: r.wait, Faults: faults, Controllers: r.fleet, SetPace: r.node.setting.Store, ChangeFake: fakes.Change,
		PauseManager: r.worker.cluster.PauseControllerManager, As: api.As, FollowCRD: r.worker.recorder.Follow,
		ChaosMesh: backend.hasChaosMesh(), Seed: r.job.Seed, Patient: r.job.Patient, Evidence: r.job.Evidence, Abort: r.abort,
		LoseNode: r.node.lose,
	}
	if backend.Real != nil {
		world.Real = r.worker.cluster.Config
	}
	if r.steps, err = step.NewTaker(world); err != nil {
		return err
	}
	if backend.Real != nil {
		r.onTearDown(func() {
			if err := r.steps.RestoreNodes(context.WithoutCancel(ctx)); err != nil {
				fmt.Fprintf(r.pool.Progress, "A node is left cordoned or stopped: %v\n", err)
			}
		})
	}
	r.onTearDown(r.fleet.takeWebhooks(faults), r.fleet.stop)
	go r.wait.MeasureLoad(ctx)
	if err := r.fleet.start(ctx, r.fleet.controllers, ""); err != nil {
		return err
	}
	if why := r.wait.ChooseClock(); why != nil {
		r.log.SetRealClock(why.Error())
		if _, told := r.pool.told.LoadOrStore(why.Error(), true); !told && !errors.Is(why, errRealClock) {
			fmt.Fprintf(r.pool.Progress, "The clock is real: %v\n", why)
		}
	}
	return nil
}

// noteBefore lets the scenario's checks see the objects that were there before the run. Of those in
// a namespace it takes only the ones that the checks name, as a shared cluster has others' secrets.
func noteBefore(ctx context.Context, log *history.Log, config *rest.Config, s *scenario.Scenario) error {
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	var before []*unstructured.Unstructured
	names, mentioned := s.Reads()
	listed := map[schema.GroupKind]bool{}
	for _, name := range names {
		kind, ok := log.Kinds().Find(name)
		if !ok || !kind.Watchable || listed[kind.GroupKind()] {
			continue
		}
		listed[kind.GroupKind()] = true
		list, err := kind.Client(client, metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
		if err != nil {
			return fmt.Errorf("listing %s: %w", kind.GroupResource(), err)
		}
		for _, object := range list.Items {
			if object.SetManagedFields(nil); !kind.Namespaced || strings.Contains(mentioned, object.GetName()) {
				before = append(before, &object)
			}
		}
	}
	log.SetBefore(before)
	return nil
}

func readsLeases(s *scenario.Scenario, catalog kinds.Catalog) bool {
	names, _ := s.Reads()
	return slices.ContainsFunc(names, func(name string) bool {
		kind, _ := catalog.Find(name)
		return kind.GroupResource() == coordinationv1.Resource("leases")
	})
}

func hasExternal(config *scenario.Config) bool {
	return slices.ContainsFunc(config.Controllers, func(c scenario.Controller) bool { return c.External })
}
