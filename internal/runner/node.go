package runner

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/unsettle-k8s/unsettle/fakes/kubelet"
	"github.com/unsettle-k8s/unsettle/internal/backend/process"
	"github.com/unsettle-k8s/unsettle/internal/edge/admission"
	"github.com/unsettle-k8s/unsettle/internal/edge/fault"
	"github.com/unsettle-k8s/unsettle/internal/edge/proxy"
	"github.com/unsettle-k8s/unsettle/internal/edge/realnode"
	"github.com/unsettle-k8s/unsettle/internal/edge/realnode/standin"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/wait"
)

const (
	defaultStage = time.Second
	stageJitter  = 100 * time.Millisecond
)

// A node ties the kubelet, fake or real, to a run's faults and its sense of quiet.
type node struct {
	scenario *scenario.Scenario
	log      *history.Log
	wait     *wait.Waiter
	faults   *fault.Engine
	abort    func(error)
	// crashed reports, once, that the process which a fake runs for a pod has ended.
	crashed func(types.UID) bool
	// standIns is set if they play the containers of a real node.
	standIns *standin.Machines

	// Once it has started, either kubelet or real is set.
	kubelet atomic.Pointer[kubelet.Kubelet]
	real    atomic.Pointer[realnode.Node]
	// scheduler is the real one, if the run has it.
	scheduler atomic.Pointer[process.Process]
	// stop leaves the pods as they are. It may be called again.
	stop    func()
	setting atomic.Pointer[scenario.Kubelet]
	// brisk makes pods come up in one stage, and audience, if set, has the node's Events left out while nothing reads them.
	brisk    atomic.Bool
	audience *audience
	// beat lets all waiting pods share one wait for quiet.
	beat singleflight.Group
	// timed counts the stages that wait for the clock.
	timed atomic.Int64
}

// start returns what undoes it, also after an error.
func (n *node) start(ctx context.Context, api *proxy.Proxy, admin kubernetes.Interface, backend *Backend, progress io.Writer) (cleanups []func(), err error) {
	needsAdmission := len(n.scenario.Admission) > 0
	changes := admission.Options{
		Namespace: n.log.Namespace(), Injections: n.scenario.Admission,
		Prepare: func(*corev1.Pod) {}, Reach: admission.Within(n.log.Namespace()),
	}
	if backend.Real == nil {
		if err = withdrawDefaultClass(ctx, admin, n.scenario); err == nil {
			err = n.startFake(ctx, api.As(history.Kubelet))
		}
	} else if err = n.startReal(ctx, api.As(history.Injected), admin, backend.Real.Shell); err == nil {
		needsAdmission = backend.Real.needs(n.scenario).Admission != ""
		changes.Prepare = func(pod *corev1.Pod) { n.real.Load().Admit(ctx, pod) }
		changes.Reach = n.reachOn(backend.Real)
		cleanups = append(cleanups, func() {
			if err := n.real.Load().Restore(context.WithoutCancel(ctx)); err != nil {
				fmt.Fprintf(progress, "The nodes are not as they were: %v\n", err)
			}
		})
	}
	if cleanups = append(cleanups, n.stop); err != nil || !needsAdmission {
		return cleanups, err
	}
	if changes.Merges, err = admission.Merges(n.scenario.Admission, n.log.Kinds()); err != nil {
		return cleanups, err
	}
	stop, err := admission.Start(ctx, admin, backend.callBack(), changes)
	if err == nil {
		cleanups = append(cleanups, stop)
	}
	return cleanups, err
}

// reachOn selects the namespaces whose pods are the run's. On a cluster that others may use, those are the ones that it creates under its own name.
func (n *node) reachOn(real *RealCluster) metav1.LabelSelectorRequirement {
	if real.Permit == nil {
		return admission.Outside(metav1.NamespaceSystem, "local-path-storage") // kind's own pods are in these
	}
	created := []string{n.log.Namespace()}
	for _, step := range n.scenario.Steps {
		for _, object := range ptr.Deref(step.Apply, nil) {
			if history.Is(object.Unstructured, "Namespace") && strings.HasPrefix(object.GetName(), n.log.Namespace()) {
				created = append(created, object.GetName())
			}
		}
	}
	return admission.Within(created...)
}

func (n *node) startFake(ctx context.Context, config *rest.Config) error {
	n.setting.Store(n.scenario.Kubelet)
	if n.audience != nil {
		config.Wrap(n.audience.unheard())
	}
	ctx, cancel := context.WithCancel(ctx)
	k, err := kubelet.Start(ctx, config, kubelet.Options{
		Cluster: n.scenario.Cluster.ForKubelet(),
		Pace:    func(context.Context) { n.pace(ctx) },
		Brisk:   n.brisk.Load,
		Faults:  n.strikes,
		Ahead:   n.log.Ahead,
		OnIdle:  n.wait.PodsIdle,
		OnError: func(err error) { n.abort(fmt.Errorf("the fake kubelet: %w", err)) },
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

func (n *node) strikes(pod *corev1.Pod, container *corev1.Container, failure kubelet.Failure) bool {
	if failure == kubelet.Crash && container.Name == pod.Spec.Containers[0].Name && n.crashed(pod.UID) {
		return true
	}
	return n.faults.StrikesPod(pod, container, failure)
}

func (n *node) startReal(ctx context.Context, config *rest.Config, admin kubernetes.Interface, shell standin.Shell) error {
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	nodes := realnode.New(realnode.Options{
		Scenario: n.scenario, Log: n.log, Faults: n.faults, Strikes: n.strikes, Client: client, Admin: admin,
		Shell: shell, StandIns: n.standIns, OnIdle: n.wait.PodsIdle, OnError: n.abort,
	})
	n.real.Store(nodes)
	running, cancel := context.WithCancel(ctx)
	var done sync.WaitGroup
	done.Go(func() { nodes.Run(running) })
	n.stop = func() {
		cancel()
		done.Wait()
	}
	return nil
}

func (n *node) pace(ctx context.Context) {
	setting := n.setting.Load()
	stage := setting.Every.Or(defaultStage)
	switch setting.Pace {
	case scenario.Instant:
		return
	case scenario.Paced:
		// A real kubelet does not wait for the controller, so with jitter some stages do not.
		if stage = n.faults.Jitter.Draw("pod stage", stageJitter); stage == 0 {
			_, _, _ = n.beat.Do("", func() (any, error) { return n.wait.Quiet(ctx, wait.Reacted, n.log.Now()+wait.PacedLimit), nil })
			return
		}
	case scenario.Timed:
	}
	n.timed.Add(1)
	defer n.timed.Add(-1)
	n.log.Sleep(ctx, n.log.Now()+stage, nil)
}

// PodsBusy implements wait.System.
func (n *node) PodsBusy() bool {
	if nodes := n.real.Load(); nodes != nil {
		return nodes.Busy()
	}
	return n.kubelet.Load().Busy()
}

func (n *node) lose(ctx context.Context, name string, lost bool) error {
	if nodes := n.real.Load(); nodes != nil {
		return nodes.Lose(ctx, name, lost)
	}
	return n.kubelet.Load().Lose(name, lost)
}

func (n *node) recheck() {
	if k := n.kubelet.Load(); k != nil {
		k.Recheck()
	} else if nodes := n.real.Load(); nodes != nil {
		nodes.Recheck()
	}
}

// PodsRecover implements wait.System.
func (n *node) PodsRecover() time.Duration {
	if nodes := n.real.Load(); nodes != nil {
		return nodes.Recovery()
	}
	return 0
}
