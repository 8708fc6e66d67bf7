// Package podinfo answers the questions that many parts ask of a pod.
package podinfo

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Ready goes by the pod's condition.
func Ready(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// Ended reports whether the pod has succeeded or failed.
func Ended(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// Statuses lists those of all containers, init containers first.
func Statuses(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

// Selects reports whether a Service leads to the pods that have a namespace and some labels.
func Selects(service *corev1.Service, namespace string, podLabels labels.Set) bool {
	selector := service.Spec.Selector
	return service.Namespace == namespace && len(selector) > 0 && labels.SelectorFromSet(selector).Matches(podLabels)
}

// Unreachable reports whether Kubernetes has given a node up.
func Unreachable(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeUnreachable })
}
