package standin

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// An Order is a word that the program heeds. Each line of them replaces the last.
type Order string

// The orders. With none, it is ready and stays up.
const (
	Crash      Order = "crash"
	Finish     Order = "finish"
	Unready    Order = "unready"
	Dead       Order = "dead"
	IgnoreTerm Order = "ignore-term"
)

const (
	volume   = "unsettle-stand-in"
	mount    = "/.unsettle"
	program  = mount + "/stand-in"
	switches = mount + "/links/"
)

// A Role is how the program plays one container.
type Role struct {
	// ProbePort is a port that nothing else in the pod has.
	ProbePort int
	// MayBeUnready gives it a readiness probe if it has none.
	MayBeUnready bool
	// MayDie lets its liveness probe restart it.
	MayDie bool
	// Switch, if set, is the name by which LetStart can keep it from starting.
	Switch string
}

// Cast has the program play one of a pod's containers. The image and the arguments stay as they are written.
func Cast(pod *corev1.Pod, c *corev1.Container, role Role) {
	if !slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == volume }) {
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: volume, VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: folder}}})
	}
	if Plays(c) { // a controller may make a pod from the spec of another
		return
	}
	c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: volume, MountPath: mount, ReadOnly: true})

	executable := program
	if role.Switch != "" {
		executable = switches + role.Switch
	}
	own := []string{executable, "-probes", strconv.Itoa(role.ProbePort), "-ports", portsOf(c), "--"}
	c.Command = append(own, c.Command...)
	c.Stdin, c.StdinOnce, c.TTY, c.Lifecycle = true, false, false, nil
	if c.ImagePullPolicy == corev1.PullAlways {
		c.ImagePullPolicy = corev1.PullIfNotPresent
	}

	if c.ReadinessProbe != nil || role.MayBeUnready {
		c.ReadinessProbe = probe(role.ProbePort, Unready)
	}
	if c.LivenessProbe != nil {
		c.LivenessProbe = probe(role.ProbePort, Dead)
	}
	if c.LivenessProbe != nil && !role.MayDie {
		// A busy kubelet may probe a program that has finished, and restart it for not answering.
		c.LivenessProbe.FailureThreshold = 1000
	}
	if c.StartupProbe != nil {
		c.StartupProbe = probe(role.ProbePort, "started")
	}
}

// probe is as quick as a kubelet allows. Its first try may come before the program listens.
func probe(port int, failsAt Order) *corev1.Probe {
	return &corev1.Probe{
		ProbeHandler:        corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/" + string(failsAt), Port: intstr.FromInt(port), Scheme: corev1.URISchemeHTTP}},
		InitialDelaySeconds: 1, PeriodSeconds: 1, TimeoutSeconds: 60, SuccessThreshold: 1, FailureThreshold: 3,
	}
}

func portsOf(c *corev1.Container) string {
	var ports []string
	for _, port := range c.Ports {
		ports = append(ports, strconv.Itoa(int(port.ContainerPort)))
	}
	return strings.Join(ports, ",")
}

// Shrink has a container ask for no room, so that a laptop can hold it. It spares what the fake nodes would have no room for either.
func Shrink(c *corev1.Container, room corev1.ResourceList) {
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage} {
		if asked, ok := c.Resources.Requests[name]; ok && asked.Cmp(room[name]) <= 0 {
			c.Resources.Requests[name] = resource.Quantity{}
		}
	}
}

// Plays reports whether the program plays a container.
func Plays(c *corev1.Container) bool {
	return len(c.Command) > 0 && strings.HasPrefix(c.Command[0], mount+"/")
}

// SwitchOf is the Switch of a container's Role, or "".
func SwitchOf(c *corev1.Container) string {
	if !Plays(c) || c.Command[0] == program {
		return ""
	}
	return strings.TrimPrefix(c.Command[0], switches)
}
