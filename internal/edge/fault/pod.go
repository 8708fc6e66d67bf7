package fault

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/unsettle-k8s/unsettle/fakes/kubelet"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// StrikesPod answers the kubelet's question whether a failure strikes now.
// `times` and `skip` count occurrences of a momentary failure, and pods of a lasting one.
func (e *Engine) StrikesPod(pod *corev1.Pod, container *corev1.Container, failure kubelet.Failure) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, a := range e.faults {
		if !a.aimsAt(pod, container, failure) {
			continue
		}
		strikes, met := a.pods[pod.UID]
		if !met {
			strikes = a.take()
			if failure.Lasting() {
				a.pods[pod.UID] = strikes
			}
			if strikes {
				e.fire(a, history.Fault{Target: podTarget(pod, container), Pod: string(pod.UID)})
			}
		}
		if strikes {
			return true
		}
	}
	return false
}

// StrikeNow arms a fault of one occurrence and spends it on a pod, for a caller that does the deed itself.
func (e *Engine) StrikeNow(f *scenario.Fault, pod *corev1.Pod) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.fire(e.arm(f), history.Fault{Target: podTarget(pod, nil), Pod: string(pod.UID)})
}

// ThreatensPod reports whether a failure may strike, and counts nothing. A real node
// has to prepare some failures before the pod exists.
func (e *Engine) ThreatensPod(pod *corev1.Pod, container *corev1.Container, failure kubelet.Failure) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.ContainsFunc(e.faults, func(a *armed) bool { return a.aimsAt(pod, container, failure) && !a.spent() })
}

func (a *armed) aimsAt(pod *corev1.Pod, container *corev1.Container, failure kubelet.Failure) bool {
	return !a.waiting && a.Do == scenario.Action(failure) && a.Match.FitsPod(pod, container)
}

func podTarget(pod *corev1.Pod, container *corev1.Container) string {
	if container == nil {
		return "Pod/" + pod.Name
	}
	return "container " + container.Name + " of Pod/" + pod.Name
}
