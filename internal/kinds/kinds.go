// Package kinds knows which kinds of object exist, and which fields each has.
package kinds

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/dynamic"

	"github.com/unsettle-k8s/unsettle/internal/lists"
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
	// Aliases are its short names, and its singular if that is not its name.
	Aliases []string `json:"aliases,omitempty"`
	// Conditions lists what the schema demands of condition lists.
	Conditions []ConditionRule `json:"conditions,omitempty"`

	// Served has the schema of each version, for a kind that is known without a cluster.
	Served map[string]func() *Schema `json:"-"`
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

// BuiltIn reports whether the kind's group is one of Kubernetes' own.
func (k Kind) BuiltIn() bool { return builtInGroups().Has(k.Group) }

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

// Find resolves a name as kubectl does: a kind, its plural or else an alias, in any letter case, perhaps with ".group".
func (c Catalog) Find(name string) (Kind, bool) {
	for k := range c.named(name) {
		return k, true
	}
	return Kind{}, false
}

// named yields the kinds that a name could mean, the likeliest first.
func (c Catalog) named(name string) iter.Seq[Kind] {
	name, group, qualified := strings.Cut(name, ".")
	is := func(other string) bool { return strings.EqualFold(name, other) }
	return func(yield func(Kind) bool) {
		found := false
		for _, k := range c {
			if (is(k.Name) || is(k.Resource)) && (!qualified || group == k.Group) {
				if found = true; !yield(k) {
					return
				}
			}
		}
		for i := 0; !found && i < len(c); i++ {
			if slices.ContainsFunc(c[i].Aliases, is) && (!qualified || group == c[i].Group) && !yield(c[i]) {
				return
			}
		}
	}
}

// CustomGroups lists the groups, other than Kubernetes' own, that have a kind of the given name.
func (c Catalog) CustomGroups(name string) (groups []string) {
	for k := range c.named(name) {
		if !k.BuiltIn() {
			groups = lists.Add(groups, k.Group)
		}
	}
	return groups
}

// Qualified returns a kind's name or plural, with ".group" if it would not mean that group's without.
func (c Catalog) Qualified(name, group string) string {
	if k, ok := c.Find(name); ok && k.Group == group && (k.BuiltIn() || len(c.CustomGroups(name)) == 1) {
		return name
	}
	return name + "." + group
}

// Served lists the versions in which a kind is served. A step may install another CRD for it, so those of all count.
func (c Catalog) Served(kind schema.GroupKind) (versions []string) {
	for k := range c.named(kind.Kind + "." + kind.Group) {
		versions = slices.AppendSeq(versions, maps.Keys(k.Served))
	}
	slices.SortFunc(versions, func(a, b string) int { return version.CompareKubeAwareVersionStrings(b, a) })
	return slices.Compact(versions)
}

// SchemaIn returns a kind's schema in a version. It is nil if that is unknown, or if
// several CRDs define the kind, as when a step upgrades one.
func (c Catalog) SchemaIn(gvk schema.GroupVersionKind) *Schema {
	if found := slices.Collect(c.named(gvk.Kind + "." + gvk.Group)); len(found) == 1 && found[0].Served[gvk.Version] != nil {
		return found[0].Served[gvk.Version]()
	}
	return nil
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
				Group: gv.Group, Version: gv.Version, Name: r.Kind, Resource: r.Name, Aliases: aliases(r.Kind, r.SingularName, r.ShortNames),
				Namespaced: r.Namespaced, Watchable: slices.Contains(r.Verbs, "watch"),
			})
		}
	}
	return c.sorted()
}

func aliases(kind, singular string, shortNames []string) []string {
	if singular == "" || strings.EqualFold(singular, kind) {
		return shortNames
	}
	return slices.Concat([]string{singular}, shortNames)
}

// sorted has kubectl's order: the core group, the other built-in groups, and then custom ones.
func (c Catalog) sorted() Catalog {
	rank := func(k Kind) int {
		if k.BuiltIn() {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(c, func(a, b Kind) int {
		return cmp.Or(rank(a)-rank(b), strings.Compare(a.Group, b.Group), strings.Compare(a.Name, b.Name))
	})
	return c
}
