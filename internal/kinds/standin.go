package kinds

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unsettle-k8s/unsettle/internal/lists"
)

var standInName = regexp.MustCompile(`^([a-z0-9-]+(?:\.[a-z0-9-]+)+)/([a-z][a-z0-9]*)/([A-Z][A-Za-z0-9]*)$`)

// clusterScoped has well-known kinds that are in no namespace. A name that begins with Cluster does not tell.
var clusterScoped = []string{
	"ClusterIssuer", "ClusterPolicy", "ClusterSecretStore", "ClusterExternalSecret", "ClusterVersion",
	"GatewayClass", "VolumeSnapshotClass", "VolumeSnapshotContent", "SecurityContextConstraints",
}

// ParseStandIn reads group/version/Kind, and guesses the rest.
func ParseStandIn(text string) (Kind, error) {
	parts := standInName.FindStringSubmatch(text)
	if parts == nil {
		return Kind{}, fmt.Errorf("want group/version/Kind, as in monitoring.coreos.com/v1/ServiceMonitor, not %q", text)
	}
	k := Kind{Group: parts[1], Version: parts[2], Name: parts[3]}
	if k.BuiltIn() {
		return Kind{}, fmt.Errorf("%s is one of Kubernetes' own groups, which take no stand-ins", k.Group)
	}
	k.Resource = plural(k.Name)
	k.Namespaced = !slices.Contains(clusterScoped, k.Name)
	return k, nil
}

var (
	vowelAndY = regexp.MustCompile(`[aeiou]y$`)
	sibilant  = regexp.MustCompile(`(x|ch|sh)$`)
)

// plural mends apimachinery's guess, which has "gatewaies".
func plural(kind string) string {
	switch lower := strings.ToLower(kind); {
	case vowelAndY.MatchString(lower):
		return lower + "s"
	case sibilant.MatchString(lower):
		return lower + "es"
	case strings.HasSuffix(lower, "ts"):
		return lower
	}
	guess, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: kind})
	return guess.Resource
}

// OfferStandIn is the advice for a kind that the cluster lacks, or "" if it can have no stand-in.
func OfferStandIn(kind schema.GroupVersionKind) string {
	text := kind.Group + "/" + cmp.Or(kind.Version, "v1") + "/" + kind.Kind
	if _, err := ParseStandIn(text); err != nil {
		return ""
	}
	return fmt.Sprintf("add its CRD to the config's manifests, or a stand-in to the config: `standIns: [%s]`", text)
}

// StandIns returns CRDs that take any fields, for the kinds that no CRD among manifests defines.
func StandIns(wanted Catalog, manifests []*unstructured.Unstructured) (crds []*unstructured.Unstructured) {
	versions := map[schema.GroupKind][]string{}
	for _, k := range wanted {
		versions[k.GroupKind()] = lists.Add(versions[k.GroupKind()], k.Version)
	}
	for _, k := range wanted {
		name := k.GroupResource().String()
		defines := func(o *unstructured.Unstructured) bool { return o.GetKind() == CRD && o.GetName() == name }
		if slices.ContainsFunc(manifests, defines) || slices.ContainsFunc(crds, defines) {
			continue
		}
		var served []any
		for i, version := range versions[k.GroupKind()] {
			served = append(served, map[string]any{
				"name": version, "served": true, "storage": i == 0, "subresources": map[string]any{"status": map[string]any{}},
				"schema": map[string]any{"openAPIV3Schema": map[string]any{"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
			})
		}
		scope := "Cluster"
		if k.Namespaced {
			scope = "Namespaced"
		}
		crds = append(crds, &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "apiextensions.k8s.io/v1", "kind": CRD,
			// The server wants the annotation in groups under k8s.io, such as the Gateway API's.
			"metadata": map[string]any{"name": name, "annotations": map[string]any{"api-approved.kubernetes.io": "unapproved, a stand-in"}},
			"spec":     map[string]any{"group": k.Group, "scope": scope, "versions": served, "names": map[string]any{"kind": k.Name, "plural": k.Resource}},
		}})
	}
	return crds
}
