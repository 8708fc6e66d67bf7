package runner

import (
	"context"
	"net"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/unsettle-k8s/unsettle/internal/assets"
	"github.com/unsettle-k8s/unsettle/internal/cluster"
	"github.com/unsettle-k8s/unsettle/internal/proxy"
	"github.com/unsettle-k8s/unsettle/internal/recorder"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/webhook"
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

	// alive ends, with the cause, when the worker can no longer be trusted.
	alive context.Context
	fail  context.CancelCauseFunc
}

func (p *Pool) startWorker(ctx context.Context, config *scenario.Config, fit string) (*worker, error) {
	binaries, err := once(&p.preparing, p.binaries, config.Kubernetes, func() (assets.Binaries, error) {
		return assets.Ensure(ctx, config.Kubernetes, p.Progress)
	})
	if err != nil {
		return nil, err
	}
	webhooks, err := webhook.Start(net.IPv4(127, 0, 0, 1), config.Install.Routes)
	if err != nil {
		return nil, err
	}
	c, err := cluster.Start(ctx, binaries, webhooks.Redirect(config.Install.Objects))
	if err != nil {
		webhooks.Close()
		return nil, err
	}
	w := &worker{fit: fit, cluster: c, webhooks: webhooks}
	w.alive, w.fail = context.WithCancelCause(c.Alive())
	if err := w.connect(); err != nil {
		w.stop()
		return nil, err
	}
	return w, nil
}

func (w *worker) connect() (err error) {
	config := rest.CopyConfig(w.cluster.Config)
	if w.upstream, err = proxy.Connect(config); err != nil {
		return err
	}
	if w.recorder, err = recorder.Start(w.alive, config, w.fail); err != nil {
		return err
	}
	config = rest.CopyConfig(config)
	config.ContentType = runtime.ContentTypeProtobuf
	w.admin, err = kubernetes.NewForConfig(config)
	return err
}

func (w *worker) stop() {
	w.fail(context.Canceled)
	w.cluster.Stop()
	w.webhooks.Close()
}

// run makes a run and cleans up after it. The worker is reusable if that left no trace.
func (w *worker) run(ctx context.Context, pool *Pool, job Job) (result *Result, reusable bool) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(w.alive, func() { cancel(context.Cause(w.alive)) })()

	result = newRun(w, pool, job).perform(ctx)
	if ctx.Err() != nil {
		result.Err = context.Cause(ctx)
		return result, false
	}
	return result, w.recorder.Sweep(ctx) == nil
}
