package load

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/unsettle-k8s/unsettle/fakes/kubelet"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

func (c *checker) cluster(cluster *scenario.Cluster) {
	if cluster == nil {
		return
	}
	at := cluster.Pos
	for _, key := range at.KeysBut("lenient") {
		c.onlyIf(!cluster.Lenient, at, key, "a cluster that is not lenient")
	}
	if at.Has("nodes") && (cluster.Nodes < 1 || cluster.Nodes > kubelet.MaxNodes) && !c.faulty(at) {
		c.addf(at.Of("nodes"), "want 1 to %d nodes, not %d", kubelet.MaxNodes, cluster.Nodes)
	}
	if at.Has("zones") && cluster.Zones < 1 && !c.faulty(at) {
		c.addf(at.Of("zones"), "want at least one zone")
	}
	for _, key := range slices.Sorted(maps.Keys(cluster.Labels)) {
		if wrong := slices.Concat(validation.IsQualifiedName(key), validation.IsValidLabelValue(cluster.Labels[key])); len(wrong) > 0 {
			c.addf(at.Of("labels"), "the label %q: %s", key, wrong[0])
		}
	}
	for _, name := range slices.Sorted(maps.Keys(cluster.Allocatable)) {
		if amount, err := resource.ParseQuantity(cluster.Allocatable[name]); err != nil || amount.Sign() < 0 {
			c.addf(at.Of("allocatable"), "want a quantity such as 2 or 8Gi for %s, not %q", name, cluster.Allocatable[name])
		}
	}
}

func (c *stepChecker) node(n *scenario.NodeChange) {
	c.require(n.Pos, "node", "do")
	c.onlyIf(n.Name == "", n.Pos, "pod", "no `name`")
	c.needsStrictCluster(n.Pos, "a node step")
}

func (c *stepChecker) nodeFault(f *scenario.Fault) {
	if slices.Contains([]kubelet.Failure{kubelet.Evict, kubelet.Cordon, kubelet.Drain, kubelet.NodeLoss}, kubelet.Failure(f.Do)) {
		c.needsStrictCluster(f.Pos.Of("do"), string(f.Do))
	}
	if f.Do == scenario.Action(kubelet.Unschedulable) && c.s.Cluster.ScheduledBy() != scenario.FakeScheduler {
		c.addf(f.Pos.Of("do"), "unschedulable needs the fake scheduler; cordon the nodes instead")
	}
}

func (c *stepChecker) needsStrictCluster(at position, what string) {
	if c.s.Cluster.IsLenient() {
		c.addf(at, "%s needs a cluster that is not lenient", what)
	}
}
