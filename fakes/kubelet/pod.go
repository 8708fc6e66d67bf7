package kubelet

import (
	"context"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsettle-k8s/unsettle/internal/podinfo"
)

// podWorker drives the machine of one pod, and writes what it does.
type podWorker struct {
	task
	machine *machine
	events  eventLog
	gone    context.CancelFunc

	// Guarded by k.mu.
	pod      *corev1.Pod // the newest revision seen
	requests corev1.ResourceList
	recheck  bool
	// promised is the node that it is being bound to.
	promised string
	deleted  bool // the watch has reported it
}

func (k *Kubelet) podChanged(ctx context.Context, pod *corev1.Pod) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if w, ok := k.pods[pod.UID]; ok {
		if w.observe(pod) {
			w.wake()
		}
		return
	}
	alive, gone := context.WithCancel(ctx)
	w := &podWorker{
		task:     newTask(k),
		machine:  newMachine(pod, k.addresses.take(pod), k.opts.BackOff),
		events:   eventLog{},
		gone:     gone,
		pod:      pod,
		requests: requestsOf(pod),
	}
	k.pods[pod.UID] = w
	w.setBusy(true)
	k.podMoved(pod)
	k.goroutines.Go(func() {
		for alive.Err() == nil {
			w.step(alive)
		}
		w.finish(ctx)
	})
}

func (k *Kubelet) podGone(pod *corev1.Pod) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if w, ok := k.pods[pod.UID]; ok {
		w.deleted = true
		w.wake()
		w.gone()
	}
}

// observe keeps pod if it is news: the watch runs behind the worker's own
// writes. The caller holds k.mu.
func (w *podWorker) observe(pod *corev1.Pod) bool {
	if !isNewer(pod, w.pod) {
		return false
	}
	before, requested := w.pod, w.requests
	w.pod, w.requests = pod, requestsOf(pod)
	resized := !equality.Semantic.DeepEqual(requested, w.requests)
	if resized || before.Spec.NodeName != pod.Spec.NodeName || before.Status.Phase != pod.Status.Phase ||
		before.DeletionTimestamp.IsZero() != pod.DeletionTimestamp.IsZero() || !maps.Equal(before.Labels, pod.Labels) {
		w.k.podMoved(pod)
	}
	return true
}

// podMoved wakes all that depend on which pods are where. The caller holds k.mu.
func (k *Kubelet) podMoved(pod *corev1.Pod) {
	if pod.Spec.NodeName == "" {
		return
	}
	k.wakeUnbound()
	k.nodes.wakeIf(func(node *corev1.Node) bool { return node.Name == pod.Spec.NodeName })
	k.claims.wakeIf(func(claim *corev1.PersistentVolumeClaim) bool { return uses(pod, claim) })
}

func (w *podWorker) latest() *corev1.Pod {
	w.k.mu.Lock()
	defer w.k.mu.Unlock()
	return w.pod
}

func (w *podWorker) seenDeleted() bool {
	w.k.mu.Lock()
	defer w.k.mu.Unlock()
	return w.deleted
}

// step takes one stage, or waits until there may be one.
func (w *podWorker) step(ctx context.Context) {
	world, next := w.plan(ctx)
	if next.paced() && (world.pod.DeletionTimestamp == nil || !w.k.opts.Brisk()) {
		w.k.opts.Pace(ctx)
		world, next = w.plan(ctx)
	}
	if next.action == idle {
		if !next.wakeAt.IsZero() {
			next.wakeAt = time.Now().Add(next.wakeAt.Sub(world.now))
		}
		w.sleep(ctx, next.wakeAt, next.busy)
		return
	}

	if next.action == bind {
		w.request(ctx, "bind", func(pod *corev1.Pod) (err error) {
			world.node, err = w.schedule(pod)
			return err
		})
		if world.node != "" && w.latest().Spec.NodeName == world.node {
			w.record(ctx, w.machine.take(world, next))
		}
		return
	}
	w.record(ctx, w.machine.take(world, next))
	for next.writesStatus() && w.k.opts.Brisk() {
		then, after := w.plan(ctx)
		if !after.comingUp && (after.action != remove || len(then.pod.Finalizers) > 0) {
			break
		}
		w.record(ctx, w.machine.take(then, after))
		next = after
	}
	switch {
	case next.action == remove:
		w.request(ctx, "delete", w.remove)
	case next.action == evict:
		w.request(ctx, "evict", func(pod *corev1.Pod) error {
			_, err := w.k.evict(pod)
			return err
		})
	case next.writesStatus():
		w.request(ctx, "update the status of", w.updateStatus)
	}
}

func (w *podWorker) plan(ctx context.Context) (world, plan) {
	world := world{faults: w.k.opts.Faults, strict: w.k.opts.Cluster != nil}
	w.request(ctx, "look up the needs of", func(pod *corev1.Pod) (err error) {
		if world.pod = pod; pod.Spec.NodeName == "" {
			if world.foreign = !w.k.schedules(pod); !world.foreign {
				world.placement, err = w.place(pod, false)
			}
			return err
		}
		if !w.machine.sandbox {
			world.unmounted, err = w.k.unmounted(pod)
		}
		if err == nil && world.strict && !w.machine.finished {
			world.unconfigured, err = w.k.unconfigured(pod)
		}
		return err
	})
	if ctx.Err() != nil {
		return world, plan{}
	}

	w.k.mu.Lock()
	// Back-offs are shortened to the scale of Options.BackOff, and so is the time that was skipped.
	ahead := w.k.opts.Ahead()
	scaled := time.Duration(float64(ahead) * float64(w.k.opts.BackOff) / float64(realBackOff))
	world.now, world.stampAhead = time.Now().Add(scaled), ahead-scaled
	if state := w.k.nodeStates[world.pod.Spec.NodeName]; state != nil {
		world.lost = state.lost
	}
	if node := w.k.nodeNamed(world.pod.Spec.NodeName); node != nil {
		world.hostIP = addressOf(node.object)
	}
	if w.recheck {
		w.recheck = false
		w.machine.recheck()
	}
	w.k.mu.Unlock()
	return world, w.machine.plan(world)
}

// finish cleans up after the pod has gone, or the kubelet has stopped.
func (w *podWorker) finish(ctx context.Context) {
	pod := w.latest()
	w.record(ctx, w.machine.vanish(pod))
	// Until the watch has caught up, its old revisions would pass for a new pod.
	for ctx.Err() == nil && !w.seenDeleted() {
		w.sleep(ctx, time.Time{}, false)
	}
	w.retire(func() {
		delete(w.k.pods, pod.UID)
		w.k.addresses.release(w.machine.ip)
		w.k.podMoved(pod)
	})
}

// request persists with do until it works or the pod is found to be gone.
func (w *podWorker) request(ctx context.Context, verb string, do func(*corev1.Pod) error) {
	w.persist(ctx, func() error {
		pod := w.latest()
		err := do(pod)
		if apierrors.IsNotFound(err) {
			w.gone()
		} else if err != nil {
			return fmt.Errorf("kubelet: %s pod %s/%s: %w", verb, pod.Namespace, pod.Name, err)
		}
		return nil
	})
}

func (w *podWorker) bind(pod *corev1.Pod, node string) error {
	err := w.k.client.Pods(pod.Namespace).Bind(w.k.requests, &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID},
		Target:     corev1.ObjectReference{Kind: "Node", Name: node},
	}, metav1.CreateOptions{})
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		w.gone() // an unbound pod needs no node to be deleted
		return nil
	}
	if err != nil && !routine(err) {
		return err
	}
	// Reading the pod also explains a conflict: it is bound, replaced or being deleted.
	if reloadErr := w.reload(pod); reloadErr != nil || w.latest().ResourceVersion != pod.ResourceVersion {
		return reloadErr
	}
	return err
}

func (w *podWorker) updateStatus(pod *corev1.Pod) error {
	for {
		update := *pod
		update.Status = w.machine.status(pod)
		if podinfo.Ended(pod) || equality.Semantic.DeepEqual(update.Status, pod.Status) {
			return nil
		}
		update.ManagedFields = nil // the server keeps its own
		stored, err := w.k.client.Pods(pod.Namespace).UpdateStatus(w.k.requests, &update, metav1.UpdateOptions{})
		if err == nil {
			w.keep(stored)
		}
		if !apierrors.IsConflict(err) {
			return err
		}
		if err := w.reload(pod); err != nil {
			return err
		}
		pod = w.latest()
	}
}

func (w *podWorker) remove(pod *corev1.Pod) error {
	err := w.k.client.Pods(pod.Namespace).Delete(w.k.requests, pod.Name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(0)),
		Preconditions:      metav1.NewUIDPreconditions(string(pod.UID)),
	})
	if apierrors.IsConflict(err) {
		return w.reload(pod)
	}
	return err
}

// reload reads pod from the server. Another pod of the same name counts as not found.
func (w *podWorker) reload(pod *corev1.Pod) error {
	stored, err := w.k.client.Pods(pod.Namespace).Get(w.k.requests, pod.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if stored.UID != pod.UID {
		return apierrors.NewNotFound(corev1.Resource("pods"), pod.Name)
	}
	w.keep(stored)
	return nil
}

func (w *podWorker) keep(pod *corev1.Pod) {
	w.k.mu.Lock()
	defer w.k.mu.Unlock()
	w.observe(pod)
}
