package advice

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/untyped"
)

var (
	insufficient = regexp.MustCompile(`Insufficient ([\w./-]*\w)`)
	crowded      = regexp.MustCompile(`anti-affinity rules|spread constraints[,.]|free ports`)
)

// mendFit offers what would give a node to a pod that the scheduler refused with a message.
func mendFit(message string, object *unstructured.Unstructured, world *history.State) string {
	var pod corev1.Pod
	if !history.Is(object, "Pod") || runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &pod) != nil {
		return ""
	}
	const offer = "give the config `cluster: {%s}`"
	switch short := insufficient.FindStringSubmatch(message); {
	case crowded.MatchString(message):
		kind, _ := world.Kinds.Find("Node.")
		n := len(world.List(kind)) + 2
		if n <= 3 {
			return fmt.Sprintf(offer, "nodes: 3")
		}
		return fmt.Sprintf(offer, fmt.Sprintf("nodes: %d, zones: %[1]d", n))
	case short != nil:
		return fmt.Sprintf(offer, fmt.Sprintf("allocatable: {%s: AMOUNT}", short[1]))
	case strings.Contains(message, "node affinity/selector"):
		if wanted := labelsWanted(&pod); len(wanted) > 0 {
			text, _ := json.Marshal(wanted) // strings always marshal
			return fmt.Sprintf(offer, "labels: "+string(text))
		}
	case strings.Contains(message, "unbound immediate"):
		if class := missingClass(&pod, world); class != "" {
			return fmt.Sprintf("begin with the step `apply: {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: %q}, provisioner: example.com/disk}`", class)
		}
	}
	return ""
}

// labelsWanted meets a pod's selector, and what is simple of its first required term.
func labelsWanted(pod *corev1.Pod) map[string]string {
	wanted := map[string]string{}
	if a := pod.Spec.Affinity; a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		terms := a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
		for _, term := range terms[:min(len(terms), 1)] {
			for _, e := range term.MatchExpressions {
				if e.Operator == corev1.NodeSelectorOpExists || e.Operator == corev1.NodeSelectorOpIn {
					wanted[e.Key] = cmp.Or(e.Values...)
				}
			}
		}
	}
	maps.Copy(wanted, pod.Spec.NodeSelector)
	return wanted
}

func missingClass(pod *corev1.Pod, world *history.State) string {
	claims, _ := world.Kinds.Find("PersistentVolumeClaim.")
	for _, volume := range pod.Spec.Volumes {
		if source := volume.PersistentVolumeClaim; source != nil {
			if claim := world.Find(claims, pod.Namespace, source.ClaimName); claim != nil && untyped.Text(claim, "status", "phase") != string(corev1.ClaimBound) {
				return untyped.Text(claim, "spec", "storageClassName")
			}
		}
	}
	return ""
}
