package kubelet

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
)

// podWorker drives the machine of one pod, and writes what it does.
type podWorker struct {
	task
	machine *machine
	events  eventLog
	gone    context.CancelFunc

	// Guarded by k.mu.
	pod     *corev1.Pod // the newest revision seen
	recheck bool
	deleted bool // the watch has reported it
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
		task:    newTask(k),
		machine: newMachine(pod, k.addresses.take(pod), k.opts.BackOff),
		events:  eventLog{},
		gone:    gone,
		pod:     pod,
	}
	k.pods[pod.UID] = w
	w.setBusy(true)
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
	order, err := resourceversion.CompareResourceVersion(pod.ResourceVersion, w.pod.ResourceVersion)
	if err == nil && order <= 0 {
		return false
	}
	w.pod = pod
	return true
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
	if next.paced() {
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

	events := w.machine.take(world, next)
	if next.action == bind {
		w.request(ctx, "bind", w.bind)
		if w.latest().Spec.NodeName == nodeName {
			w.record(ctx, events)
		}
		return
	}
	w.record(ctx, events)
	if next.action == remove {
		w.request(ctx, "delete", w.remove)
	} else if next.writesStatus() {
		w.request(ctx, "update the status of", w.updateStatus)
	}
}

func (w *podWorker) plan(ctx context.Context) (world, plan) {
	world := world{faults: w.k.opts.Faults}
	if !w.machine.sandbox {
		w.request(ctx, "bind the claims of", func(pod *corev1.Pod) (err error) {
			world.missingClaim, err = w.k.bindClaimsOf(pod)
			return err
		})
	}
	if ctx.Err() != nil {
		return world, plan{}
	}

	w.k.mu.Lock()
	// Back-offs are shortened to the scale of Options.BackOff, and so is the time that was skipped.
	ahead := w.k.opts.Ahead()
	scaled := time.Duration(float64(ahead) * float64(w.k.opts.BackOff) / float64(realBackOff))
	world.pod, world.now, world.stampAhead = w.pod, time.Now().Add(scaled), ahead-scaled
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
		for _, claim := range w.k.claims {
			if uses(pod, claim.claim) {
				claim.wake()
			}
		}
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

func (w *podWorker) bind(pod *corev1.Pod) error {
	err := w.k.client.Pods(pod.Namespace).Bind(w.k.requests, &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID},
		Target:     corev1.ObjectReference{Kind: "Node", Name: nodeName},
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
		if terminal(pod) || equality.Semantic.DeepEqual(update.Status, pod.Status) {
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
