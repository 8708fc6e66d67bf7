package kinds

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/version"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"

	"github.com/unsettle-k8s/unsettle/internal/untyped"
)

// Scheme holds the Go types of Kubernetes' own kinds.
var Scheme = sync.OnceValue(func() *runtime.Scheme {
	scheme := runtime.NewScheme()
	utilruntime.Must(clientgoscheme.AddToScheme(scheme))
	utilruntime.Must(apiextensionsv1.AddToScheme(scheme))
	return scheme
})

// Known returns the built-in kinds and those that the CRDs among objects define,
// with their schemas. It needs no cluster, so mistakes are found before one starts.
func Known(objects []*unstructured.Unstructured) (Catalog, error) {
	c := slices.Clone(BuiltIn())
	for _, object := range objects {
		if object.GetKind() != CRD {
			continue
		}
		k, err := fromCRD(object)
		if err != nil {
			return nil, fmt.Errorf("CRD %s: %w", object.GetName(), err)
		}
		c = append(c, k)
	}
	return c.sorted(), nil
}

// BuiltIn is Known with no CRDs. Its result is shared, and must not be changed.
var BuiltIn = sync.OnceValue(func() (c Catalog) {
	seen := map[reflect.Type]*Schema{}
	for gvk, t := range Scheme().AllKnownTypes() {
		_, isObject := t.FieldByName("ObjectMeta")
		if !isObject || (gvk.Version != "v1" && gvk.Version != "v2") {
			continue
		}
		if gvk.Version == "v1" && Scheme().Recognizes(gvk.GroupKind().WithVersion("v2")) {
			continue
		}
		plural, _ := meta.UnsafeGuessKindToResource(gvk)
		s := schemaOfType(t, seen)
		c = append(c, Kind{
			Group: gvk.Group, Version: gvk.Version, Name: gvk.Kind, Resource: plural.Resource, Aliases: strings.Fields(shortNames[gvk.Kind]),
			Served: servedVersions(gvk.GroupKind()), Schema: s, Conditions: s.conditionRules(),
		})
	}
	return c.sorted()
})

var builtInGroups = sync.OnceValue(func() sets.Set[string] {
	groups := sets.New("apiregistration.k8s.io")
	for _, gv := range Scheme().PrioritizedVersionsAllGroups() {
		groups.Insert(gv.Group)
	}
	return groups
})

// shortNames are known only to a running API server.
var shortNames = map[string]string{
	"CertificateSigningRequest": "csr", "ComponentStatus": "cs", "ConfigMap": "cm", "CronJob": "cj", CRD: "crd crds", "DaemonSet": "ds",
	"Deployment": "deploy", "Endpoints": "ep", "Event": "ev", "HorizontalPodAutoscaler": "hpa", "IPAddress": "ip", "Ingress": "ing",
	"LimitRange": "limits", "Namespace": "ns", "NetworkPolicy": "netpol", "Node": "no", "PersistentVolume": "pv", "PersistentVolumeClaim": "pvc",
	"Pod": "po", "PodDisruptionBudget": "pdb", "PriorityClass": "pc", "ReplicaSet": "rs", "ReplicationController": "rc", "ResourceQuota": "quota",
	"Service": "svc", "ServiceAccount": "sa", "StatefulSet": "sts", "StorageClass": "sc", "VolumeAttributesClass": "vac",
}

// lastRemoval is the latest release of Kubernetes, 1.32, to remove a version that had been on by default.
const lastRemoval = 32

// servedVersions leaves out those that client-go keeps for the sake of old clusters.
func servedVersions(kind schema.GroupKind) map[string]func() *Schema {
	versions := map[string]func() *Schema{}
	for _, gv := range Scheme().VersionsForGroupKind(kind) {
		object, _ := Scheme().New(gv.WithKind(kind.Kind)) // the scheme has just listed it
		if old, ok := object.(interface{ APILifecycleRemoved() (int, int) }); ok {
			if _, minor := old.APILifecycleRemoved(); minor <= lastRemoval {
				continue
			}
		} else if strings.Contains(gv.Version, "alpha") {
			continue
		}
		versions[gv.Version] = sync.OnceValue(func() *Schema { return schemaOfType(reflect.TypeOf(object).Elem(), map[reflect.Type]*Schema{}) })
	}
	return versions
}

var objectMeta = sync.OnceValue(SchemaFor[metav1.ObjectMeta])

func fromCRD(object *unstructured.Unstructured) (Kind, error) {
	if object.GroupVersionKind().Version == "v1beta1" {
		// Such a CRD keeps unknown fields, so its schema rules nothing out.
		spec := object.Object["spec"]
		return Kind{
			Group: untyped.Text(spec, "group"), Version: untyped.Text(spec, "version"),
			Name: untyped.Text(spec, "names", "kind"), Resource: untyped.Text(spec, "names", "plural"),
		}, nil
	}
	var crd apiextensionsv1.CustomResourceDefinition
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &crd); err != nil {
		return Kind{}, err
	}
	served := slices.DeleteFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return !v.Served })
	if len(served) == 0 {
		return Kind{}, fmt.Errorf("it serves no version")
	}
	preferred := slices.MaxFunc(served, func(a, b apiextensionsv1.CustomResourceDefinitionVersion) int {
		return version.CompareKubeAwareVersionStrings(a.Name, b.Name)
	})
	for _, v := range served {
		if v.Name == ConvertedFrom(object) {
			preferred = v
		}
	}
	k := Kind{Group: crd.Spec.Group, Version: preferred.Name, Name: crd.Spec.Names.Kind, Resource: crd.Spec.Names.Plural}
	k.Aliases = aliases(k.Name, crd.Spec.Names.Singular, crd.Spec.Names.ShortNames)
	k.Served = map[string]func() *Schema{}
	for _, v := range served {
		k.Served[v.Name] = sync.OnceValue(func() *Schema {
			if v.Schema == nil || v.Schema.OpenAPIV3Schema == nil {
				return nil
			}
			v.Schema.OpenAPIV3Schema.XEmbeddedResource = true
			return schemaOfProps(v.Schema.OpenAPIV3Schema)
		})
	}
	if k.Schema = k.Served[k.Version](); k.Schema != nil {
		k.Conditions = k.Schema.conditionRules()
	}
	return k, nil
}

// ConvertedFrom is the stored version of a CRD that has a conversion webhook, or "".
// The history holds that one, as only it can be read while the controller is down.
func ConvertedFrom(crd *unstructured.Unstructured) string {
	strategy := untyped.Text(crd, "spec", "conversion", "strategy")
	for _, item := range untyped.List(crd, "spec", "versions") {
		if v, _ := item.(map[string]any); strategy == string(apiextensionsv1.WebhookConverter) && v["storage"] == true && v["served"] == true {
			return untyped.Text(v, "name")
		}
	}
	return ""
}
