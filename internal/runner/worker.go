package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/unsettle-k8s/unsettle/internal/backend/certs"
	"github.com/unsettle-k8s/unsettle/internal/backend/cluster"
	"github.com/unsettle-k8s/unsettle/internal/backend/recorder"
	"github.com/unsettle-k8s/unsettle/internal/edge/proxy"
	"github.com/unsettle-k8s/unsettle/internal/edge/realnode/standin"
	"github.com/unsettle-k8s/unsettle/internal/edge/webhook"
	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// A worker owns one control plane, and makes one run at a time on it.
type worker struct {
	// fit is equal for configs that can share a worker.
	fit      string
	cluster  *cluster.Cluster
	recorder *recorder.Recorder
	upstream *proxy.Upstream
	// webhooks must listen where the API server can reach it.
	webhooks *webhook.Gateway
	admin    kubernetes.Interface
	// manifests are those that its own cluster has now. It is spoiled once they are not those that it began with.
	manifests []*unstructured.Unstructured
	spoiled   bool
	// installed has the manifests that a real cluster lacked.
	installed []*unstructured.Unstructured
	// standIns is set once a real cluster's nodes have their program.
	standIns *standin.Machines
	// release is the API server's version, if it told.
	release string
	// chain is the run in progress or, between jobs, the one that was left going.
	chain *chain

	// alive ends, with the cause, when the worker can no longer be trusted.
	alive context.Context
	fail  context.CancelCauseFunc
	// interrupted reports whether the user has asked to stop.
	interrupted func() bool
	// verdictStands is set once the present run's verdict has been shown, and nothing can take it back.
	verdictStands bool
}

func (p *Pool) startWorker(ctx context.Context, config *scenario.Config, fit string) (w *worker, err error) {
	w = &worker{fit: fit}
	if w.webhooks, err = webhook.Start(p.Backend.callBack(), config.Install.Routes); err != nil {
		return nil, err
	}
	start := w.startOwn
	if p.Backend.Real != nil {
		start = w.joinReal
	}
	if err = start(ctx, p, config); err == nil {
		err = w.connect(ctx, p.Backend.Real)
	}
	if err != nil {
		w.stop()
		return nil, err
	}
	return w, nil
}

func (w *worker) startOwn(ctx context.Context, p *Pool, config *scenario.Config) error {
	binaries, err := p.controlPlane(ctx, config)
	if err != nil {
		return err
	}
	w.manifests = w.webhooks.RedirectOwn(&config.Install.Project)
	if w.cluster, err = cluster.Start(ctx, binaries, slices.Concat(w.manifests, ownObjects(config)), p.Parallel, p.Backend.APIServerFlags...); err != nil {
		return err
	}
	w.alive, w.fail = context.WithCancelCause(w.cluster.Alive())
	if err := w.webhooks.HandBack(ctx, w.cluster.Config, &config.Install.Project); err != nil {
		return err
	}
	w.cluster.Egress.Lead(w.webhooks.Dial)
	w.recorder, err = recorder.Start(w.alive, w.cluster.Config, w.fail)
	return err
}

// ownObjects are those that the controllers' processes would find of themselves. A real cluster gets none, as it may have the true ones.
func ownObjects(config *scenario.Config) (objects []*unstructured.Unstructured) {
	pods := podsOf(config)
	for _, c := range config.Controllers {
		objects = append(objects, config.Install.Managers[c.Name].Likenesses(pods[c.Name])...)
	}
	return objects
}

// podsOf has the names of the processes of each controller that has a Deployment.
func podsOf(config *scenario.Config) map[string][]string {
	pods := map[string][]string{}
	for _, c := range config.Controllers {
		if _, deployed := config.Install.Managers[c.Name]; !deployed {
			continue
		}
		if c.Replicas <= 1 {
			pods[c.Name] = []string{c.Name}
			continue
		}
		for replica := range c.Replicas {
			pods[c.Name] = append(pods[c.Name], history.ProcessName(c.Name, replica+1))
		}
	}
	return pods
}

func (w *worker) joinReal(ctx context.Context, p *Pool, config *scenario.Config) error {
	pair, err := certs.Loopback()
	if err != nil {
		return err
	}
	admin := rest.CopyConfig(p.Backend.Real.Config)
	admin.QPS, admin.WarningHandler = -1, rest.NoWarnings{}
	fmt.Fprintln(p.Progress, "Installing the manifests; the garbage collector takes up to 30s to notice new kinds")
	external, err := cluster.Join(ctx, admin, w.webhooks.Redirect(&config.Install.Project))
	if err != nil {
		return err
	}
	if len(external.Found) > 0 {
		fmt.Fprintf(p.Progress, "The cluster's own are used in place of %s\n", strings.Join(external.Found, ", "))
	}
	w.cluster = cluster.Borrow(admin, pair, func() {
		if p.Backend.Real.Disposable && ctx.Err() != nil {
			return
		}
		err := external.Leave()
		if w.standIns != nil {
			err = errors.Join(err, w.standIns.Remove(context.WithoutCancel(ctx)))
		}
		if err != nil {
			fmt.Fprintln(p.Progress, err)
		}
	})
	w.alive, w.fail = context.WithCancelCause(w.cluster.Alive())
	w.installed = external.Created
	w.recorder, err = recorder.Share(w.alive, admin, external.Created, w.fail)
	return err
}

func (w *worker) connect(ctx context.Context, real *RealCluster) (err error) {
	config := rest.CopyConfig(w.cluster.Config)
	if w.upstream, err = proxy.Connect(config); err != nil {
		return err
	}
	config.ContentType = runtime.ContentTypeProtobuf
	if w.admin, err = kubernetes.NewForConfig(config); err != nil {
		return err
	}
	w.release = releaseOf(ctx, w.admin)
	if real != nil && real.Shell != nil {
		return cluster.AwaitNodes(ctx, w.admin)
	}
	return nil
}

func (w *worker) installStandIns(ctx context.Context, real *RealCluster) (*standin.Machines, error) {
	if w.standIns != nil {
		return w.standIns, nil
	}
	nodes, err := w.admin.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	w.standIns, err = standin.Install(ctx, real.Shell, nodes.Items)
	return w.standIns, err
}

// stop also undoes a start that failed half-way.
func (w *worker) stop() {
	if w.chain != nil {
		w.chain.tearDown()
	}
	if w.cluster != nil {
		w.fail(context.Canceled)
		w.cluster.Stop()
	}
	w.webhooks.Close()
}

// errUnswept is that of a job which found its worker unfit, and so was not begun.
var errUnswept = errors.New("an earlier run could not be cleaned up")

// run makes a run, and cleans up after it unless it is left to the next job. The worker is reusable if that went well.
func (w *worker) run(ctx context.Context, pool *Pool, job Job) (result *finished.Run, reusable bool) {
	w.interrupted, w.verdictStands = func() bool { return ctx.Err() != nil }, false
	if w.chain.suits(job) {
		result = w.chain.perform(ctx, job)
	}
	if result == nil || errors.Is(result.Err, errSpoiled) {
		if w.chain != nil && !w.endRun(ctx, pool, nil) {
			return job.Unmade(errUnswept), false
		}
		w.chain = &chain{run: newRun(w, pool, job)}
		result = w.chain.begin(ctx)
	}
	if err := cmp.Or(context.Cause(ctx), context.Cause(w.alive)); err != nil && !w.verdictStands {
		result.Err = err
	}
	if job.Link != nil && w.chain.goesOn(result) {
		return result, true
	}
	return result, w.endRun(ctx, pool, result)
}

// endRun stops what a run started, and sweeps up. It reports whether that left no trace. result, if set, gets the last of the logs.
func (w *worker) endRun(ctx context.Context, pool *Pool, result *finished.Run) bool {
	r := w.chain.run
	w.chain = nil
	r.tearDown()
	if result != nil && r.fleet != nil {
		result.Logs = r.fleet.logs()
	}
	real := pool.Backend.Real
	if real == nil || (real.Disposable && w.interrupted()) {
		sweeping, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(w.alive, cancel)()
		return !w.spoiled && ctx.Err() == nil && w.alive.Err() == nil && w.recorder.Sweep(sweeping) == nil
	}
	// The cluster stays, so this must be done even after an interrupt.
	err := w.recorder.Sweep(w.alive)
	if left := w.recorder.Leftovers(); err != nil && len(left) > 0 {
		fmt.Fprintf(pool.Progress, "Could not clean up after %s: %v\nLeft on the cluster: %s\n", r.job.Source.ID(), err, strings.Join(left, ", "))
	}
	return err == nil && ctx.Err() == nil && w.alive.Err() == nil
}
