package scenario

import (
	"math/rand/v2"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/fakes/kubelet"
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
	// Duration is when it ends by itself; 0 is never.
	Duration time.Duration
	// GracePeriod is the seconds that a pod-kill gives a pod.
	GracePeriod int64
	Aim
}

// An Aim is an experiment's selector and mode.
type Aim interface {
	// Select returns the pods that fit the selector.
	Select(Scene) []*corev1.Pod
	// Pick applies the mode.
	Pick(selected []*corev1.Pod, random *rand.Rand) []*corev1.Pod
	// Confine returns the manifest with its selectors replaced by the names of
	// the pods that fit, so that Chaos Mesh cannot reach beyond the run.
	Confine(Scene) (*unstructured.Unstructured, error)
}

// A Scene is what an experiment can select from.
type Scene struct {
	Namespace string
	Pods      []*corev1.Pod
	Nodes     []corev1.Node
}

// Name is what `heal` and `await` call the experiment.
func (e *Experiment) Name() string { return e.Object.GetName() }

// OnPods reports whether it disturbs pods, as opposed to the controller's connections.
func (e *Experiment) OnPods() bool { return len(e.Faults) == 0 || e.Faults[0].Match.Target() == OnPod }

// KillsPods reports whether it is a pod-kill, which needs only the API server.
func (e *Experiment) KillsPods() bool {
	return len(e.Faults) > 0 && e.Faults[0].Do == Action(kubelet.Kill)
}

// Experiments lists those of every chaos step.
func (s *Scenario) Experiments() (experiments []Experiment) {
	for _, step := range s.Steps {
		if step.Chaos != nil {
			experiments = append(experiments, step.Chaos.Experiments...)
		}
	}
	return experiments
}
