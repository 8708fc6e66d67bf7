package kubelet

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
)

// allocate shows the spec's resources in the status. The API server resizes no pod whose status lacks them.
func (c *container) allocate(spec *corev1.Container) {
	c.status.Resources = spec.Resources.DeepCopy()
	c.status.AllocatedResources = spec.Resources.Requests.DeepCopy()
}

// resized reports whether the spec asks for other resources than c runs with.
func (c *container) resized(spec *corev1.Container) bool {
	return c.status.Resources != nil && !equality.Semantic.DeepEqual(*c.status.Resources, spec.Resources)
}

func (c *container) resizeNeedsRestart(spec *corev1.Container) bool {
	if !c.resized(spec) {
		return false
	}
	have, want := c.status.Resources, spec.Resources
	for _, policy := range spec.ResizePolicy {
		name := policy.ResourceName
		same := have.Requests[name].Equal(want.Requests[name]) && have.Limits[name].Equal(want.Limits[name])
		if !same && policy.RestartPolicy == corev1.RestartContainer {
			return true
		}
	}
	return false
}
