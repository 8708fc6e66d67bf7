// Package realnode makes pod faults happen on a real kubelet, and says when its pods are at rest.
package realnode

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/unsettle-k8s/unsettle/fakes/kubelet"
	"github.com/unsettle-k8s/unsettle/internal/edge/fault"
	"github.com/unsettle-k8s/unsettle/internal/edge/realnode/standin"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// window is the silence that it takes to be at rest. Nothing here can see whether the
// cluster's own controllers are at work.
const window = time.Second

// Options tie a Node to a run.
type Options struct {
	Scenario *scenario.Scenario
	Log      *history.Log
	Faults   *fault.Engine
	// Strikes is Faults.StrikesPod, with the crashes that fakes cause.
	Strikes func(*corev1.Pod, *corev1.Container, kubelet.Failure) bool
	// Client's writes are part of the run. Admin's are not.
	Client, Admin kubernetes.Interface
	// Shell may be nil if Needs says so.
	Shell standin.Shell
	// StandIns, if set, play every container.
	StandIns *standin.Machines
	// OnIdle is called when Busy may have turned false.
	OnIdle  func()
	OnError func(error)
}

// A Node stands for all the nodes of a real cluster. It follows the pods in a run's log.
type Node struct {
	Options
	wake chan struct{}

	// These belong to Run.
	pods     map[types.UID]*pod
	state    *history.State
	changed  time.Duration
	labels   []string
	machines map[string]*machine

	// cast counts the stand-ins, and noticing the changes to nodes that Kubernetes has yet to notice.
	cast, noticing atomic.Int32
	// cutOff has, by the name of a node, whether its kubelet is stopped.
	cutOff sync.Map

	mu   sync.Mutex
	read int
	// asked counts the calls of Recheck, and answered those that Run has dealt with.
	asked, answered int
	busy            bool
	recovery        time.Duration
}

// A pod is the latest revision of one, and what has been done to it.
type pod struct {
	*corev1.Pod
	// since is when it last changed, or was let go.
	since time.Duration
	// began is when it appeared, and mountsBy when the kubelet will have tried again a volume that was held back.
	began, mountsBy time.Duration
	// held has the lasting failures that struck it, and is false for those that are over.
	held       map[kubelet.Failure]bool
	containers map[string]*container
	askedKill  bool
	killed     bool
	// guarded is set once it has been given the finalizer.
	guarded bool
}

// New returns a node that does nothing until Run.
func New(o Options) *Node {
	n := &Node{Options: o, wake: make(chan struct{}, 1), pods: map[types.UID]*pod{}, machines: map[string]*machine{}}
	o.Log.View(func(live *history.State) { n.state = history.NewState(live.Namespace, live.Kinds) })
	return n
}

// Recheck says that the faults on pods have changed. It does not block.
func (n *Node) Recheck() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.asked++
	select {
	case n.wake <- struct{}{}:
	default:
	}
}

// Busy reports whether a pod is starting or ending, and not held by a fault or a lasting failure.
func (n *Node) Busy() bool {
	entries := n.Log.Len()
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.busy || n.read < entries || n.answered < n.asked || n.noticing.Load() > 0
}

// Recovery is the time in the log until which the kubelet may back off because of faults that are over.
func (n *Node) Recovery() time.Duration {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.recovery
}

// Run acts on the pods until ctx ends.
func (n *Node) Run(ctx context.Context) {
	for ctx.Err() == nil {
		n.mu.Lock()
		read, asked, recheck := n.read, n.asked, n.answered < n.asked
		n.mu.Unlock()
		entries, grew := n.Log.Since(read)
		for _, e := range entries {
			n.take(e)
		}
		restsAt, recovery := n.changed+window, time.Duration(0)
		again, err := n.tendMachines(ctx)
		if err != nil && ctx.Err() == nil {
			n.OnError(fmt.Errorf("making a fault happen to a node: %w", err))
		}
		for _, p := range n.pods {
			if n.isCutOff(p) {
				p.since = n.Log.Now()
				continue
			}
			if err := n.tend(ctx, p, recheck); err != nil && ctx.Err() == nil {
				n.OnError(fmt.Errorf("making a fault happen to Pod/%s: %w", p.Name, err))
			}
			recovery = max(recovery, n.recoveryOf(p))
			restsAt = max(restsAt, p.restsAt(), recovery)
		}

		rested := n.at(restsAt)
		n.mu.Lock()
		n.read, n.answered, n.busy, n.recovery = read+len(entries), asked, rested != nil, max(n.recovery, recovery)
		n.mu.Unlock()
		if rested == nil {
			n.OnIdle()
		}
		select {
		case <-grew:
		case <-n.wake:
		case <-rested:
		case <-n.at(again):
		case <-ctx.Done():
		}
	}
}

// at is nil for a time that has passed.
func (n *Node) at(when time.Duration) <-chan time.Time {
	if wait := when - n.Log.Now(); wait > 0 {
		return time.After(wait)
	}
	return nil
}

func (n *Node) take(e history.Entry) {
	r := e.Revision
	if r == nil || r.Chatter() {
		return
	}
	n.state.Apply(e)
	if previous := n.state.Previous(r.Object); previous == nil || len(history.Changes(previous, r.Object, n.Scenario.Ignore)) > 0 {
		n.changed = e.At
	}
	uid := r.Object.GetUID()
	// A pod that was there before the run is not the run's to harm, even if it wrote to it.
	fresh := r.Author != history.Setup && n.state.Previous(r.Object) == nil
	if r.Object.GetKind() != "Pod" || r.Object.GetAPIVersion() != "v1" || (n.pods[uid] == nil && !fresh) {
		return
	}
	if r.Deleted {
		delete(n.pods, uid)
		return
	}
	if n.pods[uid] == nil {
		n.pods[uid] = &pod{began: e.At, held: map[kubelet.Failure]bool{}, containers: map[string]*container{}}
	}
	p := n.pods[uid]
	p.Pod, p.since = &corev1.Pod{}, e.At
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(r.Object.Object, p.Pod); err != nil {
		n.OnError(err)
	}
}

// tend does what is due for a pod. One that has gone meanwhile is no error.
func (n *Node) tend(ctx context.Context, p *pod, recheck bool) (err error) {
	for _, act := range []func(context.Context, *pod, bool) error{n.tendHolds, n.tendPulls, n.tendRunning, n.tendStandIns, n.tendKill} {
		if failure := act(ctx, p, recheck); !apierrors.IsNotFound(failure) && !apierrors.IsConflict(failure) {
			err = errors.Join(err, failure)
		}
	}
	return err
}

// planned reports whether one of the scenario's steps injects one of these failures into a pod or a container.
func (n *Node) planned(pod *corev1.Pod, c *corev1.Container, failures ...kubelet.Failure) bool {
	return slices.ContainsFunc(n.Scenario.Steps, func(s scenario.Step) bool {
		return s.Inject != nil && slices.Contains(failures, kubelet.Failure(s.Inject.Do)) && s.Inject.Match.FitsPod(pod, c)
	})
}
