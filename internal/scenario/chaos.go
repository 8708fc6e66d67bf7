package scenario

import (
	corev1 "k8s.io/api/core/v1"
)

// Chaos is a step that starts Chaos Mesh experiments, written inline or named by a path.
type Chaos struct {
	Objects
	// Experiments has one for each of Objects.
	Experiments []Experiment
}

// An Experiment is a Chaos Mesh manifest that has been validated. `heal` takes its name.
type Experiment struct {
	Object Object
	// Faults are how the harness performs it where Chaos Mesh does not, all under the
	// experiment's name. Those on pods name none, and are injected for each that Pick returns.
	Faults []Fault
	// Unsupported says why there are no Faults.
	Unsupported string
	// Selects reports whether its selector fits a pod, given the run's namespace.
	Selects func(pod *corev1.Pod, namespace string) bool
	// Pick applies its mode to the selected pods.
	Pick func(selected []*corev1.Pod) []*corev1.Pod
}

func (c *checker) chaos(step *Chaos) {
	c.checkWritable(step.Objects)
	for _, object := range step.Objects {
		c.newFault(object.Pos, object.GetName())
		if c.files.options.Chaos == nil {
			c.addf(object.Pos, "only the unsettle command runs chaos steps, so that its Go API need not link Chaos Mesh")
			continue
		}
		experiment, err := c.files.options.Chaos(object.Unstructured, c.fakeNames())
		if err != nil {
			c.addf(object.Pos, "%v", err)
		}
		experiment.Object = object
		step.Experiments = append(step.Experiments, experiment)
	}
}
