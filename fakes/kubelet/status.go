package kubelet

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

const (
	gatesNotReady    = "ReadinessGatesNotReady"
	deadlineExceeded = "DeadlineExceeded"
	deadlineMessage  = "Pod was active on the node longer than the specified deadline"
)

// status lays the machine's state over pod's status, keeping what others wrote there.
func (m *machine) status(pod *corev1.Pod) corev1.PodStatus {
	status := *pod.Status.DeepCopy()
	if m.startTime == nil {
		if pod.Spec.NodeName == "" {
			m.setCondition(&status, corev1.PodScheduled, verdict{reason: corev1.PodReasonUnschedulable, message: m.refusal})
		}
		return status
	}

	if m.lost { // the node controller changes only this
		m.setReadyFalse(&status)
		return status
	}

	status.ObservedGeneration = m.generation
	status.Phase = m.phase()
	if m.expired {
		status.Reason, status.Message = deadlineExceeded, deadlineMessage
	}
	status.StartTime = m.startTime
	status.HostIP, status.HostIPs = m.hostIP, []corev1.HostIP{{IP: m.hostIP}}
	if m.sandbox {
		ip := m.ip
		if pod.Spec.HostNetwork {
			ip = m.hostIP
		}
		status.PodIP, status.PodIPs = ip, []corev1.PodIP{{IP: ip}}
	}
	status.InitContainerStatuses, status.ContainerStatuses = nil, nil
	for _, c := range m.containers {
		if c.role == roleApp {
			status.ContainerStatuses = append(status.ContainerStatuses, c.status)
		} else {
			status.InitContainerStatuses = append(status.InitContainerStatuses, c.status)
		}
	}
	// A real kubelet sorts these by name, and leaves init containers in the spec's order.
	slices.SortFunc(status.ContainerStatuses, func(a, b corev1.ContainerStatus) int { return strings.Compare(a.Name, b.Name) })

	containersReady := m.containersReady()
	ready := containersReady
	if ready.holds && m.closedGates != "" {
		ready = verdict{reason: gatesNotReady, message: m.closedGates}
	}
	m.setCondition(&status, corev1.PodReadyToStartContainers, verdict{holds: m.sandbox && !m.finished})
	m.setCondition(&status, corev1.PodInitialized, m.initialization())
	m.setCondition(&status, corev1.PodReady, ready)
	m.setCondition(&status, corev1.ContainersReady, containersReady)
	m.setCondition(&status, corev1.PodScheduled, verdict{holds: true})
	return status
}

func (m *machine) setReadyFalse(status *corev1.PodStatus) {
	if i := conditionIndex(status, corev1.PodReady); i >= 0 && status.Conditions[i].Status != corev1.ConditionFalse {
		status.Conditions[i].Status, status.Conditions[i].LastTransitionTime = corev1.ConditionFalse, m.now
	}
}

func (m *machine) phase() corev1.PodPhase {
	allRan, allSucceeded := true, true
	for _, c := range m.containers {
		if c.role == roleApp {
			allRan = allRan && c.hasRun()
			allSucceeded = allSucceeded && c.succeeded()
		}
	}
	switch {
	case m.finished && allSucceeded && !m.expired:
		return corev1.PodSucceeded
	case m.finished:
		return corev1.PodFailed
	case allRan:
		return corev1.PodRunning
	}
	return corev1.PodPending
}

// A verdict is the part of a condition that depends on the pod's state.
type verdict struct {
	holds           bool
	reason, message string
}

func (m *machine) initialization() verdict {
	switch {
	case m.phase() == corev1.PodSucceeded:
		return verdict{holds: true, reason: "PodCompleted"}
	case m.initialized:
		return verdict{holds: true}
	}
	names := m.names(func(c *container) bool { return !c.letsNextStart() })
	return verdict{reason: "ContainersNotInitialized", message: fmt.Sprintf("containers with incomplete status: %s", names)}
}

func (m *machine) containersReady() verdict {
	names := m.names(func(c *container) bool { return c.role != roleInit && !c.status.Ready })
	switch phase := m.phase(); {
	case phase == corev1.PodSucceeded:
		return verdict{reason: "PodCompleted"}
	case phase == corev1.PodFailed:
		return verdict{reason: "PodFailed"}
	case len(names) > 0:
		return verdict{reason: "ContainersNotReady", message: fmt.Sprintf("containers with unready status: %s", names)}
	}
	return verdict{holds: true}
}

func (m *machine) names(match func(*container) bool) []string {
	var names []string
	for _, c := range m.containers {
		if match(c) {
			names = append(names, c.status.Name)
		}
	}
	return names
}

// setCondition moves the condition to the end of the list, so that the
// kubelet's conditions come out in a real one's order. Some controllers read
// only the first.
func (m *machine) setCondition(status *corev1.PodStatus, kind corev1.PodConditionType, v verdict) {
	condition := corev1.PodCondition{
		Type:               kind,
		Status:             corev1.ConditionFalse,
		Reason:             v.reason,
		Message:            v.message,
		ObservedGeneration: m.generation,
		LastTransitionTime: m.now,
	}
	if v.holds {
		condition.Status = corev1.ConditionTrue
	}
	if i := conditionIndex(status, kind); i >= 0 {
		if old := status.Conditions[i]; old.Status == condition.Status {
			condition.LastTransitionTime = old.LastTransitionTime
		}
		status.Conditions = slices.Delete(status.Conditions, i, i+1)
	}
	status.Conditions = append(status.Conditions, condition)
}

func conditionIndex(status *corev1.PodStatus, kind corev1.PodConditionType) int {
	return slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
}

// closedGates describes the readiness gates that keep pod from being ready, if any do.
func closedGates(pod *corev1.Pod) string {
	var closed []string
	for _, gate := range pod.Spec.ReadinessGates {
		if i := conditionIndex(&pod.Status, gate.ConditionType); i < 0 {
			closed = append(closed, fmt.Sprintf("corresponding condition of pod readiness gate %q does not exist.", gate.ConditionType))
		} else if status := pod.Status.Conditions[i].Status; status != corev1.ConditionTrue {
			closed = append(closed, fmt.Sprintf("the status of pod readiness gate %q is not \"True\", but %s", gate.ConditionType, status))
		}
	}
	return strings.Join(closed, ", ")
}
