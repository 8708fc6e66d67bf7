package runner

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/unsettle-k8s/unsettle/fakes/kubelet"
	"github.com/unsettle-k8s/unsettle/internal/edge/admission"
	"github.com/unsettle-k8s/unsettle/internal/edge/realnode"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/wait"
)

const (
	// pacedLimit is how long a paced pod waits for a controller that is never quiet.
	pacedLimit   = 3 * time.Second
	defaultStage = time.Second
	stageJitter  = 100 * time.Millisecond
)

// A node ties the kubelet, fake or real, to a run's faults and its sense of quiet.
type node struct {
	run *run
	// Once it has started, either kubelet or real is set.
	kubelet atomic.Pointer[kubelet.Kubelet]
	real    atomic.Pointer[realnode.Node]
	// stop leaves the pods as they are. It may be called again.
	stop    func()
	setting atomic.Pointer[scenario.Kubelet]
	// beat lets all waiting pods share one wait for quiet.
	beat singleflight.Group
	// handedOver has, by name, the func() error that ends each experiment that Chaos Mesh performs.
	handedOver sync.Map
}

func newNode(r *run) *node { return &node{run: r, stop: func() {}} }

func (n *node) setPace(setting *scenario.Kubelet) { n.setting.Store(setting) }

func (n *node) start(ctx context.Context) error {
	r := n.run
	needsAdmission, prepare := len(r.scenario.Admission) > 0, func(*corev1.Pod) {}
	if r.pool.Backend.Real != nil {
		if err := n.startReal(ctx); err != nil {
			return err
		}
		needsAdmission, prepare = realnode.NeedsOf(r.scenario).Admission != "", n.real.Load().Admit
	} else if err := n.startFake(ctx); err != nil {
		return err
	}
	r.onTearDown(n.stop)
	if !needsAdmission {
		return nil
	}
	stop, err := admission.Start(ctx, r.worker.admin, r.pool.Backend.callBack(), r.namespace, func(pod *corev1.Pod) {
		admission.Inject(pod, r.scenario.Admission)
		prepare(pod)
	})
	if err == nil {
		r.onTearDown(stop)
	}
	return err
}

func (n *node) startFake(ctx context.Context) error {
	r := n.run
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
	n.stop = sync.OnceFunc(func() {
		cancel()
		k.Stop()
	})
	return nil
}

func (n *node) startReal(ctx context.Context) error {
	r := n.run
	client, err := kubernetes.NewForConfig(r.proxy.As(history.Injected))
	if err != nil {
		return err
	}
	nodes := realnode.New(realnode.Options{
		Scenario: r.scenario, Log: r.log, Faults: r.faults, Client: client, Admin: r.worker.admin,
		Shell: r.pool.Backend.Real.Shell, OnIdle: r.quiet.PodsIdle, OnError: r.abort,
	})
	n.real.Store(nodes)
	running, cancel := context.WithCancel(ctx)
	var done sync.WaitGroup
	done.Go(func() { nodes.Run(running) })
	n.stop = func() {
		cancel()
		done.Wait()
	}
	r.onTearDown(func() {
		if err := nodes.Restore(context.WithoutCancel(ctx)); err != nil {
			fmt.Fprintf(r.pool.Progress, "Labels under unsettle.dev/ are left on the nodes: %v\n", err)
		}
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
			_, _, _ = n.beat.Do("", func() (any, error) { return r.quiet.Wait(ctx, wait.Reacted, r.log.Now()+pacedLimit), nil })
			return
		}
	case scenario.Timed:
	}
	r.sleep(ctx, nil, r.log.Now()+stage)
}

func (n *node) busy() bool {
	if nodes := n.real.Load(); nodes != nil {
		return nodes.Busy()
	}
	return n.kubelet.Load().Busy()
}

func (n *node) recheck() {
	if k := n.kubelet.Load(); k != nil {
		k.Recheck()
	} else if nodes := n.real.Load(); nodes != nil {
		nodes.Recheck()
	}
}

// recovery is when a real kubelet's back-off from faults that have ended is over.
func (n *node) recovery() time.Duration {
	if nodes := n.real.Load(); nodes != nil {
		return nodes.Recovery()
	}
	return 0
}

// noteUnpulledImages leaves the verdict alone, as the controller may have chosen the wrong image.
func (r *run) noteUnpulledImages() {
	if r.pool.Backend.Real == nil || r.result.Verdict() == Pass {
		return
	}
	for _, image := range realnode.Unpulled(r.ownPods()) {
		r.result.Notes = append(r.result.Notes, fmt.Sprintf("the node could not pull %s; if that is the right image, the cluster is at fault and not the controller", image))
	}
}
