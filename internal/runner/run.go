package runner

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/unsettle-k8s/unsettle/internal/backend/controller"
	"github.com/unsettle-k8s/unsettle/internal/edge/fault"
	"github.com/unsettle-k8s/unsettle/internal/edge/outside"
	"github.com/unsettle-k8s/unsettle/internal/edge/proxy"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/wait"
)

// lastChance lets what is under way at the deadline finish before it is judged.
const lastChance = 2 * time.Second

// A run is one scenario on one worker, in a namespace of its own.
type run struct {
	worker    *worker
	pool      *Pool
	job       Job
	namespace string
	scenario  *scenario.Scenario
	result    *Result

	log           *history.Log
	vars          *runVars
	starvation    wait.Starvation
	cursor        *cursor
	quiet         *wait.Monitor
	faults        *fault.Engine
	proxy         *proxy.Proxy
	fakes         *outside.Services
	node          *node
	user          *user
	controllers   []*controller.Controller
	managerPaused bool
	// lives counts the starts of controllers.
	lives atomic.Int64

	// abort ends the run early, from any goroutine.
	abort    context.CancelCauseFunc
	cleanups []func()
}

func newRun(w *worker, pool *Pool, job Job) *run {
	return &run{worker: w, pool: pool, job: job, namespace: "unsettle-" + rand.String(8), result: &Result{Job: job}}
}

// perform is the whole story of a run.
func (r *run) perform(ctx context.Context) *Result {
	ctx, r.abort = context.WithCancelCause(ctx)
	defer r.tearDown()
	sample := r.job.Source.Sample
	r.log = r.worker.recorder.Begin(r.namespace, sample.Kinds, sample.Config.Install.Objects)

	h, err := r.play(ctx)
	if h == nil {
		h = r.log.History(history.CutShort)
	}
	if err == nil {
		r.result.Judgement, err = oracle.Judge(h, r.scenario)
	}
	r.result.Scenario, r.result.History, r.result.Took, r.result.Err = r.scenario, h, r.log.Now(), err
	r.afterJudging()
	return r.result
}

// play returns the history to judge, or nil if that is whatever the log holds.
func (r *run) play(ctx context.Context) (*history.History, error) {
	if err := r.setUp(ctx); err != nil {
		return nil, causeOr(ctx, err)
	}
	var h *history.History
	owed, err := r.takeSteps(ctx)
	owed = owed && !r.freezesAtStep()
	if err == nil && owed {
		err = r.endFaults(ctx)
	}
	if err == nil && owed {
		h, err = r.conclude(ctx)
	}
	// From here on, an exit is the controller's failure and not the environment's.
	if err = causeOr(ctx, err); errors.Is(err, controller.ErrExited) {
		return nil, nil
	}
	return h, err
}

// causeOr prefers the reason why ctx ended to the error that this led to.
func causeOr(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// endFaults puts right everything that the steps left wrong, permanent faults aside.
func (r *run) endFaults(ctx context.Context) error {
	// The controller may not yet have come to what the last step set in motion.
	if r.faults.Pending() {
		r.quiet.Wait(ctx, wait.Settled, r.log.Now()+time.Duration(r.scenario.Deadline))
	}
	if err := r.healTransient(); err != nil {
		return err
	}
	if !r.managerPaused && !slices.ContainsFunc(r.controllers, (*controller.Controller).Stopped) {
		return nil
	}
	// As a step, so that the deadline starts from here.
	r.log.Add(history.Entry{Step: &history.Step{Where: r.scenario.Pos.String(), Text: "start what was left stopped", Acts: true}})
	r.pauseManager(false)
	return r.control(&scenario.Control{Do: scenario.Start})
}

func (r *run) pauseManager(paused bool) {
	r.managerPaused = paused
	r.worker.cluster.PauseControllerManager(paused)
}

// conclude waits until it is quiet and nothing is owed, or until the deadline.
func (r *run) conclude(ctx context.Context) (*history.History, error) {
	for ctx.Err() == nil {
		deadline := r.deadline(0)
		limit, overdue := deadline.at, r.log.Now() >= deadline.at
		if overdue {
			r.quiet.Look(func(t *wait.Tracker) { limit = r.log.Now() + r.lastChance() + t.Silence() })
		}
		if !r.quiet.Wait(ctx, wait.Final, limit) {
			switch deadline = r.deadline(0); {
			case !overdue || r.log.Now() < deadline.at:
				continue
			case deadline.excuse != "":
				return r.excuse(deadline.missed("things were still happening at the deadline"))
			}
			return r.log.History(history.Restless), nil
		}
		_, grew := r.log.Since(0)
		h := r.log.History(history.Quiet)
		owed, err := oracle.Owed(h, r.scenario)
		switch {
		case err != nil || len(owed) == 0 || (overdue && deadline.excuse == ""):
			return h, err
		case overdue:
			return r.excuse(deadline.missed(owed[0].Message))
		}
		// Silence alone can settle a debt: a refused write that is not sent again is not stuck.
		r.sleep(ctx, grew, min(deadline.at, r.log.Now()+wait.FinalWindow))
	}
	return nil, ctx.Err()
}

// excuse ends a run in which only safety can be judged.
func (r *run) excuse(why unmet) (*history.History, error) {
	r.log.Add(history.Entry{Step: &history.Step{Where: r.scenario.Pos.String(), Unmet: string(why)}})
	return nil, nil
}

// sleep waits for the log to grow, but not past a time in it.
func (r *run) sleep(ctx context.Context, grew <-chan struct{}, until time.Duration) {
	select {
	case <-grew:
	case <-time.After(until - r.log.Now()):
	case <-ctx.Done():
	}
}

func (r *run) onTearDown(cleanup func()) { r.cleanups = append(r.cleanups, cleanup) }

func (r *run) tearDown() {
	for _, cleanup := range slices.Backward(r.cleanups) {
		cleanup()
	}
	r.abort(nil)
	r.pauseManager(false)
}
