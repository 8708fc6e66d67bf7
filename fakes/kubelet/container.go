package kubelet

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/unsettle-k8s/unsettle/internal/podinfo"
)

// Reasons for which a container waits.
const (
	containerCreating = "ContainerCreating"
	podInitializing   = "PodInitializing"
	errImagePull      = "ErrImagePull"
	errImageNeverPull = "ErrImageNeverPull"
	invalidImageName  = "InvalidImageName"
	imagePullBackOff  = "ImagePullBackOff"
	configError       = "CreateContainerConfigError"
	runContainerError = "RunContainerError"
	crashLoopBackOff  = "CrashLoopBackOff"
)

type role int

const (
	roleApp     role = iota
	roleInit         // runs to completion before the next container starts
	roleSidecar      // an init container that keeps running
)

// container is one container's share of a machine.
type container struct {
	role   role
	index  int // in its list of the pod's spec
	status corev1.ContainerStatus

	image       string // of the last attempt to start
	pulled      bool   // that image is on the node
	exits       int    // with that image
	failedPulls int    // in a row
	retryAt     time.Time
	hurry       bool // the fault may have ended since the last attempt

	// Of the present run.
	probed        bool
	askedCrash    bool
	askedLiveness bool
	fate          Failure // what will end it
}

func newContainers(pod *corev1.Pod) []*container {
	var all []*container
	for i, spec := range pod.Spec.InitContainers {
		c := &container{role: roleInit, index: i}
		if isSidecar(&spec) {
			c.role = roleSidecar
		}
		all = append(all, c)
	}
	for i := range pod.Spec.Containers {
		all = append(all, &container{role: roleApp, index: i})
	}
	reason := containerCreating
	if len(pod.Spec.InitContainers) > 0 {
		reason = podInitializing
	}
	known := podinfo.Statuses(pod)
	for _, c := range all {
		spec := c.spec(pod)
		c.image = spec.Image
		c.status = corev1.ContainerStatus{Name: spec.Name, Image: spec.Image}
		c.wait(reason, "")
		for _, status := range known {
			if status.Name == spec.Name && status.State != (corev1.ContainerState{}) {
				c.status, c.probed, c.exits = *status.DeepCopy(), status.Ready, int(status.RestartCount)
			}
		}
	}
	return all
}

func isSidecar(initContainer *corev1.Container) bool {
	return ptr.Deref(initContainer.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways
}

func (c *container) spec(pod *corev1.Pod) *corev1.Container {
	if c.role == roleApp {
		return &pod.Spec.Containers[c.index]
	}
	return &pod.Spec.InitContainers[c.index]
}

func (c *container) running() bool { return c.status.State.Running != nil }

func (c *container) waitingFor(reasons ...string) bool {
	return c.status.State.Waiting != nil && slices.Contains(reasons, c.status.State.Waiting.Reason)
}

func (c *container) neverTried() bool { return c.waitingFor(containerCreating, podInitializing) }

func (c *container) hasRun() bool {
	return c.status.State.Waiting == nil || c.status.LastTerminationState.Terminated != nil
}

func (c *container) succeeded() bool {
	return c.status.State.Terminated != nil && c.status.State.Terminated.ExitCode == 0
}

func (c *container) backingOff() bool {
	return c.waitingFor(crashLoopBackOff, imagePullBackOff, errImageNeverPull)
}

// looping reports whether c is backing off in a loop that anyone watching has had time to see.
func (c *container) looping() bool {
	return c.waitingFor(crashLoopBackOff) && c.status.RestartCount >= 2 ||
		c.waitingFor(imagePullBackOff) && c.failedPulls >= 2 ||
		c.waitingFor(errImageNeverPull)
}

func (c *container) letsNextStart() bool {
	switch c.role {
	case roleInit:
		return c.succeeded()
	case roleSidecar:
		return ptr.Deref(c.status.Started, false)
	default:
		return true
	}
}

// restartsOnFailure reports whether a failed run of c is followed by another.
func (c *container) restartsOnFailure(pod *corev1.Pod) bool {
	return c.role == roleSidecar || pod.Spec.RestartPolicy != corev1.RestartPolicyNever
}

// finishes reports whether c is the kind of container that exits by itself.
func (c *container) finishes(pod *corev1.Pod) bool {
	policy := pod.Spec.RestartPolicy
	return c.role == roleInit ||
		c.role == roleApp && (policy == corev1.RestartPolicyNever || policy == corev1.RestartPolicyOnFailure)
}

// restarts reports whether c, which has terminated, will run again.
func (c *container) restarts(pod *corev1.Pod) bool {
	if c.succeeded() {
		return !c.finishes(pod)
	}
	return c.restartsOnFailure(pod)
}

// askFate asks, once for each run and each recheck, whether the run ends badly.
func (c *container) askFate(w world) {
	if c.fate == "" && !c.askedCrash {
		c.askedCrash = true
		for _, f := range []Failure{Crash, OOM, KillContainer} {
			if w.strikes(f, c) {
				c.fate = f
				break
			}
		}
	}
	if c.fate == "" && !c.askedLiveness && c.probed && c.spec(w.pod).LivenessProbe != nil {
		c.askedLiveness = true
		if w.strikes(Liveness, c) {
			c.fate = Liveness
		}
	}
}

// nextMove decides what c does in the pod's next stage.
func (c *container) nextMove(w world, itsTurn bool) move {
	newImage := c.image != c.spec(w.pod).Image
	switch {
	case c.running():
		return c.nextRunningMove(w, newImage)
	case c.neverTried() && !itsTurn, c.status.State.Terminated != nil && !c.restarts(w.pod):
		return stay
	case c.neverTried() || newImage:
		return start
	case c.waitingFor(invalidImageName):
		return stay
	case c.waitingFor(configError):
		if c.status.State.Waiting.Message == w.unconfigured[c.status.Name] {
			return stay
		}
		return start
	case c.waitingFor(errImagePull):
		return backOffPull
	case c.backingOff():
		if w.now.Before(c.retryAt) && (!c.hurry || !c.looping()) {
			return stay
		}
		return start
	case c.exits > 1: // the first restart is immediate
		return backOffRestart
	}
	return start
}

func (c *container) nextRunningMove(w world, newImage bool) move {
	switch {
	case c.fate != "":
		return die
	case c.role == roleInit:
		return complete
	case newImage || c.resizeNeedsRestart(c.spec(w.pod)):
		return replace
	case c.resized(c.spec(w.pod)):
		return resize
	}
	switch unready := w.strikes(Unready, c); {
	case unready && (c.status.Ready || !c.probed):
		return failProbe
	case unready:
		return stay
	case !c.status.Ready:
		return passProbe
	case c.finishes(w.pod) && !w.strikes(KeepRunning, c):
		return complete
	}
	return stay
}
