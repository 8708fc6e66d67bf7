// Package kinds knows which kinds of object exist, and which fields each has.
package kinds

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
)

// CRD is the kind of a CustomResourceDefinition.
const CRD = "CustomResourceDefinition"

// A Kind is one type of object, in one version.
type Kind struct {
	Group      string `json:"group,omitempty"`
	Version    string `json:"version"`
	Name       string `json:"kind"`
	Resource   string `json:"resource"`
	Namespaced bool   `json:"namespaced,omitempty"`
	// Conditions lists what the schema demands of condition lists.
	Conditions []ConditionRule `json:"conditions,omitempty"`

	// Watchable is set on kinds that come from discovery.
	Watchable bool `json:"-"`
	// Schema is nil, which allows any field, where it is unknown.
	Schema *Schema `json:"-"`
}

// GroupKind identifies the kind across versions.
func (k Kind) GroupKind() schema.GroupKind { return schema.GroupKind{Group: k.Group, Kind: k.Name} }

// GroupResource identifies the kind's resource across versions.
func (k Kind) GroupResource() schema.GroupResource {
	return schema.GroupResource{Group: k.Group, Resource: k.Resource}
}

// Client reaches the kind's objects. A cluster-scoped kind ignores namespace.
func (k Kind) Client(client dynamic.Interface, namespace string) dynamic.ResourceInterface {
	resource := client.Resource(k.GroupResource().WithVersion(k.Version))
	if k.Namespaced {
		return resource.Namespace(namespace)
	}
	return resource
}

// A Catalog is a set of kinds. Where two share a name, the earlier one wins.
type Catalog []Kind

// Find accepts a kind or its plural in any letter case, with ".group" if the name is shared.
func (c Catalog) Find(name string) (Kind, bool) {
	name, group, qualified := strings.Cut(name, ".")
	for _, k := range c {
		if (strings.EqualFold(name, k.Name) || strings.EqualFold(name, k.Resource)) && (!qualified || group == k.Group) {
			return k, true
		}
	}
	return Kind{}, false
}

// ForObject returns the object's kind, in the object's own version.
func (c Catalog) ForObject(object *unstructured.Unstructured) (Kind, bool) {
	gvk := object.GroupVersionKind()
	k, ok := c.Find(gvk.Kind + "." + gvk.Group)
	k.Version = gvk.Version
	return k, ok
}

// Names lists the kinds' names.
func (c Catalog) Names() (names []string) {
	for _, k := range c {
		names = append(names, k.Name)
	}
	return names
}

// Resources lists the kinds' plurals.
func (c Catalog) Resources() (resources []string) {
	for _, k := range c {
		resources = append(resources, k.Resource)
	}
	return resources
}

// WithSchemas returns a copy whose kinds have the schemas that known has for them.
func (c Catalog) WithSchemas(known Catalog) Catalog {
	c = slices.Clone(c)
	for i, k := range c {
		if same, ok := known.Find(k.Name + "." + k.Group); ok {
			c[i].Schema, c[i].Conditions = same.Schema, same.Conditions
		}
	}
	return c
}

// FromDiscovery builds a catalog, without schemas, of what a server lists.
func FromDiscovery(lists []*metav1.APIResourceList) Catalog {
	var c Catalog
	for _, list := range lists {
		gv, _ := schema.ParseGroupVersion(list.GroupVersion) // the server wrote it
		for _, r := range list.APIResources {
			c = append(c, Kind{
				Group: gv.Group, Version: gv.Version, Name: r.Kind, Resource: r.Name,
				Namespaced: r.Namespaced, Watchable: slices.Contains(r.Verbs, "watch"),
			})
		}
	}
	return c.sorted()
}

// sorted puts the core group first, so that "Service" is always Kubernetes' own,
// and then custom kinds, as a scenario is more likely to mean those.
func (c Catalog) sorted() Catalog {
	rank := func(k Kind) int {
		switch {
		case k.Group == "":
			return 0
		case strings.Contains(k.Group, ".") && !strings.HasSuffix(k.Group, ".k8s.io"):
			return 1
		}
		return 2
	}
	slices.SortStableFunc(c, func(a, b Kind) int {
		return cmp.Or(rank(a)-rank(b), strings.Compare(a.Group, b.Group), strings.Compare(a.Name, b.Name))
	})
	return c
}
