package kubelet

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

func affinitiesOf(pod *corev1.Pod) (corev1.PodAffinity, corev1.PodAntiAffinity) {
	a := ptr.Deref(pod.Spec.Affinity, corev1.Affinity{})
	return ptr.Deref(a.PodAffinity, corev1.PodAffinity{}), ptr.Deref(a.PodAntiAffinity, corev1.PodAntiAffinity{})
}

func selectsNamespaces(pod *corev1.Pod) bool {
	with, apart := affinitiesOf(pod)
	terms := slices.Concat(with.RequiredDuringSchedulingIgnoredDuringExecution, apart.RequiredDuringSchedulingIgnoredDuringExecution)
	for _, t := range slices.Concat(with.PreferredDuringSchedulingIgnoredDuringExecution, apart.PreferredDuringSchedulingIgnoredDuringExecution) {
		terms = append(terms, t.PodAffinityTerm)
	}
	return slices.ContainsFunc(terms, func(t corev1.PodAffinityTerm) bool { return t.NamespaceSelector != nil })
}

// selector takes one that is missing or bad to select nothing.
func selector(written *metav1.LabelSelector) labels.Selector {
	if s, err := metav1.LabelSelectorAsSelector(written); err == nil {
		return s
	}
	return labels.Nothing()
}

// meantBy matches the pods that one of owner's terms is about.
func (s *scheduling) meantBy(owner *corev1.Pod, t corev1.PodAffinityTerm) func(*corev1.Pod) bool {
	pods, namespaces := selector(t.LabelSelector), selector(t.NamespaceSelector)
	if len(t.Namespaces) == 0 && t.NamespaceSelector == nil {
		t.Namespaces = []string{owner.Namespace}
	}
	return func(pod *corev1.Pod) bool {
		return pods.Matches(labels.Set(pod.Labels)) &&
			(slices.Contains(t.Namespaces, pod.Namespace) || namespaces.Matches(labels.Set(s.labelsOf(pod.Namespace))))
	}
}

func (s *scheduling) checkAffinity(at *site) string {
	with, apart := affinitiesOf(s.pod)
	if !s.hasCompany(at, with.RequiredDuringSchedulingIgnoredDuringExecution) {
		return "node(s) didn't match pod affinity rules"
	}
	for _, t := range apart.RequiredDuringSchedulingIgnoredDuringExecution {
		if s.near(at, t.TopologyKey, s.meantBy(s.pod, t)) > 0 {
			return "node(s) didn't match pod anti-affinity rules"
		}
	}
	for _, other := range s.sites {
		for _, p := range other.pods {
			_, theirs := affinitiesOf(p.Pod)
			for _, t := range theirs.RequiredDuringSchedulingIgnoredDuringExecution {
				if together(at, other, t.TopologyKey) && s.meantBy(p.Pod, t)(s.pod) {
					return "node(s) didn't satisfy existing pods anti-affinity rules"
				}
			}
		}
	}
	return ""
}

// hasCompany wants pods that meet all the terms at once. The first of a group that wants its own kind may go anywhere.
func (s *scheduling) hasCompany(at *site, terms []corev1.PodAffinityTerm) bool {
	meetsAll := func(pod *corev1.Pod) bool {
		return !slices.ContainsFunc(terms, func(t corev1.PodAffinityTerm) bool { return !s.meantBy(s.pod, t)(pod) })
	}
	found := true
	for _, t := range terms {
		if _, ok := at.Labels[t.TopologyKey]; !ok {
			return false
		}
		found = found && s.near(at, t.TopologyKey, meetsAll) > 0
	}
	return found || meetsAll(s.pod) && !slices.ContainsFunc(s.sites, func(other *site) bool { return other.count(meetsAll) > 0 })
}

// preferredPods weighs the company that the pod would have at a node.
func (s *scheduling) preferredPods(at *site) (weight int) {
	with, apart := affinitiesOf(s.pod)
	for _, t := range with.PreferredDuringSchedulingIgnoredDuringExecution {
		weight += int(t.Weight) * s.near(at, t.PodAffinityTerm.TopologyKey, s.meantBy(s.pod, t.PodAffinityTerm))
	}
	for _, t := range apart.PreferredDuringSchedulingIgnoredDuringExecution {
		weight -= int(t.Weight) * s.near(at, t.PodAffinityTerm.TopologyKey, s.meantBy(s.pod, t.PodAffinityTerm))
	}
	return weight
}
