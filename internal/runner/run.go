package runner

import (
	"context"
	"errors"
	"slices"

	utilrand "k8s.io/apimachinery/pkg/util/rand"

	"github.com/unsettle-k8s/unsettle/internal/advice"
	"github.com/unsettle-k8s/unsettle/internal/backend/controller"
	"github.com/unsettle-k8s/unsettle/internal/blame"
	"github.com/unsettle-k8s/unsettle/internal/edge/proxy"
	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/step"
	"github.com/unsettle-k8s/unsettle/internal/wait"
)

// A run is one scenario on one worker, in a namespace of its own.
type run struct {
	worker   *worker
	pool     *Pool
	job      Job
	scenario *scenario.Scenario
	vars     *runVars

	log   *history.Log
	wait  *wait.Waiter
	steps *step.Taker
	fleet *fleet
	node  *node
	stage Stage
	// guard is nil on a cluster of the harness's own.
	guard *proxy.Guard

	// life may outlast a job, in a chain. abort ends it early, from any goroutine.
	life     context.Context
	abort    context.CancelCauseFunc
	cleanups []func()
}

func newRun(w *worker, pool *Pool, job Job) *run {
	r, sample := &run{worker: w, pool: pool, job: job}, job.Source.Sample
	r.life, r.abort = context.WithCancelCause(w.alive)
	r.log = w.recorder.Begin("unsettle-"+utilrand.String(8), sample.Kinds, sample.Config.Install.Objects)
	return r
}

// perform is the whole story of a run. prepare brings it to the point where the job's steps can be taken.
func (r *run) perform(outer context.Context, prepare func(context.Context) error) *finished.Run {
	defer context.AfterFunc(outer, func() { r.abort(context.Cause(outer)) })()
	ctx, start, resumed := r.life, r.log.Now(), r.steps != nil

	var h *history.History
	err := prepare(ctx)
	began := err == nil || resumed
	if err == nil {
		h, err = r.play(ctx)
	}
	if ctx.Err() != nil {
		h, err = nil, context.Cause(ctx)
	}
	// Once the steps have begun, an exit is the controller's failure and not the environment's.
	if began && errors.Is(err, controller.ErrExited) {
		err = nil
	}
	// A loop over a large object fills the history before its time is up.
	if began && errors.Is(err, errFull) && r.wait.Circling() {
		r.log.Add(history.Entry{Step: &history.Step{Where: r.scenario.Pos.String(), Unmet: err.Error(), Abandons: true}})
		h, err = r.log.History(history.Restless), nil
	}
	if h == nil {
		h = r.log.History(history.CutShort)
	}

	result := r.job.Unmade(err)
	result.Scenario, result.History, result.Took = r.scenario, h, r.log.Real(r.log.Now())-r.log.Real(start)
	if why, impossible := errors.AsType[step.Impossible](err); impossible {
		result.Skip, result.Err = string(why), nil
		result.Forced = !r.pool.choseRealClock(r.job)
		return result
	}
	if refusal, refused := errors.AsType[proxy.Refusal](err); refused {
		result.Guarded, result.Err = true, nil
		result.Doubts = []oracle.Doubt{{Message: string(refusal)}}
		return result
	}
	if r.fleet != nil {
		result.Logs, result.Reached = r.fleet.logs(), r.fleet.reached()
		blame.PlacePanics(h, result.Logs)
	}
	if err == nil {
		result.Judgement, result.Err = r.job.Evidence.Judge(h, r.scenario)
	}
	if r.guard != nil {
		result.AllowFor(r.guard.Obstacles(), h)
	}
	if r.fleet != nil && r.job.Link == nil {
		result.Notes = append(result.Notes, advice.Diagnose(h, r.scenario, result.Logs, result.Verdict() == oracle.Pass)...)
	}
	if began {
		result.Notes = slices.Concat(r.steps.Notes(), result.Notes)
		if real := r.pool.Backend.Real; r.node.standIns != nil && !real.StandIns {
			result.Notes = append(result.Notes, "Its pods were stand-ins, as "+real.needs(r.scenario).StandIns+" needs them.")
		}
		result.Versions = r.versions(ctx)
		r.showFailure(result)
	}
	return result
}

// play takes the steps and waits for the end. It returns no history if the run was cut short.
func (r *run) play(ctx context.Context) (h *history.History, err error) {
	r.node.brisk.Store(r.job.Link != nil && !r.job.Patient && !hingesOnPods(r.scenario))
	goOn, since, err := r.act(ctx)
	if !goOn || r.freezesAtStep() {
		return nil, err
	}
	if r.job.Then != nil {
		r.job.Then(ctx, r.stage)
	}
	if err := r.steps.Finish(ctx); err != nil {
		return nil, err
	}
	rest := r.wait.Rest(ctx, wait.Final, since, func() string {
		var unmet []oracle.Violation
		h = r.log.History(history.Quiet)
		if unmet, err = r.job.Evidence.Unmet(h, r.scenario); err != nil || len(unmet) == 0 {
			return ""
		}
		return unmet[0].Message
	})
	if h != nil {
		h.Recoveries = r.log.Recoveries() // the last is known only once that history has been found right
	}
	if rest.Restless {
		h, rest.Unmet = r.log.History(history.Restless), "things were still happening at the deadline"
	}
	if rest.Unmet != "" && rest.Limit.Unfair != "" {
		r.log.Add(history.Entry{Step: &history.Step{Where: r.scenario.Pos.String(), Unmet: rest.Unmet + ", but " + rest.Limit.Unfair}})
		return nil, nil
	}
	return h, err
}

// freezesAtStep reports whether a step has found the controller wrong, and the user wants to see that before any fault is healed.
func (r *run) freezesAtStep() bool {
	return r.pool.Backend.Freeze && slices.ContainsFunc(r.log.Entries(), func(e history.Entry) bool {
		return e.Step != nil && (e.Step.Broken != "" || e.Step.Differs != "")
	})
}

// showFailure lets the user look at a run that did not pass, before anything is torn down.
func (r *run) showFailure(result *finished.Run) {
	backend := &r.pool.Backend
	if backend.OnResult != nil {
		backend.OnResult(result)
	}
	if result.Verdict() == oracle.Pass {
		return
	}
	if backend.OnFailure == nil || r.worker.interrupted() {
		return
	}
	r.worker.verdictStands = true
	if backend.Freeze {
		r.node.stop()
		defer r.fleet.freeze()()
		r.worker.cluster.PauseControllerManager(true)
	}
	backend.OnFailure(result, r.worker.cluster.Config)
}

func (r *run) onTearDown(cleanup ...func()) { r.cleanups = append(r.cleanups, cleanup...) }

func (r *run) tearDown() {
	for _, cleanup := range slices.Backward(r.cleanups) {
		cleanup()
	}
	r.abort(nil)
	r.worker.cluster.PauseControllerManager(false)
}
