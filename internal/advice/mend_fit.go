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
	"k8s.io/apimachinery/pkg/labels"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/state"
	"github.com/unsettle-k8s/unsettle/internal/untyped"
)

var (
	insufficient = regexp.MustCompile(`Insufficient ([\w./-]*\w)`)
	crowded      = regexp.MustCompile(`anti-affinity rules|spread constraints[,.]|free ports`)
)

// plenty is how much a node gets of a resource that it lacks, whether that counts GPUs or bytes.
const plenty = "1Pi"

// Roomier changes a cluster so that it has a node for the pods that had none at the end of a run.
func Roomier(cluster scenario.Cluster, h *history.History) scenario.Cluster {
	world := h.Final()
	for _, object := range world.All() {
		if history.Is(object, "Pod") {
			pod := state.AsPod(object)
			cluster = fitting(cluster, whyPodIsStuck(object, ""), pod, world)
		}
	}
	return cluster
}

// fitting changes a cluster for a pod that the scheduler refused with a message.
func fitting(cluster scenario.Cluster, message string, pod *corev1.Pod, world *history.State) scenario.Cluster {
	switch short := insufficient.FindStringSubmatch(message); {
	case crowded.MatchString(message):
		kind, _ := world.Kinds.Find("Node.")
		cluster.Nodes = max(3, len(world.List(kind))+2)
		if cluster.Nodes > 3 {
			cluster.Zones = cluster.Nodes
		}
	case short != nil:
		cluster.Allocatable = labels.Merge(cluster.Allocatable, labels.Set{short[1]: plenty})
	case strings.Contains(message, "node affinity/selector"):
		cluster.Labels = labels.Merge(cluster.Labels, labelsWanted(pod))
	}
	return cluster
}

// ClusterText is the value of a config's `cluster` for what Roomier sets, or "" if that is nothing.
func ClusterText(cluster scenario.Cluster) string {
	var keys []string
	if cluster.Nodes > 0 {
		keys = append(keys, fmt.Sprint("nodes: ", cluster.Nodes))
	}
	if cluster.Zones > 0 {
		keys = append(keys, fmt.Sprint("zones: ", cluster.Zones))
	}
	addTable := func(key string, table map[string]string) {
		if len(table) > 0 {
			text, _ := json.Marshal(table) // strings always marshal
			keys = append(keys, key+": "+string(text))
		}
	}
	addTable("labels", cluster.Labels)
	addTable("allocatable", cluster.Allocatable)
	if len(keys) == 0 {
		return ""
	}
	return "{" + strings.Join(keys, ", ") + "}"
}

// mendFit offers what would give a node to a pod that the scheduler refused with a message.
func mendFit(message string, object *unstructured.Unstructured, world *history.State) string {
	if !history.Is(object, "Pod") {
		return ""
	}
	pod := state.AsPod(object)
	if text := ClusterText(fitting(scenario.Cluster{}, message, pod, world)); text != "" {
		return "give the config `cluster: " + text + "`"
	}
	if class := missingClass(pod, world); class != "" && strings.Contains(message, "unbound immediate") {
		return fmt.Sprintf("begin with the step `apply: {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: %q}, provisioner: example.com/disk}`", class)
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
