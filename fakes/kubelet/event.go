package kubelet

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The reasons that come from the scheduler and not from the kubelet.
const (
	reasonScheduled        = "Scheduled"
	reasonFailedScheduling = "FailedScheduling"
)

// An event is what makes two Events of a pod repeats of each other.
type event struct {
	eventType, reason, message, fieldPath string
}

// eventLog holds the Events written for one pod.
type eventLog map[event]series

type series struct {
	first time.Time
	count int32
}

// record writes events. Like a real kubelet, it lets none hold up the pod.
func (w *podWorker) record(ctx context.Context, events []event) {
	pod := w.latest()
	client := w.k.client.Events(pod.Namespace)
	for _, e := range events {
		if ctx.Err() != nil {
			return
		}
		var err error
		object := w.events.add(pod, e, time.Now().Add(w.k.opts.Ahead()))
		if object.Count == 1 {
			_, err = client.Create(w.k.requests, object, metav1.CreateOptions{})
		} else {
			// If the Event has expired, this creates it again.
			_, err = client.Update(w.k.requests, object, metav1.UpdateOptions{})
		}
		if err != nil && !routine(err) && ctx.Err() == nil {
			w.k.opts.OnError(fmt.Errorf("kubelet: record %s for pod %s/%s: %w", e.reason, pod.Namespace, pod.Name, err))
		}
	}
}

// add counts e and returns the object that now stands for it.
func (l eventLog) add(pod *corev1.Pod, e event, now time.Time) *corev1.Event {
	s, seen := l[e]
	if !seen {
		// The time makes the name unique, even on a clock that has not moved.
		s.first = now.Add(time.Duration(len(l)))
	}
	s.count++
	l[e] = s

	source := corev1.EventSource{Component: "kubelet", Host: pod.Spec.NodeName}
	if e.reason == reasonScheduled || e.reason == reasonFailedScheduling {
		source = corev1.EventSource{Component: corev1.DefaultSchedulerName}
	}
	const room = 236 // in a name of 253 characters, beside the suffix
	prefix := strings.TrimRight(pod.Name[:min(len(pod.Name), room)], ".-")
	return &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: fmt.Sprintf("%s.%x", prefix, s.first.UnixNano())},
		InvolvedObject: corev1.ObjectReference{
			APIVersion:      "v1",
			Kind:            "Pod",
			Namespace:       pod.Namespace,
			Name:            pod.Name,
			UID:             pod.UID,
			ResourceVersion: pod.ResourceVersion,
			FieldPath:       e.fieldPath,
		},
		Type:                e.eventType,
		Reason:              e.reason,
		Message:             e.message,
		Count:               s.count,
		FirstTimestamp:      metav1.NewTime(s.first),
		LastTimestamp:       metav1.NewTime(now),
		Source:              source,
		ReportingController: source.Component,
		ReportingInstance:   source.Host,
	}
}
