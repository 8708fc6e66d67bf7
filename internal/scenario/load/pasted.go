package load

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/untyped"
)

// isPasted recognises what `kubectl get -o yaml` prints. Generators write a null creationTimestamp.
func isPasted(object *unstructured.Unstructured) bool {
	metadata, _ := object.Object["metadata"].(map[string]any)
	return slices.ContainsFunc([]string{"uid", "resourceVersion", "creationTimestamp", "managedFields"}, func(field string) bool {
		return metadata[field] != nil && metadata[field] != ""
	})
}

func dropServerFields(object *unstructured.Unstructured) {
	drop(object.Object["metadata"], "uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink")
}

// forgetCluster removes what ties a pasted object to the cluster that it came from. Here its owners
// would not exist, nobody might lift its finalizers, and its node and addresses would be wrong.
func forgetCluster(object *unstructured.Unstructured) {
	dropServerFields(object)
	metadata, spec := object.Object["metadata"], object.Object["spec"]
	drop(metadata, "ownerReferences", "finalizers", "deletionTimestamp", "deletionGracePeriodSeconds")
	dropKeys(metadata, "annotations", func(key string) bool {
		return slices.ContainsFunc(clusterAnnotations, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	})
	switch object.GroupVersionKind().GroupKind().String() {
	case "Service":
		if untyped.At(spec, "clusterIP") != corev1.ClusterIPNone {
			drop(spec, "clusterIP", "clusterIPs")
		}
		drop(spec, "ipFamilies", "healthCheckNodePort")
		for _, port := range untyped.List(spec, "ports") {
			drop(port, "nodePort")
		}
	case "Pod":
		drop(spec, "nodeName", "priority", "ephemeralContainers")
		dropTokenVolume(spec, "volumes")
		for _, container := range slices.Concat(untyped.List(spec, "initContainers"), untyped.List(spec, "containers")) {
			dropTokenVolume(container, "volumeMounts")
		}
	case "PersistentVolumeClaim":
		drop(spec, "volumeName")
	case "PersistentVolume":
		drop(untyped.At(spec, "claimRef"), "uid", "resourceVersion")
	case "Job.batch":
		if untyped.At(spec, "manualSelector") != true {
			drop(spec, "selector")
			for _, labelled := range []any{metadata, untyped.At(spec, "template", "metadata")} {
				dropKeys(labelled, "labels", func(key string) bool {
					return slices.Contains([]string{"controller-uid", "job-name"}, strings.TrimPrefix(key, "batch.kubernetes.io/"))
				})
			}
		}
	}
}

var clusterAnnotations = []string{
	corev1.LastAppliedConfigAnnotation, "deployment.kubernetes.io/", "pv.kubernetes.io/",
	"volume.kubernetes.io/", "volume.beta.kubernetes.io/storage-provisioner",
}

// dropTokenVolume removes what the admission of service accounts added to a list.
func dropTokenVolume(parent any, key string) {
	kept := slices.DeleteFunc(untyped.List(parent, key), func(item any) bool {
		return strings.HasPrefix(untyped.Text(item, "name"), "kube-api-access-")
	})
	if len(kept) == 0 {
		drop(parent, key)
	} else {
		parent.(map[string]any)[key] = kept
	}
}

func drop(parent any, keys ...string) {
	for _, key := range keys {
		delete(untyped.Map(parent), key)
	}
}

// dropKeys removes entries from the map under key, and then the map if it is empty.
func dropKeys(parent any, key string, unwanted func(string) bool) {
	entries := untyped.Map(parent, key)
	if maps.DeleteFunc(entries, func(name string, _ any) bool { return unwanted(name) }); len(entries) == 0 {
		drop(parent, key)
	}
}
