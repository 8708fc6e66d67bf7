package runner

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/unsettle-k8s/unsettle/fakes/kubelet"
	"github.com/unsettle-k8s/unsettle/internal/admission"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/quiet"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

const (
	// pacedLimit is how long a paced pod waits for a controller that is never quiet.
	pacedLimit   = 3 * time.Second
	defaultStage = time.Second
	stageJitter  = 100 * time.Millisecond
)

// A node ties the fake kubelet to a run's faults and its sense of quiet.
type node struct {
	run     *run
	kubelet atomic.Pointer[kubelet.Kubelet]
	setting atomic.Pointer[scenario.Kubelet]
	// beat lets all waiting pods share one wait for quiet.
	beat singleflight.Group
}

func newNode(r *run) *node { return &node{run: r} }

func (n *node) setPace(setting *scenario.Kubelet) { n.setting.Store(setting) }

func (n *node) start(ctx context.Context) error {
	r := n.run
	if len(r.scenario.Admission) > 0 {
		stop, err := admission.Start(ctx, r.worker.admin, r.worker.cluster.Certs, r.namespace, r.scenario.Admission)
		if err != nil {
			return err
		}
		r.onTearDown(stop)
	}
	n.setting.Store(r.scenario.Kubelet)
	ctx, cancel := context.WithCancel(ctx)
	k, err := kubelet.Start(ctx, r.proxy.As(history.Kubelet), kubelet.Options{
		Pace:    func(context.Context) { n.pace(ctx) },
		Faults:  r.faults.StrikesPod,
		OnIdle:  r.quiet.PodsIdle,
		OnError: func(err error) { r.abort(fmt.Errorf("the fake kubelet: %w", err)) },
	})
	if err != nil {
		cancel()
		return fmt.Errorf("starting the fake kubelet: %w", err)
	}
	n.kubelet.Store(k)
	r.onTearDown(func() {
		cancel()
		k.Stop()
	})
	return nil
}

func (n *node) pace(ctx context.Context) {
	r, setting := n.run, n.setting.Load()
	stage := setting.Every.Or(defaultStage)
	switch setting.Pace {
	case scenario.Instant:
		return
	case scenario.Paced:
		// A real kubelet does not wait for the controller, so with jitter some stages do not.
		if stage = r.faults.Jitter.Draw("pod stage", stageJitter); stage == 0 {
			_, _, _ = n.beat.Do("", func() (any, error) { return r.quiet.Wait(ctx, quiet.Reacted, r.log.Now()+pacedLimit), nil })
			return
		}
	case scenario.Timed:
	}
	r.sleep(ctx, nil, r.log.Now()+stage)
}

func (n *node) busy() bool { return n.kubelet.Load().Busy() }

func (n *node) recheck() {
	if k := n.kubelet.Load(); k != nil {
		k.Recheck()
	}
}
