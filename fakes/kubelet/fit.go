package kubelet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelpers "k8s.io/component-helpers/resource"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// A scheduling is the choice of a node for one pod. It does no I/O.
type scheduling struct {
	pod      *corev1.Pod
	requests corev1.ResourceList
	volumes  []volumeLimit
	sites    []*site // by name
	labelsOf func(namespace string) map[string]string
}

// A site is a node with the pods that have not ended there.
type site struct {
	*corev1.Node
	pods []resident
}

type resident struct {
	*corev1.Pod
	requests corev1.ResourceList
}

type volumeLimit struct {
	reason string
	allows func(*corev1.Node) bool
}

func requestsOf(pod *corev1.Pod) corev1.ResourceList {
	return resourcehelpers.PodRequests(pod, resourcehelpers.PodResourcesOptions{})
}

// choose returns the best node, or else why none fits. Unlike kube-scheduler it
// breaks ties by name, so that a run can be repeated.
func (s *scheduling) choose() (node, misfit string) {
	var fitting []*site
	counts := map[string]int{}
	for _, at := range s.sites {
		reasons := s.filter(at)
		for _, reason := range reasons {
			counts[reason]++
		}
		if len(reasons) == 0 {
			fitting = append(fitting, at)
		}
	}
	if len(fitting) == 1 {
		return fitting[0].Name, ""
	}
	var best []int
	for _, at := range fitting {
		if cost := s.cost(at); best == nil || slices.Compare(cost, best) < 0 {
			node, best = at.Name, cost
		}
	}
	if node != "" {
		return node, ""
	}
	var all []string
	for reason, n := range counts {
		all = append(all, fmt.Sprint(n, " ", reason))
	}
	slices.Sort(all)
	return "", cmp.Or(strings.Join(all, ", "), "no nodes")
}

// filter gives the reasons of the first of kube-scheduler's filters that turns a node down.
func (s *scheduling) filter(at *site) []string {
	cordon := corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}
	switch {
	case at.Spec.Unschedulable && !s.tolerates(cordon):
		return []string{"node(s) were unschedulable"}
	case !s.toleratesAll(at):
		return []string{"node(s) had untolerated taint(s)"}
	case !s.selects(at):
		return []string{"node(s) didn't match Pod's node affinity/selector"}
	case slices.ContainsFunc(at.pods, func(other resident) bool { return sharePort(s.pod, other.Pod) }):
		return []string{"node(s) didn't have free ports for the requested pod ports"}
	}
	if short := s.shortages(at); len(short) > 0 {
		return short
	}
	for _, limit := range s.volumes {
		if !limit.allows(at.Node) {
			return []string{limit.reason}
		}
	}
	for _, check := range []func(*site) string{s.checkSpread, s.checkAffinity} {
		if reason := check(at); reason != "" {
			return []string{reason}
		}
	}
	return nil
}

func (s *scheduling) tolerates(taint corev1.Taint) bool {
	return schedulinghelpers.TolerationsTolerateTaint(logr.Discard(), s.pod.Spec.Tolerations, &taint, true)
}

func (s *scheduling) toleratesAll(at *site) bool {
	return !slices.ContainsFunc(at.Spec.Taints, func(t corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule && !s.tolerates(t) })
}

func (s *scheduling) selects(at *site) bool {
	matches, _ := nodeaffinity.GetRequiredNodeAffinity(s.pod).Match(at.Node) // a bad term matches no node
	return matches
}

func sharePort(a, b *corev1.Pod) bool {
	anywhere := func(ip string) bool { return ip == "" || ip == "0.0.0.0" }
	for _, mine := range hostPorts(a) {
		for _, theirs := range hostPorts(b) {
			if mine.HostPort == theirs.HostPort && mine.Protocol == theirs.Protocol &&
				(mine.HostIP == theirs.HostIP || anywhere(mine.HostIP) || anywhere(theirs.HostIP)) {
				return true
			}
		}
	}
	return false
}

// hostPorts lists those of the containers that run for as long as the pod does.
func hostPorts(pod *corev1.Pod) (ports []corev1.ContainerPort) {
	for i := range pod.Spec.InitContainers {
		if c := &pod.Spec.InitContainers[i]; isSidecar(c) {
			ports = append(ports, c.Ports...)
		}
	}
	for i := range pod.Spec.Containers {
		ports = append(ports, pod.Spec.Containers[i].Ports...)
	}
	return slices.DeleteFunc(ports, func(port corev1.ContainerPort) bool { return port.HostPort == 0 })
}

// inUse reports whether a pod on any node has the claim.
func (s *scheduling) inUse(claim *corev1.PersistentVolumeClaim) bool {
	user := func(pod *corev1.Pod) bool { return uses(pod, claim) }
	return slices.ContainsFunc(s.sites, func(at *site) bool { return at.count(user) > 0 })
}

// shortages takes a Node that says nothing of its size, as one that a test applies, to have room for anything.
func (s *scheduling) shortages(at *site) (reasons []string) {
	room := at.Status.Allocatable
	if len(room) == 0 {
		return nil
	}
	if int64(len(at.pods)) >= room.Pods().Value() {
		reasons = append(reasons, "Too many pods")
	}
	for name, wanted := range s.requests {
		total := wanted.DeepCopy()
		for _, other := range at.pods {
			total.Add(other.requests[name])
		}
		if !wanted.IsZero() && total.Cmp(room[name]) > 0 {
			reasons = append(reasons, "Insufficient "+string(name))
		}
	}
	return reasons
}

// cost ranks the nodes that fit. Each entry counts only where those before it are equal.
func (s *scheduling) cost(at *site) []int {
	disliked := 0
	for _, taint := range at.Spec.Taints {
		if !s.tolerates(taint) {
			disliked++
		}
	}
	liked := s.preferredPods(at)
	if a := s.pod.Spec.Affinity; a != nil && a.NodeAffinity != nil {
		if terms, err := nodeaffinity.NewPreferredSchedulingTerms(a.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution); err == nil {
			liked += int(terms.Score(at.Node))
		}
	}
	owner := metav1.GetControllerOf(s.pod)
	sibling := func(other *corev1.Pod) bool {
		theirs := metav1.GetControllerOfNoCopy(other)
		return owner != nil && theirs != nil && theirs.UID == owner.UID
	}
	return []int{disliked, -liked, s.softSkew(at), s.near(at, corev1.LabelTopologyZone, sibling), s.near(at, corev1.LabelHostname, sibling), len(at.pods)}
}

// near counts the matching pods on the nodes that have the same value for a label as at.
func (s *scheduling) near(at *site, key string, match func(*corev1.Pod) bool) (n int) {
	for _, other := range s.sites {
		if together(at, other, key) {
			n += other.count(match)
		}
	}
	return n
}

func together(a, b *site, key string) bool {
	mine, ok := a.Labels[key]
	theirs, both := b.Labels[key]
	return ok && both && mine == theirs
}

func (at *site) count(match func(*corev1.Pod) bool) (n int) {
	for _, p := range at.pods {
		if match(p.Pod) {
			n++
		}
	}
	return n
}
