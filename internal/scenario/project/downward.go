package project

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/unsettle-k8s/unsettle/internal/lists"
)

// allocatable stands for the node's size, which is the limit of a container that sets none.
var allocatable = corev1.ResourceList{
	corev1.ResourceCPU:              resource.MustParse("4"),
	corev1.ResourceMemory:           resource.MustParse("16Gi"),
	corev1.ResourceEphemeralStorage: resource.MustParse("100Gi"),
}

// downward returns a value of the downward API.
func (p pod) downward(field *corev1.ObjectFieldSelector, amount *corev1.ResourceFieldSelector) (string, bool) {
	switch {
	case field != nil:
		return p.field(field.FieldPath)
	case amount != nil:
		return p.amount(amount)
	}
	return "", false
}

func (p pod) field(path string) (string, bool) {
	template := p.workload.Spec.Template
	for prefix, values := range map[string]map[string]string{"metadata.labels": template.Labels, "metadata.annotations": template.Annotations} {
		if path == prefix {
			lines := lists.Map(slices.Sorted(maps.Keys(values)), func(key string) string { return fmt.Sprintf("%s=%q", key, values[key]) })
			return strings.Join(lines, "\n"), true
		}
		if key, ok := strings.CutPrefix(path, prefix+"['"); ok {
			return values[strings.TrimSuffix(key, "']")], true
		}
	}
	switch path {
	case "metadata.name":
		return PodName, true
	case "metadata.uid":
		return PodName + "-uid", true // it must differ between replicas too
	case "metadata.namespace":
		return namespaceOf(p.workload), true
	case "spec.serviceAccountName":
		return p.workload.account(), true
	case "spec.nodeName":
		return "fake-node", true
	case "status.podIP", "status.podIPs", "status.hostIP", "status.hostIPs":
		return "127.0.0.1", true
	}
	return "", false
}

func (p pod) amount(ref *corev1.ResourceFieldSelector) (string, bool) {
	resources := p.container.Resources
	for _, other := range p.workload.Spec.Template.Spec.Containers {
		if other.Name == ref.ContainerName {
			resources = other.Resources
		}
	}
	bound, written, _ := strings.Cut(ref.Resource, ".")
	name := corev1.ResourceName(written)
	quantity, limited := resources.Limits[name]
	switch request, requested := resources.Requests[name]; {
	case bound == "requests" && requested:
		quantity = request
	case bound == "limits" && !limited:
		quantity = allocatable[name]
	case bound != "requests" && bound != "limits":
		return "", false
	}
	divisor := ref.Divisor
	if divisor.IsZero() {
		divisor = resource.MustParse("1")
	}
	value, unit := quantity.Value(), divisor.Value()
	if name == corev1.ResourceCPU {
		value, unit = quantity.MilliValue(), divisor.MilliValue()
	}
	if unit <= 0 {
		return "", false
	}
	return strconv.FormatInt((value+unit-1)/unit, 10), true
}
