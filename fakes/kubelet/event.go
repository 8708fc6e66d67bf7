package kubelet

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	reasonScheduled          = "Scheduled"
	reasonFailedScheduling   = "FailedScheduling"
	reasonNodeNotReady       = "NodeNotReady"
	reasonFailedBinding      = "FailedBinding"
	reasonProvisioningFailed = "ProvisioningFailed"
	reasonVolumeMismatch     = "VolumeMismatch"
	reasonWaitForConsumer    = "WaitForFirstConsumer"
	volumeController         = "persistentvolume-controller"
)

// sources has the reasons that do not come from the kubelet.
var sources = map[string]string{
	reasonScheduled: corev1.DefaultSchedulerName, reasonFailedScheduling: corev1.DefaultSchedulerName,
	reasonNodeNotReady:  "node-controller",
	reasonFailedBinding: volumeController, reasonProvisioningFailed: volumeController, reasonWaitForConsumer: volumeController,
	reasonVolumeMismatch: volumeController,
}

// An event is what makes two Events of an object repeats of each other.
type event struct {
	eventType, reason, message, fieldPath string
}

// eventLog holds the Events written for one object.
type eventLog map[event]series

type series struct {
	first time.Time
	count int32
}

func (w *podWorker) record(ctx context.Context, events []event) {
	pod := w.latest()
	w.k.record(ctx, w.events, refTo("Pod", pod), pod.Spec.NodeName, events...)
}

func refTo(kind string, o metav1.Object) corev1.ObjectReference {
	return corev1.ObjectReference{
		APIVersion: "v1", Kind: kind, Namespace: o.GetNamespace(), Name: o.GetName(), UID: o.GetUID(), ResourceVersion: o.GetResourceVersion(),
	}
}

// record writes events. Like a real kubelet, it lets none hold up their subject.
func (k *Kubelet) record(ctx context.Context, log eventLog, about corev1.ObjectReference, node string, events ...event) {
	client := k.client.Events(about.Namespace)
	for _, e := range events {
		if ctx.Err() != nil {
			return
		}
		var err error
		object := log.add(about, node, e, k.now().Time)
		if object.Count == 1 {
			_, err = client.Create(k.requests, object, metav1.CreateOptions{})
		} else {
			// If the Event has expired, this creates it again.
			_, err = client.Update(k.requests, object, metav1.UpdateOptions{})
		}
		if err != nil && !routine(err) && ctx.Err() == nil {
			k.opts.OnError(fmt.Errorf("kubelet: record %s for %s %s/%s: %w", e.reason, strings.ToLower(about.Kind), about.Namespace, about.Name, err))
		}
	}
}

// add counts e and returns the object that now stands for it.
func (l eventLog) add(about corev1.ObjectReference, node string, e event, now time.Time) *corev1.Event {
	s, seen := l[e]
	if !seen {
		// The time makes the name unique, even on a clock that has not moved.
		s.first = now.Add(time.Duration(len(l)))
	}
	s.count++
	l[e] = s

	source := corev1.EventSource{Component: "kubelet", Host: node}
	if other, ok := sources[e.reason]; ok {
		source = corev1.EventSource{Component: other}
	}
	const room = 236 // in a name of 253 characters, beside the suffix
	prefix := strings.TrimRight(about.Name[:min(len(about.Name), room)], ".-")
	about.FieldPath = e.fieldPath
	return &corev1.Event{
		ObjectMeta:          metav1.ObjectMeta{Namespace: about.Namespace, Name: fmt.Sprintf("%s.%x", prefix, s.first.UnixNano())},
		InvolvedObject:      about,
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
