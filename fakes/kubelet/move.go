package kubelet

import (
	"crypto/sha256"
	_ "crypto/sha512" // an image's digest is valid only if its hash is linked
	"fmt"
	"time"

	imageref "github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"
)

// A move is what one container does in one stage.
type move int

const (
	stay move = iota
	start
	passProbe
	failProbe
	complete
	die
	replace // restart with the image or the resources that the spec now has
	resize  // take the spec's resources, and keep running
	backOffPull
	backOffRestart
)

// stage collects the Events of a stage while it is being taken.
type stage struct {
	world
	backOff time.Duration
	events  []event
}

func (s *stage) normal(c *container, reason, format string, args ...any) {
	s.add(corev1.EventTypeNormal, c, reason, fmt.Sprintf(format, args...))
}

func (s *stage) warn(c *container, reason, format string, args ...any) {
	s.add(corev1.EventTypeWarning, c, reason, fmt.Sprintf(format, args...))
}

func (s *stage) add(eventType string, c *container, reason, message string) {
	e := event{eventType: eventType, reason: reason, message: message}
	if c != nil {
		list := "initContainers"
		if c.role == roleApp {
			list = "containers"
		}
		e.fieldPath = fmt.Sprintf("spec.%s{%s}", list, c.status.Name)
	}
	s.events = append(s.events, e)
}

func (c *container) make(s *stage, m move) {
	switch m {
	case start:
		c.start(s)
	case passProbe, failProbe:
		c.probe(s, m == passProbe)
	case complete:
		c.exit(s)
	case die:
		c.die(s)
	case replace:
		s.normal(c, "Killing", "Container %s definition changed, will be restarted", c.status.Name)
		c.exit(s)
		c.start(s)
	case resize:
		c.allocate(c.spec(s.pod))
	case backOffPull:
		c.retryAt = s.now.Add(backOffAfter(s.backOff, c.failedPulls))
		s.normal(c, "BackOff", "Back-off pulling image %q", c.image)
		s.warn(c, "Failed", "Error: %s", imagePullBackOff)
		c.wait(imagePullBackOff, fmt.Sprintf("Back-off pulling image %q", c.image))
	case backOffRestart:
		c.backOffRestart(s)
	case stay:
	}
}

func (c *container) start(s *stage) {
	spec := c.spec(s.pod)
	if c.image != spec.Image {
		c.image, c.pulled, c.exits, c.failedPulls = spec.Image, false, 0, 0
	}
	c.hurry = false
	if !c.hasRun() {
		c.status.Image = c.image
	}
	if !c.inspect(s) || !c.pull(s) {
		return
	}
	if message := s.unconfigured[spec.Name]; message != "" {
		s.warn(c, "Failed", "Error: %s", message)
		c.wait(configError, message)
		return
	}
	if c.hasRun() {
		c.status.RestartCount++
	}
	c.allocate(spec)
	c.status.Image = c.image
	c.status.ImageID = fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(c.image)))
	c.status.ContainerID = fmt.Sprintf("containerd://%x",
		sha256.Sum256(fmt.Append(nil, s.pod.UID, spec.Name, "/", c.status.RestartCount)))
	c.setState(corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: s.stamp()}})
	c.probed, c.askedCrash, c.askedLiveness = false, false, false
	s.normal(c, "Created", "Created container: %s", spec.Name)

	if s.strikes(StartError, c) {
		const message = "unable to start container process: executable file not found in $PATH"
		s.warn(c, "Failed", "Error: %s", message)
		c.terminate(s, 128, "StartError", message)
		if c.restarts(s.pod) {
			c.wait(runContainerError, message)
		}
		return
	}
	s.normal(c, "Started", "Started container %s", spec.Name)
	c.status.Started = new(spec.StartupProbe == nil)
	if c.role != roleInit && spec.StartupProbe == nil && spec.ReadinessProbe == nil {
		c.probe(s, !s.strikes(Unready, c))
	}
}

// inspect reports whether the image's name is well formed.
func (c *container) inspect(s *stage) bool {
	_, err := imageref.ParseNormalizedNamed(c.image)
	if err == nil || !s.strict {
		return true
	}
	message := fmt.Sprintf("Failed to apply default image tag %q: couldn't parse image name %[1]q: %v", c.image, err)
	s.warn(c, "InspectFailed", "%s", message)
	s.warn(c, "Failed", "Error: %s", invalidImageName)
	c.wait(invalidImageName, message)
	return false
}

// pull reports whether the image could be had.
func (c *container) pull(s *stage) bool {
	policy := c.spec(s.pod).ImagePullPolicy
	failed := s.strikes(PullError, c)
	if !failed && (policy == corev1.PullNever || c.pulled && policy != corev1.PullAlways) {
		c.failedPulls = 0
		s.normal(c, "Pulled", "Container image %q already present on machine", c.image)
		return true
	}
	if policy != corev1.PullNever {
		s.normal(c, "Pulling", "Pulling image %q", c.image)
	}
	if !failed {
		c.pulled, c.failedPulls = true, 0
		s.normal(c, "Pulled", "Successfully pulled image %q", c.image)
		return true
	}

	c.failedPulls++
	if policy == corev1.PullNever {
		c.retryAt = s.now.Add(backOffAfter(s.backOff, c.failedPulls))
		c.wait(errImageNeverPull, fmt.Sprintf("Container image %q is not present with pull policy of Never", c.image))
		s.warn(c, errImageNeverPull, "%s", c.status.State.Waiting.Message)
	} else {
		c.wait(errImagePull, fmt.Sprintf("failed to pull and unpack image %q: not found", c.image))
		s.warn(c, "Failed", "Failed to pull image %q: not found", c.image)
	}
	s.warn(c, "Failed", "Error: %s", c.status.State.Waiting.Reason)
	return false
}

func (c *container) probe(s *stage, ready bool) {
	c.probed, c.status.Started, c.status.Ready = true, new(true), ready
	if !ready {
		s.warn(c, "Unhealthy", "Readiness probe failed: HTTP probe failed with statuscode: 503")
	}
}

func (c *container) die(s *stage) {
	if c.fate != Liveness {
		c.exit(s)
		return
	}
	s.warn(c, "Unhealthy", "Liveness probe failed: HTTP probe failed with statuscode: 503")
	message := fmt.Sprintf("Container %s failed liveness probe", c.status.Name)
	if c.restartsOnFailure(s.pod) {
		message += ", will be restarted"
	}
	s.normal(c, "Killing", "%s", message)
	if s.strikes(IgnoreTerm, c) {
		c.fate = IgnoreTerm
	}
	c.exit(s)
	// The kubelet caused this exit, so it deals with it before it next writes a status.
	// Once a back-off has put the restart off, it goes by the exit code, and 0 may be the end.
	switch {
	case c.exits == 1 && c.restartsOnFailure(s.pod):
		c.start(s)
	case c.restarts(s.pod):
		c.backOffRestart(s)
	}
}

func (c *container) backOffRestart(s *stage) {
	c.retryAt = s.now.Add(backOffAfter(s.backOff, c.exits-1))
	pod := logName(s.pod)
	s.warn(c, "BackOff", "Back-off restarting failed container %s in pod %s", c.status.Name, pod)
	c.wait(crashLoopBackOff, fmt.Sprintf("back-off %s restarting failed container=%s pod=%s",
		backOffAfter(realBackOff, c.exits-1), c.status.Name, pod))
}

// logName is how a kubelet's messages name a pod.
func logName(pod *corev1.Pod) string {
	return fmt.Sprintf("%s_%s(%s)", pod.Name, pod.Namespace, pod.UID)
}

// stop leaves c as it is in a pod that has ended.
func (c *container) stop(s *stage) {
	switch {
	case c.running():
		c.exit(s)
	case !c.hasRun():
		c.setState(corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
			ExitCode: 137,
			Reason:   "ContainerStatusUnknown",
			Message:  "The container could not be located when the pod was terminated",
		}})
	case c.status.State.Waiting != nil:
		c.status.State, c.status.LastTerminationState = c.status.LastTerminationState, corev1.ContainerState{}
	}
}

// exit ends the present run as its fate has it.
func (c *container) exit(s *stage) {
	switch c.fate {
	case Crash:
		c.terminate(s, 1, "Error", "")
	case OOM:
		c.terminate(s, 137, "OOMKilled", "")
	case IgnoreTerm, KillContainer:
		c.terminate(s, 137, "Error", "")
	default:
		c.terminate(s, 0, "Completed", "")
		c.status.Ready = c.role == roleInit
	}
}

func (c *container) terminate(s *stage, code int32, reason, message string) {
	c.fate = ""
	c.exits++
	c.setState(corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
		ExitCode:    code,
		Reason:      reason,
		Message:     message,
		StartedAt:   c.status.State.Running.StartedAt,
		FinishedAt:  s.stamp(),
		ContainerID: c.status.ContainerID,
	}})
}

func (c *container) wait(reason, message string) {
	c.setState(corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}})
}

func (c *container) setState(state corev1.ContainerState) {
	if c.status.State.Terminated != nil {
		c.status.LastTerminationState = c.status.State
	}
	c.status.State, c.status.Ready, c.status.Started = state, false, new(false)
}
