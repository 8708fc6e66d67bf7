package kubelet

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

func (s *scheduling) checkSpread(at *site) string {
	const reason = "node(s) didn't match pod topology spread constraints"
	for _, c := range s.pod.Spec.TopologySpreadConstraints {
		if c.WhenUnsatisfiable != corev1.DoNotSchedule {
			continue
		}
		domain, ok := at.Labels[c.TopologyKey]
		if !ok {
			return reason + " (missing required label)"
		}
		counts, fewest := s.domains(c), 0
		if len(counts) >= int(ptr.Deref(c.MinDomains, 1)) {
			fewest = slices.Min(slices.Collect(maps.Values(counts)))
		}
		if s.spreadsWith(c)(s.pod) {
			counts[domain]++
		}
		if counts[domain]-fewest > int(c.MaxSkew) {
			return reason
		}
	}
	return ""
}

// softSkew counts the pods that the pod would rather not join at a node.
func (s *scheduling) softSkew(at *site) (n int) {
	for _, c := range s.pod.Spec.TopologySpreadConstraints {
		if c.WhenUnsatisfiable == corev1.ScheduleAnyway {
			n += s.near(at, c.TopologyKey, s.spreadsWith(c))
		}
	}
	return n
}

// domains counts a constraint's pods by the value of its label, on the nodes that it reckons with.
func (s *scheduling) domains(c corev1.TopologySpreadConstraint) map[string]int {
	counts, match := map[string]int{}, s.spreadsWith(c)
	for _, at := range s.sites {
		unlabelled := slices.ContainsFunc(s.pod.Spec.TopologySpreadConstraints, func(other corev1.TopologySpreadConstraint) bool {
			_, ok := at.Labels[other.TopologyKey]
			return !ok && other.WhenUnsatisfiable == corev1.DoNotSchedule
		})
		if unlabelled || ptr.Deref(c.NodeAffinityPolicy, "") != corev1.NodeInclusionPolicyIgnore && !s.selects(at) ||
			ptr.Deref(c.NodeTaintsPolicy, "") == corev1.NodeInclusionPolicyHonor && !s.toleratesAll(at) {
			continue
		}
		counts[at.Labels[c.TopologyKey]] += at.count(match)
	}
	return counts
}

func (s *scheduling) spreadsWith(c corev1.TopologySpreadConstraint) func(*corev1.Pod) bool {
	selected := selector(c.LabelSelector)
	return func(pod *corev1.Pod) bool {
		return pod.Namespace == s.pod.Namespace && pod.DeletionTimestamp == nil && selected.Matches(labels.Set(pod.Labels)) &&
			!slices.ContainsFunc(c.MatchLabelKeys, func(key string) bool {
				mine, ok := s.pod.Labels[key]
				return ok && pod.Labels[key] != mine
			})
	}
}
