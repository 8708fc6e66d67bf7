package notebook

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/unsettle-k8s/unsettle/controllers/internal/workload"
	"github.com/unsettle-k8s/unsettle/controllers/notebook/api"
)

// desiredStatus does not depend on the stored status, so a missed or lost write
// leaves no trace.
func desiredStatus(notebook *api.Notebook, children workload.Children) api.NotebookStatus {
	status := api.NotebookStatus{Conditions: []api.Condition{}, ReadyReplicas: children.ReadyReplicas}
	pod := children.Pod
	if pod == nil {
		return status
	}
	for _, condition := range pod.Status.Conditions {
		status.Conditions = append(status.Conditions, api.Condition{
			Type:               condition.Type,
			Status:             condition.Status,
			LastProbeTime:      condition.LastProbeTime,
			LastTransitionTime: condition.LastTransitionTime,
			Reason:             condition.Reason,
			Message:            condition.Message,
		})
	}
	status.ContainerState, _ = containerState(pod, notebook.Spec.Template.Spec.Containers[0].Name)
	return status
}

func containerState(pod *corev1.Pod, name string) (state corev1.ContainerState, found bool) {
	if pod == nil {
		return state, false
	}
	for _, container := range pod.Status.ContainerStatuses {
		if container.Name == name {
			return container.State, true
		}
	}
	return state, false
}

// statusStored tells an empty status from none at all by its conditions, which
// DeepEqual does not.
func statusStored(notebook *api.Notebook, status api.NotebookStatus) bool {
	return notebook.Status.Conditions != nil && equality.Semantic.DeepEqual(notebook.Status, status)
}

// ready is the rule by which Kubeflow's web app offers CONNECT.
func ready(notebook *api.Notebook) bool {
	return !stopped(notebook) && notebook.DeletionTimestamp == nil && notebook.Status.ReadyReplicas == 1
}
