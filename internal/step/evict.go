package step

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/wait"
)

// evictEvery is the shortest wait after a refusal.
const evictEvery = 500 * time.Millisecond

// evict returns once the pod is gone or going.
func (u *user) evict(ctx context.Context, w *wait.Waiter, step *scenario.Step) error {
	pods := podsThatFit(u.log, step.Evict.Pod)
	if len(pods) == 0 {
		return unmet(fmt.Sprintf("could not %s: there is no such pod", step))
	}
	kind, _ := u.log.Kinds().Find("Pod.")
	if step.Refused != nil {
		return u.write(ctx, step, step.String(), kind, func() error { return requestEviction(ctx, u.client, pods[0]) })
	}
	if err := evictAll(ctx, w, u.client, func() []*corev1.Pod { return pods[:1] }); err != nil {
		return err
	}
	return u.awaitRecorded(ctx, kind, func(r *history.Revision) bool {
		return r.Object.GetUID() == pods[0].UID && (r.Deleted || r.Object.GetDeletionTimestamp() != nil)
	})
}

func podsThatFit(log *history.Log, selector *scenario.PodSelector) []*corev1.Pod {
	return lists.Keep(ownPods(log), selector.Fits)
}

// evictAll asks again after a refusal, as kubectl drain does, until the deadline.
func evictAll(ctx context.Context, w *wait.Waiter, client dynamic.Interface, pods func() []*corev1.Pod) error {
	began := w.Now()
	for limit := w.Deadline(began, 0); ctx.Err() == nil; {
		var refusal error
		overdue := w.Now() >= limit().At
		for _, pod := range pods() {
			err := requestEviction(ctx, client, pod)
			if err == nil || apierrors.IsNotFound(err) || apierrors.IsConflict(err) { // or it has gone meanwhile
				continue
			}
			if _, refused := errors.AsType[*apierrors.StatusError](err); !refused {
				return err
			}
			refusal = unmet(fmt.Sprintf("could not evict Pod/%s by the deadline: %v", pod.Name, err))
		}
		if refusal == nil || overdue {
			return refusal
		}
		if !w.Pass(ctx, w.Now()+max(evictEvery, (w.Now()-began)/4)) {
			return refusal
		}
	}
	return ctx.Err()
}

func requestEviction(ctx context.Context, client dynamic.Interface, pod *corev1.Pod) error {
	_, err := client.Resource(corev1.SchemeGroupVersion.WithResource("pods")).Namespace(pod.Namespace).Create(ctx, &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "policy/v1", "kind": "Eviction", "metadata": map[string]any{"name": pod.Name},
		"deleteOptions": map[string]any{"preconditions": map[string]any{"uid": string(pod.UID)}},
	}}, metav1.CreateOptions{}, "eviction")
	return err
}
