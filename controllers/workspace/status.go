package workspace

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/unsettle-k8s/unsettle/controllers/internal/workload"
	"github.com/unsettle-k8s/unsettle/controllers/workspace/api"
)

// observation is everything outside a Workspace that its status depends on.
type observation struct {
	options api.OptionStatuses
	// problem is why the options could not be resolved.
	problem error
	pod     *corev1.Pod
	now     time.Time
}

// summary is a state and its explanation.
type summary struct {
	state   api.State
	message string
	// recheck, if not zero, is when the state may change without an event.
	recheck time.Duration
}

// desiredStatus also returns how soon time alone may change the status, or 0.
func desiredStatus(workspace *api.Workspace, seen observation, defect string) (api.WorkspaceStatus, time.Duration) {
	summary := summarize(workspace.Spec.Paused, seen, defect)
	status := api.WorkspaceStatus{
		State:              summary.state,
		StateMessage:       summary.message,
		PendingRestart:     len(seen.options.ImageConfig.RedirectChain)+len(seen.options.PodConfig.RedirectChain) > 0,
		PodTemplateOptions: seen.options,
		PodTemplatePod:     describePod(seen.pod),
	}
	// DEFECT sticky-pending-restart: the flag is only ever set, so it outlives its
	// redirect (before kubeflow/notebooks PR 210).
	if defect == stickyPendingRestart && workspace.Status.PendingRestart {
		status.PendingRestart = true
	}
	if status.State == api.StatePaused {
		status.PauseTime = workspace.Status.PauseTime
		if status.PauseTime == 0 {
			status.PauseTime = seen.now.UnixMilli()
		}
	}
	return status, summary.recheck
}

// summarize goes by the first rule that fits.
func summarize(paused bool, seen observation, defect string) summary {
	pod := seen.pod
	switch {
	case seen.problem != nil:
		return summary{state: api.StateError, message: fmt.Sprintf("Workspace is invalid: %v", seen.problem)}
	case pod == nil && paused:
		return summary{state: api.StatePaused, message: "Workspace is paused"}
	case pod == nil:
		return summary{state: api.StatePending, message: "Waiting for the pod to be created"}
	case paused || pod.DeletionTimestamp != nil:
		return summary{state: api.StateTerminating, message: "Waiting for the pod to stop"}
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status != corev1.ConditionTrue && condition.Reason != "" {
			return summary{state: api.StateError, message: fmt.Sprintf("Pod is unschedulable (%s): %s", condition.Reason, condition.Message)}
		}
	}
	// Failures come before readiness: a pod in a crash loop is Ready on every restart.
	if failed, found := failingContainer(pod, seen.now, defect); found {
		return failed
	}
	if pod.Status.Phase == corev1.PodRunning && workload.PodReady(pod) {
		return summary{state: api.StateRunning, message: "Workspace is running"}
	}
	return summary{state: api.StatePending, message: "Waiting for the pod to be ready"}
}

// describePod lists the live pod's containers, so that injected ones are included.
func describePod(pod *corev1.Pod) api.PodStatus {
	if pod == nil {
		return api.PodStatus{}
	}
	status := api.PodStatus{Name: pod.Name, NodeName: pod.Spec.NodeName}
	for _, container := range pod.Spec.Containers {
		status.Containers = append(status.Containers, api.Container{Name: container.Name})
	}
	for _, container := range pod.Spec.InitContainers {
		status.InitContainers = append(status.InitContainers, api.Container{Name: container.Name})
	}
	return status
}
