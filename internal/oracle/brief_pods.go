package oracle

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

// BriefPods names the pods that the controller called while they ran, and that have since finished. A real one may
// wait for that call. On the fake node it finishes anyway, so the controller can come too late through no fault of its own.
func (s *Scene) BriefPods() (names []string) {
	for name, called := range s.finishedPods() {
		if called {
			names = append(names, name)
		}
	}
	return names
}

// CameTooLate reports whether all of another run's BriefPods have finished in this one too, and some before they were called.
func (s *Scene) CameTooLate(brief []string) bool {
	finished := s.finishedPods()
	return slices.ContainsFunc(brief, func(name string) bool { return !finished[name] }) &&
		!slices.ContainsFunc(brief, func(name string) bool {
			_, ran := finished[name]
			return !ran
		})
}

// finishedPods says for each, by the name that it has in every run, whether the controller reached it.
func (s *Scene) finishedPods() map[string]bool {
	called := map[string]bool{}
	for _, pod := range s.Pods {
		if name := s.names.Name(pod.Name); pod.Status.Phase == corev1.PodSucceeded {
			called[name] = called[name] || slices.ContainsFunc(s.h.Entries, func(e history.Entry) bool {
				return e.Request != nil && e.Request.Pod == pod.Namespace+"/"+pod.Name && e.Request.Protocol != history.Logs
			})
		}
	}
	return called
}
