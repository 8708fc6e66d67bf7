package kubelet

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"runtime"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// MaxNodes is the most nodes that a [Cluster] can have.
const MaxNodes = 100

// A Cluster makes the fake as strict as a real one. A pod must fit a node, and waits
// for its ConfigMaps, Secrets and volumes. A claim follows its StorageClass.
type Cluster struct {
	// Nodes is how many there are, by default 1. They are named fake-node, fake-node-2 and so on.
	Nodes int
	// Zones is how many the nodes are dealt out to, by default 3. They are named zone-1, zone-2 and so on.
	Zones int
	// Labels and Allocatable are laid over the defaults of every node.
	Labels      map[string]string
	Allocatable corev1.ResourceList
	// NoScheduler leaves it to another to give pods their nodes.
	NoScheduler bool
	// NoLoadBalancers leaves Services of that type without an address.
	NoLoadBalancers bool
}

// NodeNames lists the nodes that Start registers.
func (c *Cluster) NodeNames() []string {
	names := []string{nodeName}
	for n := 2; n <= c.Nodes; n++ {
		names = append(names, fmt.Sprintf("%s-%d", nodeName, n))
	}
	return names
}

// Room is what each node can allocate.
func (c *Cluster) Room() corev1.ResourceList {
	room := corev1.ResourceList{
		corev1.ResourceCPU:              resource.MustParse("1k"),
		corev1.ResourceMemory:           resource.MustParse("4Ti"),
		corev1.ResourceEphemeralStorage: resource.MustParse("100Ti"),
		corev1.ResourcePods:             resource.MustParse("10k"),
	}
	maps.Copy(room, c.Allocatable)
	return room
}

func (c *Cluster) validate() error {
	if c.Nodes < 0 || c.Nodes > MaxNodes || c.Zones < 0 {
		return fmt.Errorf("%d nodes in %d zones: want up to %d nodes, and no negative number", c.Nodes, c.Zones, MaxNodes)
	}
	return nil
}

func (c *Cluster) nodes(version string, now metav1.Time) (nodes []*corev1.Node) {
	for i, name := range c.NodeNames() {
		labels := map[string]string{
			corev1.LabelHostname: name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: runtime.GOARCH,
			"beta.kubernetes.io/os": "linux", "beta.kubernetes.io/arch": runtime.GOARCH,
			corev1.LabelTopologyRegion: "region-1", corev1.LabelTopologyZone: fmt.Sprintf("zone-%d", 1+i%cmp.Or(c.Zones, 3)),
			corev1.LabelInstanceTypeStable: "fake",
		}
		maps.Copy(labels, c.Labels)
		room := c.Room()
		nodes = append(nodes, &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels},
			Status: corev1.NodeStatus{
				Capacity: room, Allocatable: room, Conditions: nodeConditions(false, now),
				NodeInfo: corev1.NodeSystemInfo{OperatingSystem: "linux", Architecture: runtime.GOARCH, KubeletVersion: version},
				Addresses: []corev1.NodeAddress{
					{Type: corev1.NodeInternalIP, Address: fmt.Sprintf("192.0.2.%d", 1+i)},
					{Type: corev1.NodeHostName, Address: name},
				},
			},
		})
	}
	return nodes
}

// Lose cuts a node off from the cluster, or brings it back. It needs [Options.Cluster], and does not block.
func (k *Kubelet) Lose(node string, lost bool) error {
	if k.opts.Cluster == nil {
		return errors.New("kubelet: a node can be lost only with Options.Cluster")
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.stateOf(node).cutOff = lost
	k.nodes.wakeAll()
	return nil
}

// now is the cluster's time of day.
func (k *Kubelet) now() metav1.Time { return metav1.NewTime(metav1.Now().Add(k.opts.Ahead())) }
