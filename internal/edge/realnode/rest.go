package realnode

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/unsettle-k8s/unsettle/fakes/kubelet"
	"github.com/unsettle-k8s/unsettle/internal/edge/realnode/standin"
	"github.com/unsettle-k8s/unsettle/internal/podinfo"
)

const (
	// patience is how long a pod that is on its way may show no change, before
	// it is taken to be stuck, as on a missing Secret or a probe that never passes.
	patience = 45 * time.Second

	firstBackOff = 10 * time.Second
	maxBackOff   = 5 * time.Minute
	// maxMountBackOff ends the doubling of a kubelet's waits for a volume.
	maxMountBackOff = 122 * time.Second
	// lateRestart is how much later than its back-off the kubelet may come to restart a container.
	lateRestart = 20 * time.Second
)

// lastingReasons are those of a container that will go on waiting unless something is put right.
var lastingReasons = []string{
	"CrashLoopBackOff", "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName",
	"CreateContainerConfigError", "CreateContainerError",
}

// endingRuns are the failures after which a container is restarted.
var endingRuns = []kubelet.Failure{kubelet.Crash, kubelet.OOM, kubelet.KillContainer, kubelet.Liveness, kubelet.StartError}

// backOff bounds the wait that follows the end of a run.
func backOff(restarts int32) time.Duration {
	return min(firstBackOff<<min(restarts, 6)/2, maxBackOff) + lateRestart
}

// recoveryOf is when the pod's containers will have started after strikes that are not to be repeated, or 0.
func (n *Node) recoveryOf(p *pod) (at time.Duration) {
	if p.Status.PodIP == "" && p.DeletionTimestamp == nil && !podinfo.Ended(p.Pod) {
		at = p.mountsBy
	}
	for _, spec := range containersOf(p.Pod) {
		c, status := p.container(spec.Name), p.status(spec.Name)
		down := c.struck != "" && c.struck == c.asked && (status.State.Terminated == nil || p.restarts(spec, status))
		threatens := func(f kubelet.Failure) bool { return n.Faults.ThreatensPod(p.Pod, spec, f) }
		if down && p.DeletionTimestamp == nil && !slices.ContainsFunc(endingRuns, threatens) {
			at = max(at, c.restartsBy)
		}
	}
	return at
}

// restsAt is when the pod counts as at rest if it changes no more; 0 if it does now.
func (p *pod) restsAt() time.Duration {
	switch {
	case !p.moving():
		return 0
	case p.DeletionTimestamp != nil:
		return p.since + patience + p.grace()
	}
	return p.since + patience
}

// grace is how long its containers may take to stop.
func (p *pod) grace() time.Duration {
	return time.Duration(ptr.Deref(cmp.Or(p.DeletionGracePeriodSeconds, p.Spec.TerminationGracePeriodSeconds), 0)) * time.Second
}

func (p *pod) moving() bool {
	switch {
	case p.DeletionTimestamp != nil:
		// When the kubelet has done, it takes the grace period away; then only finalizers keep the pod.
		letGo := slices.Contains(p.Finalizers, finalizer) && !p.held[kubelet.StuckTerminating]
		return letGo || ptr.Deref(p.DeletionGracePeriodSeconds, 0) > 0
	case p.killed:
		return true
	case podinfo.Ended(p.Pod):
		return false
	case p.Spec.NodeName == "":
		held, met := p.held[kubelet.Unschedulable]
		return (met && !held) || !slices.ContainsFunc(p.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodScheduled })
	case p.held[kubelet.Pending]:
		return len(p.Status.ContainerStatuses) == 0
	case !slices.ContainsFunc(p.Spec.Containers, p.mayRun):
		return true // the kubelet has yet to stop the sidecars, and to end the pod
	}
	blocked := false
	for i, spec := range containersOf(p.Pod) {
		c, status, init := p.container(spec.Name), p.status(spec.Name), i < len(p.Spec.InitContainers)
		reason := waitingReason(status)
		switch {
		case status.State.Running != nil:
			ends := isPlainInit(p.Pod, spec) || c.struck != "" && c.struck == c.asked || slices.Contains(c.orders, standin.Finish)
			if ends || status.Ready == slices.Contains(c.orders, standin.Unready) {
				return true
			}
		case status.State.Terminated != nil:
			if p.restarts(spec, status) {
				return true
			}
		case slices.Contains(lastingReasons, reason):
			// The status may still be that of an image that has been replaced.
			if c.pull == restored && status.Image == unpullable {
				return true
			}
			blocked = blocked || init
		case !blocked:
			return true
		}
	}
	return false
}

// mayRun is false for a container that has ended for good.
func (p *pod) mayRun(spec corev1.Container) bool {
	status := p.status(spec.Name)
	return status.State.Terminated == nil || p.restarts(&spec, status)
}

// restarts reports whether a container that has ended will run again.
func (p *pod) restarts(spec *corev1.Container, status corev1.ContainerStatus) bool {
	init := isInit(p.Pod, spec)
	switch {
	case init && spec.RestartPolicy != nil:
		return true
	case status.State.Terminated.ExitCode != 0:
		return p.Spec.RestartPolicy != corev1.RestartPolicyNever
	}
	return !init && p.Spec.RestartPolicy == corev1.RestartPolicyAlways
}
