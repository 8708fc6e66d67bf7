package workspace

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/unsettle-k8s/unsettle/controllers/workspace/api"
)

// probation is how long a container must stay up to be out of its crash loop.
const probation = 3 * time.Second

// role is a container's part in its pod, as messages name it.
type role string

const (
	roleMain    role = "Container"
	roleInit    role = "Init container"
	roleSidecar role = "Sidecar"
)

// failingContainer reports the first container that keeps failing, init containers before the others.
func failingContainer(pod *corev1.Pod, now time.Time, defect string) (summary, bool) {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		role := roleOf(pod, status.Name)
		// DEFECT ignore-init-containers, ignore-sidecars: these are never looked at,
		// so their failures go unreported (left open in kubeflow/notebooks PR 210).
		if (defect == ignoreInitContainers && role == roleInit) || (defect == ignoreSidecars && role == roleSidecar) {
			continue
		}
		if reason, recheck := failure(status, role, now); reason != "" {
			message := fmt.Sprintf("%s %q keeps failing: %s", role, status.Name, reason)
			return summary{state: api.StateError, message: message, recheck: recheck}, true
		}
	}
	return summary{}, false
}

func roleOf(pod *corev1.Pod, name string) role {
	if name == mainContainer {
		return roleMain
	}
	for _, container := range pod.Spec.InitContainers {
		restarts := container.RestartPolicy != nil && *container.RestartPolicy == corev1.ContainerRestartPolicyAlways
		if container.Name == name && !restarts {
			return roleInit
		}
	}
	return roleSidecar
}

// failure says why a container keeps failing, or "" if it does not. A failing
// container cycles through several states; the reason is the same in all of them.
func failure(status corev1.ContainerStatus, role role, now time.Time) (reason string, recheck time.Duration) {
	state, lastExit := status.State, status.LastTerminationState.Terminated
	switch {
	case state.Waiting != nil:
		return waitingFailure(state.Waiting.Reason, lastExit), 0
	case state.Terminated != nil:
		// The count rises on the next start, so 1 here means a second exit.
		completed := role == roleInit && state.Terminated.ExitCode == 0
		if !completed && status.RestartCount >= 1 {
			return crashLoop(state.Terminated), 0
		}
	case state.Running != nil && status.RestartCount >= 2 && lastExit != nil:
		if left := state.Running.StartedAt.Add(probation).Sub(now); left > 0 {
			return crashLoop(lastExit), left
		}
	}
	return "", 0
}

func waitingFailure(reason string, lastExit *corev1.ContainerStateTerminated) string {
	switch reason {
	case "", "ContainerCreating", "PodInitializing":
		return ""
	case "ErrImagePull", "ImagePullBackOff":
		return "ImagePullBackOff"
	case "CrashLoopBackOff", "RunContainerError":
		if lastExit != nil {
			return crashLoop(lastExit)
		}
	}
	return reason
}

func crashLoop(exit *corev1.ContainerStateTerminated) string {
	return fmt.Sprintf("CrashLoopBackOff (%s, exit code %d)", exit.Reason, exit.ExitCode)
}
