package realnode

import (
	"cmp"
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/unsettle-k8s/unsettle/fakes/kubelet"
	"github.com/unsettle-k8s/unsettle/internal/edge/realnode/standin"
	"github.com/unsettle-k8s/unsettle/internal/lists"
)

// Probes get ports above the range that Linux hands out.
const firstProbePort, probePorts = 61000, 4500

// castStandIn has a stand-in play a container of a new pod.
func (n *Node) castStandIn(ctx context.Context, pod *corev1.Pod, c *corev1.Container) error {
	role := standin.Role{
		ProbePort:    firstProbePort + int(n.cast.Add(1))%probePorts,
		MayBeUnready: n.planned(pod, c, kubelet.Unready) && !isPlainInit(pod, c),
		MayDie:       n.planned(pod, c, kubelet.Liveness),
	}
	if n.planned(pod, c, kubelet.StartError) {
		role.Switch = rand.String(12)
		if err := n.StandIns.LetStart(ctx, role.Switch, !n.Faults.ThreatensPod(pod, c, kubelet.StartError)); err != nil {
			return err
		}
	}
	standin.Cast(pod, c, role)
	standin.Shrink(c, cmp.Or(n.Scenario.Cluster.ForKubelet(), &kubelet.Cluster{}).Room())
	return n.StandIns.Provide(ctx, c.Image)
}

// tendStandIns tells each stand-in that runs how to behave, whenever that changes.
func (n *Node) tendStandIns(ctx context.Context, p *pod, recheck bool) error {
	for _, spec := range containersOf(p.Pod) {
		if !standin.Plays(spec) {
			continue
		}
		if spec.Image != unpullable { // it may have been changed
			if err := n.StandIns.Provide(ctx, spec.Image); err != nil {
				return err
			}
		}
		if err := n.tendStart(ctx, p, spec); err != nil {
			return err
		}
		c, status := p.container(spec.Name), p.status(spec.Name)
		id := idOf(status.ContainerID)
		if status.State.Running == nil || c.struck == id {
			continue
		}
		if c.opened != id {
			c.orders, c.askedLiveness, c.askedTerm = nil, false, false
		}
		c.askedLiveness = c.askedLiveness && !recheck
		orders := n.ordersFor(p, spec)
		if c.opened == id && slices.Equal(orders, c.orders) {
			continue
		}
		c.opened, c.orders, p.since = id, orders, n.Log.Now()
		if slices.Contains(orders, standin.Dead) {
			c.strike(id, p.since+p.grace()+backOff(status.RestartCount))
		}
		if err := n.Shell(ctx, p.Spec.NodeName, nil, tell, id, strings.Join(lists.Strings(orders...), " ")); err != nil {
			return err
		}
	}
	return nil
}

// ordersFor asks about the failures in the order in which the fake kubelet does.
func (n *Node) ordersFor(p *pod, spec *corev1.Container) (orders []standin.Order) {
	c, status := p.container(spec.Name), p.status(spec.Name)
	strikes := func(failure kubelet.Failure) bool { return n.Strikes(p.Pod, spec, failure) }
	if isPlainInit(p.Pod, spec) {
		return []standin.Order{standin.Finish}
	}
	stopping, unready := p.DeletionTimestamp != nil, false
	if !stopping {
		unready = spec.ReadinessProbe != nil && strikes(kubelet.Unready)
	}
	if unready || stopping && slices.Contains(c.orders, standin.Unready) {
		orders = append(orders, standin.Unready)
	}
	if !stopping && spec.LivenessProbe != nil && !c.askedLiveness && (status.Ready || unready) {
		if c.askedLiveness = true; strikes(kubelet.Liveness) {
			orders, stopping = append(orders, standin.Dead), true
		}
	}
	if !stopping && status.Ready && !unready && finishes(p.Pod, spec) && !strikes(kubelet.KeepRunning) {
		orders = append(orders, standin.Finish)
	}

	// TERM may come before a deletion is heard of, so it is ignored until the faults have been asked.
	switch {
	case !stopping:
		c.ignoresTerm = n.Faults.ThreatensPod(p.Pod, spec, kubelet.IgnoreTerm)
	case !c.askedTerm:
		c.askedTerm, c.ignoresTerm = true, strikes(kubelet.IgnoreTerm)
	}
	if c.ignoresTerm {
		orders = append(orders, standin.IgnoreTerm)
	}
	return orders
}

// tendStart fires for each start that has failed, and takes the executable away for as long as more are to.
func (n *Node) tendStart(ctx context.Context, p *pod, spec *corev1.Container) error {
	name := standin.SwitchOf(spec)
	if name == "" {
		return nil
	}
	c, status := p.container(spec.Name), p.status(spec.Name)
	for _, end := range []*corev1.ContainerStateTerminated{status.LastTerminationState.Terminated, status.State.Terminated} {
		if end != nil && end.Reason == startError && !slices.Contains(c.unstarted, end.ContainerID) {
			c.unstarted = append(c.unstarted, end.ContainerID)
			c.strike(idOf(end.ContainerID), n.Log.Now()+backOff(status.RestartCount))
			n.Strikes(p.Pod, spec, kubelet.StartError)
		}
	}
	starts := !n.Faults.ThreatensPod(p.Pod, spec, kubelet.StartError)
	if c.starts != nil && *c.starts == starts {
		return nil
	}
	c.starts = &starts
	return n.StandIns.LetStart(ctx, name, starts)
}

func isInit(pod *corev1.Pod, c *corev1.Container) bool {
	return slices.ContainsFunc(pod.Spec.InitContainers, func(init corev1.Container) bool { return init.Name == c.Name })
}

func isPlainInit(pod *corev1.Pod, c *corev1.Container) bool {
	return isInit(pod, c) && c.RestartPolicy == nil
}

// finishes reports whether a container is one of a Job, or the like.
func finishes(pod *corev1.Pod, c *corev1.Container) bool {
	return !isInit(pod, c) && pod.Spec.RestartPolicy != corev1.RestartPolicyAlways
}
