package realnode

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/unsettle-k8s/unsettle/fakes/kubelet"
)

const (
	// unpullable is in a domain that is reserved never to exist.
	unpullable = "unsettle.invalid/unpullable:1"
	// imagePrefix begins the annotation that has a container's own image.
	imagePrefix = "image.unsettle.dev/"
)

// A pull is how far a container has got with the image that cannot be pulled.
type pull int

const (
	unseen pull = iota
	// doomed: a fault has fired, and the kubelet has yet to fail.
	doomed
	failed
	backingOff
	restored
)

// tendPulls fires for each attempt that fails, and gives the image back when no more are to.
func (n *Node) tendPulls(ctx context.Context, p *pod, _ bool) error {
	for i, spec := range containersOf(p.Pod) {
		c := p.container(spec.Name)
		if spec.Image != unpullable || c.pull == restored || p.DeletionTimestamp != nil {
			continue
		}
		written := p.asWritten()
		own, reason := containersOf(written)[i], waitingReason(p.status(spec.Name))
		failing := reason == "ErrImagePull" || reason == "ErrImageNeverPull"
		switch {
		case c.pull == unseen && n.Faults.StrikesPod(written, own, kubelet.PullError):
			c.pull = doomed
		case c.pull != unseen && reason == "ImagePullBackOff":
			c.pull = backingOff
		case c.pull == doomed && failing, c.pull == backingOff && failing && n.Faults.StrikesPod(written, own, kubelet.PullError):
			c.pull = failed
		}
		if c.pull == doomed || c.pull != unseen && n.Faults.ThreatensPod(written, own, kubelet.PullError) {
			continue
		}
		c.pull, p.since = restored, n.Log.Now()
		list := "containers"
		if isInit(p.Pod, spec) {
			list = "initContainers"
		}
		if err := n.patch(ctx, p, map[string]any{}, map[string]any{list: []map[string]string{{"name": spec.Name, "image": own.Image}}}); err != nil {
			return err
		}
	}
	return nil
}

func waitingReason(status corev1.ContainerStatus) string {
	if status.State.Waiting == nil {
		return ""
	}
	return status.State.Waiting.Reason
}
