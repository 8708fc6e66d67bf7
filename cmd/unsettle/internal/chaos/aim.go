package chaos

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	mesh "github.com/chaos-mesh/chaos-mesh/api/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// An aim is a scenario.Aim.
type aim struct {
	manifest manifest
	selector *mesh.PodSelector
	// standsIn is set if the selector plainly means the controller or a fake, and so no pod.
	standsIn bool
	// containers are those to kill. A pod that has none of them, or only as init containers, is spared.
	containers []string
}

// fieldsOf has the fields that a pod can be selected by.
func fieldsOf(pod *corev1.Pod) labels.Set {
	return labels.Set{
		"metadata.name": pod.Name, "metadata.namespace": pod.Namespace,
		"spec.nodeName": pod.Spec.NodeName, "spec.serviceAccountName": pod.Spec.ServiceAccountName,
		"spec.restartPolicy": string(pod.Spec.RestartPolicy), "spec.schedulerName": pod.Spec.SchedulerName,
		"status.phase": string(pod.Status.Phase), "status.podIP": pod.Status.PodIP, "status.nominatedNodeName": pod.Status.NominatedNodeName,
	}
}

func (a *aim) check() error {
	s := &a.selector.Selector
	problems := []error{oneOf("spec.mode", a.selector.Mode, mesh.OneMode, mesh.AllMode, mesh.FixedMode, mesh.FixedPercentMode, mesh.RandomMaxPercentMode)}
	if _, err := labelSelector(s); err != nil {
		problems = append(problems, fmt.Errorf("spec.selector: %w", err))
	}
	for _, field := range slices.Sorted(maps.Keys(s.FieldSelectors)) {
		problems = append(problems, oneOf("spec.selector.fieldSelectors", field, slices.Sorted(maps.Keys(fieldsOf(&corev1.Pod{})))...))
	}
	for _, phase := range s.PodPhaseSelectors {
		problems = append(problems, oneOf("spec.selector.podPhaseSelectors", corev1.PodPhase(strings.TrimPrefix(phase, "!")),
			corev1.PodPending, corev1.PodRunning, corev1.PodSucceeded, corev1.PodFailed, corev1.PodUnknown))
	}
	return errors.Join(problems...)
}

func labelSelector(s *mesh.PodSelectorSpec) (labels.Selector, error) {
	return metav1.LabelSelectorAsSelector(&metav1.LabelSelector{MatchLabels: s.LabelSelectors, MatchExpressions: s.ExpressionSelectors})
}

func (a *aim) Select(scene scenario.Scene) []*corev1.Pod {
	if a.standsIn {
		return nil
	}
	return slices.DeleteFunc(selected(&a.selector.Selector, scene), func(pod *corev1.Pod) bool {
		return len(a.containers) > 0 &&
			!slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return slices.Contains(a.containers, c.Name) })
	})
}

func selected(s *mesh.PodSelectorSpec, scene scenario.Scene) []*corev1.Pod {
	return lists.Keep(scene.Pods, func(pod *corev1.Pod) bool { return fits(s, pod, scene) })
}

func fits(s *mesh.PodSelectorSpec, pod *corev1.Pod, scene scenario.Scene) bool {
	if len(s.Pods) > 0 { // it outranks the other selectors
		return slices.Contains(s.Pods[pod.Namespace], pod.Name)
	}
	byLabel, err := labelSelector(s)
	return err == nil && byLabel.Matches(labels.Set(pod.Labels)) &&
		// The default is the experiment's own namespace, which is empty for the run's.
		slices.ContainsFunc(s.Namespaces, func(name string) bool { return cmp.Or(name, scene.Namespace) == pod.Namespace }) &&
		has(pod.Annotations, s.AnnotationSelectors) && has(fieldsOf(pod), s.FieldSelectors) &&
		inPhase(s.PodPhaseSelectors, string(pod.Status.Phase)) && onNode(s, pod.Spec.NodeName, scene.Nodes)
}

// inPhase reads "!Running" as any phase but that.
func inPhase(selectors []string, phase string) bool {
	namesAny := slices.ContainsFunc(selectors, func(s string) bool { return !strings.HasPrefix(s, "!") })
	return !slices.Contains(selectors, "!"+phase) && (!namesAny || slices.Contains(selectors, phase))
}

func has(have, want labels.Set) bool { return labels.SelectorFromValidatedSet(want).Matches(have) }

// onNode accepts a node that is either named or selected.
func onNode(s *mesh.PodSelectorSpec, name string, nodes []corev1.Node) bool {
	if len(s.NodeSelectors) == 0 {
		return len(s.Nodes) == 0 || slices.Contains(s.Nodes, name)
	}
	return slices.Contains(s.Nodes, name) ||
		slices.ContainsFunc(nodes, func(n corev1.Node) bool { return n.Name == name && has(n.Labels, s.NodeSelectors) })
}

func (a *aim) Pick(pods []*corev1.Pod, random *rand.Rand) []*corev1.Pod {
	value, _ := strconv.Atoi(a.selector.Value) // validated for the modes that use it
	percent := func(p int) int { return (len(pods)*p + 99) / 100 }
	count := len(pods)
	switch a.selector.Mode {
	case mesh.OneMode:
		count = 1
	case mesh.FixedMode:
		count = value
	case mesh.FixedPercentMode:
		count = percent(value)
	case mesh.RandomMaxPercentMode:
		count = percent(1 + random.IntN(value)) // Chaos Mesh may draw 0, which would test nothing
	}
	pods = slices.Clone(pods)
	random.Shuffle(len(pods), func(i, j int) { pods[i], pods[j] = pods[j], pods[i] })
	return pods[:min(count, len(pods))]
}

func (a *aim) Confine(scene scenario.Scene) (*unstructured.Unstructured, error) {
	confined := a.manifest.DeepCopyObject().(manifest)
	confined.SetNamespace(scene.Namespace)
	for _, spec := range confined.GetSelectorSpecs() {
		var s *mesh.PodSelectorSpec
		switch spec := spec.(type) {
		case *mesh.PodSelector:
			s = &spec.Selector
		case *mesh.ContainerSelector:
			s = &spec.Selector
		}
		names := map[string][]string{}
		for _, pod := range selected(s, scene) {
			names[pod.Namespace] = append(names[pod.Namespace], pod.Name)
		}
		if len(names) == 0 {
			return nil, errors.New("its selector or its target fits none of the run's pods")
		}
		*s = mesh.PodSelectorSpec{Pods: names}
	}
	object, err := runtime.DefaultUnstructuredConverter.ToUnstructured(confined)
	delete(object, "status")
	return &unstructured.Unstructured{Object: object}, err
}
