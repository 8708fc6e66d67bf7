package story

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/unsettle-k8s/unsettle/internal/podinfo"
)

// podStatus sums a pod up in a few words, much as kubectl does.
func podStatus(object *unstructured.Unstructured) string {
	var pod corev1.Pod
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &pod); err != nil {
		return "changed"
	}
	status := pod.Status
	if podinfo.Ended(&pod) {
		return string(status.Phase)
	}
	for _, c := range status.Conditions {
		if c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue {
			return "Ready"
		}
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return c.Reason
		}
	}
	starting := ""
	for i, c := range podinfo.Statuses(&pod) {
		name := "container " + c.Name + " "
		if i < len(status.InitContainerStatuses) {
			name = "init " + name
		}
		switch waiting, ended := c.State.Waiting, c.State.Terminated; {
		case ended != nil && ended.ExitCode != 0:
			return name + "exited: " + ended.Reason
		case waiting != nil && (waiting.Reason == "ContainerCreating" || waiting.Reason == "PodInitializing"):
			starting = waiting.Reason
		case waiting != nil:
			return name + waiting.Reason
		}
	}
	return cmp.Or(starting, string(status.Phase)+", not ready")
}
