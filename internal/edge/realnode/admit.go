package realnode

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/unsettle-k8s/unsettle/fakes/kubelet"
	"github.com/unsettle-k8s/unsettle/internal/podinfo"
)

// Admit prepares a new pod for the faults that may strike it. The pod has no UID
// yet, so whether they do is decided once it appears in the log.
func (n *Node) Admit(ctx context.Context, pod *corev1.Pod) {
	if n.Faults.ThreatensPod(pod, nil, kubelet.Unschedulable) {
		pod.Spec.NodeSelector = labels.Merge(pod.Spec.NodeSelector, labels.Set{roomPrefix + rand.String(8): "true"})
	}
	if n.Faults.ThreatensPod(pod, nil, kubelet.Pending) {
		absent := corev1.LocalObjectReference{Name: slowVolume + "-" + rand.String(8)}
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{
			Name: slowVolume, VolumeSource: corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: absent}},
		})
		// The kubelet waits only for volumes that are mounted.
		first := &pod.Spec.Containers[0]
		first.VolumeMounts = append(first.VolumeMounts, corev1.VolumeMount{Name: slowVolume, MountPath: "/" + slowVolume})
	}
	for _, c := range containersOf(pod) {
		if len(c.Command) == 0 && len(c.Args) == 0 {
			c.Command = slices.Clone(n.Scenario.DefaultCommand)
		}
		if n.StandIns != nil {
			if err := n.castStandIn(ctx, pod, c); err != nil {
				n.OnError(err)
			}
		} else if n.planned(pod, c, kubelet.Crash, kubelet.OOM) && canGate(c) {
			c.Command, c.Stdin = slices.Concat(gate, c.Command), true
		}
		if n.Faults.ThreatensPod(pod, c, kubelet.PullError) {
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, imagePrefix+c.Name, c.Image)
			c.Image = unpullable
		}
	}
}

func containersOf(pod *corev1.Pod) (containers []*corev1.Container) {
	for _, list := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range list {
			containers = append(containers, &list[i])
		}
	}
	return containers
}

// asWritten returns the pod with the images that it had before Admit, which is what faults match.
func (p *pod) asWritten() *corev1.Pod {
	written := p.DeepCopy()
	for _, c := range containersOf(written) {
		if c.Image == unpullable {
			c.Image = p.Annotations[imagePrefix+c.Name]
		}
	}
	return written
}

// status is empty for a container that the kubelet has yet to report on.
func (p *pod) status(name string) corev1.ContainerStatus {
	for _, status := range podinfo.Statuses(p.Pod) {
		if status.Name == name {
			return status
		}
	}
	return corev1.ContainerStatus{}
}

func (p *pod) container(name string) *container {
	if p.containers[name] == nil {
		p.containers[name] = &container{}
	}
	return p.containers[name]
}
