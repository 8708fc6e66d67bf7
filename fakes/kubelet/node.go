package kubelet

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

const (
	nodeName = "fake-node"
	hostIP   = "192.0.2.1"
)

func registerNode(ctx context.Context, nodes corev1client.NodeInterface) error {
	now := metav1.Now()
	room := corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse("1k"),
		corev1.ResourceMemory: resource.MustParse("4Ti"),
		corev1.ResourcePods:   resource.MustParse("10k"),
	}
	_, err := nodes.Create(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name:   nodeName,
			Labels: map[string]string{corev1.LabelHostname: nodeName, corev1.LabelOSStable: "linux"},
		},
		Status: corev1.NodeStatus{
			Capacity:    room,
			Allocatable: room,
			Addresses:   []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: hostIP}},
			Conditions: []corev1.NodeCondition{{
				Type:               corev1.NodeReady,
				Status:             corev1.ConditionTrue,
				Reason:             "KubeletReady",
				LastHeartbeatTime:  now,
				LastTransitionTime: now,
			}},
		},
	}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	if err != nil {
		return err
	}
	// Admission taints a new node as not ready, and no controller here lifts that.
	_, err = nodes.Patch(ctx, nodeName, types.MergePatchType, []byte(`{"spec":{"taints":null}}`), metav1.PatchOptions{})
	return err
}

// Pod addresses come from the blocks that RFC 5737 sets aside for
// documentation, which no network routes. The Endpoints API refuses loopback.
var podNetworks = [...]string{"198.51.100", "203.0.113", "192.0.2"}

const (
	hostsPerNetwork = 253 // .2 to .254
	poolSize        = len(podNetworks) * hostsPerNetwork
)

// addressPool hands out addresses in turn, so that a pod's successor gets a
// new one. When all are in use, pods share.
type addressPool struct {
	next  int
	users map[string]int
}

func (p *addressPool) take(pod *corev1.Pod) string {
	if p.users == nil {
		p.users = map[string]int{}
	}
	ip := pod.Status.PodIP
	switch {
	case ip != "":
	case pod.Spec.HostNetwork:
		ip = hostIP
	default:
		// One more than a full round, so that sharing moves on too.
		for range poolSize + 1 {
			ip = fmt.Sprintf("%s.%d", podNetworks[p.next/hostsPerNetwork], 2+p.next%hostsPerNetwork)
			p.next = (p.next + 1) % poolSize
			if p.users[ip] == 0 {
				break
			}
		}
	}
	p.users[ip]++
	return ip
}

func (p *addressPool) release(ip string) {
	if p.users[ip]--; p.users[ip] == 0 {
		delete(p.users, ip)
	}
}
