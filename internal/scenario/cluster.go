package scenario

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/unsettle-k8s/unsettle/fakes/kubelet"
	"github.com/unsettle-k8s/unsettle/internal/lists"
)

// DefaultClass is the StorageClass of claims that name none. It has the name of kind's.
const DefaultClass = "standard"

// A Cluster describes the fake nodes.
type Cluster struct {
	Pos         Position          `json:"-"`
	Nodes       int               `json:"nodes"`
	Zones       int               `json:"zones"`
	Labels      map[string]string `json:"labels"`
	Allocatable map[string]string `json:"allocatable"`
	Scheduler   Scheduler         `json:"scheduler"`
	// LoadBalancers gives them addresses, unless it is false.
	LoadBalancers *bool `json:"loadBalancers"`
	// Lenient asks for one node that takes and starts every pod.
	Lenient bool `json:"lenient"`
}

// A Scheduler is what gives pods their nodes. The default is the fake.
type Scheduler string

// The schedulers. With none, the controller under test is one.
const (
	FakeScheduler Scheduler = "fake"
	RealScheduler Scheduler = "real"
	NoScheduler   Scheduler = "none"
)

func (Scheduler) Choices() []string { return lists.Strings(FakeScheduler, RealScheduler, NoScheduler) }

// ScheduledBy may be called on nil.
func (c *Cluster) ScheduledBy() Scheduler {
	return cmp.Or(cmp.Or(c, &Cluster{}).Scheduler, FakeScheduler)
}

// IsLenient may be called on nil.
func (c *Cluster) IsLenient() bool { return c != nil && c.Lenient }

// ForKubelet may be called on nil. It leaves out a quantity that is none, which the loader reports.
func (c *Cluster) ForKubelet() *kubelet.Cluster {
	if c = cmp.Or(c, &Cluster{}); c.Lenient {
		return nil
	}
	room := corev1.ResourceList{}
	for name, text := range c.Allocatable {
		if amount, err := resource.ParseQuantity(text); err == nil {
			room[corev1.ResourceName(name)] = amount
		}
	}
	return &kubelet.Cluster{
		Nodes: c.Nodes, Zones: c.Zones, Labels: c.Labels, Allocatable: room,
		NoScheduler: c.ScheduledBy() != FakeScheduler, NoLoadBalancers: c.LoadBalancers != nil && !*c.LoadBalancers,
	}
}

// A NodeChange does something to the nodes that fit Name, or to that of the first pod which fits Pod. With neither it means all.
type NodeChange struct {
	Pos  Position     `json:"-"`
	Do   NodeAction   `json:"do"`
	Name string       `json:"name"`
	Pod  *PodSelector `json:"pod"`
}

func (*NodeChange) Shorthand() string { return "do" }

func (n *NodeChange) describe() string {
	switch {
	case n.Pod != nil:
		return string(n.Do) + " the node of Pod/" + n.Pod.Text
	case n.Name != "":
		return string(n.Do) + " Node/" + n.Name
	}
	return string(n.Do) + " every node"
}

// A NodeAction is what a step does to a node.
type NodeAction string

// What a step can do to a node.
const (
	Cordon   NodeAction = "cordon"
	Uncordon NodeAction = "uncordon"
	Drain    NodeAction = "drain"
	Lose     NodeAction = "lose"
	Recover  NodeAction = "recover"
)

func (NodeAction) Choices() []string { return lists.Strings(Cordon, Uncordon, Drain, Lose, Recover) }

// An Eviction asks the Eviction API to end the first pod, by name, that fits.
type Eviction struct {
	Pos Position     `json:"-"`
	Pod *PodSelector `json:"pod"`
}

func (*Eviction) Shorthand() string { return "pod" }

func (e *Eviction) describe() string { return "evict Pod/" + e.Pod.Text }
