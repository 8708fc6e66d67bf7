package load

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/suggest"
)

// A controller may install its own CRDs, so an unknown kind is a mistake only if it is
// nearly a known one, or if its group can have no CRDs.

// noteAppliedKinds finds the kinds that a scenario vouches for, by applying them in a group of their own.
func (c *checker) noteAppliedKinds() {
	for _, object := range applied(c.s) {
		if gvk := object.GroupVersionKind(); takesCRDs(gvk.Group) && !slices.ContainsFunc(c.s.Kinds, func(k kinds.Kind) bool { return k.Group == gvk.Group }) {
			plural, _ := meta.UnsafeGuessKindToResource(gvk)
			c.appliedKinds.Insert(strings.ToLower(gvk.Kind), plural.Resource)
		}
	}
}

func takesCRDs(group string) bool { return strings.Contains(group, ".") }

// kindName checks a kind or a resource, as `what` says, that is written as Name or Name.group.
func (c *checker) kindName(at position, what, written string) {
	name, group, qualified := strings.Cut(written, ".")
	if kind, ok := c.s.Kinds.Find(written); ok {
		c.sharedName(at, written, kind)
		return
	} else if !c.guess || c.s.Kinds == nil || name == "" {
		return
	}
	if qualified {
		if meant, ok := c.meantKind(name, group); ok {
			c.addf(at, "unknown %s %q; did you mean %q?", what, written, strings.TrimSuffix(spelling(meant, what)+"."+meant.Group, "."))
		}
	} else if meant, ok := nearKind(name, c.s.Kinds); ok && !c.appliedKinds.Has(strings.ToLower(name)) {
		c.addf(at, "unknown %s %q; did you mean %q? If a controller installs it, add its group, as in %[2]s.example.com", what, name, spelling(meant, what))
	}
}

// sharedName reports a name that several custom groups have, and notes one that a built-in kind takes from a custom one.
func (c *checker) sharedName(at position, name string, found kinds.Kind) {
	groups := c.s.Kinds.CustomGroups(name)
	choices := name + "." + strings.Join(groups, " or "+name+".")
	if !found.BuiltIn() && len(groups) > 1 {
		c.addf(at, "%s is in several groups; write %s", name, choices)
	} else if found.BuiltIn() && found.Group != "" && len(groups) > 0 {
		c.s.Notices = append(c.s.Notices, fmt.Sprintf("%s: %s means %[2]s.%s, as it does to kubectl; for the custom kind, write %s", at, name, found.Group, choices))
	}
}

func spelling(kind kinds.Kind, what string) string {
	if what == "resource" {
		return kind.Resource
	}
	return kind.Name
}

// objectKind checks an object's kind against its apiVersion.
func (c *stepChecker) objectKind(object scenario.Object) {
	gvk := object.GroupVersionKind()
	if kind, ok := c.s.Kinds.ForObject(object.Unstructured); ok && object.GetAPIVersion() != "" {
		served := c.s.Kinds.Served(kind.GroupKind())
		// An older release serves versions that have since gone.
		if older := kind.BuiltIn() && c.s.Config.Kubernetes != "" && strings.ContainsAny(gvk.Version, "ab"); !older && served != nil && !slices.Contains(served, gvk.Version) {
			c.addf(object.Pos.Of("apiVersion"), "%s is not served in %s, only in %s", kind.Name, object.GetAPIVersion(), strings.Join(served, ", "))
		}
		return
	} else if !c.guess || c.s.Kinds == nil || gvk.Kind == "" || object.GetAPIVersion() == "" {
		return
	}
	switch meant, ok := c.meantKind(gvk.Kind, gvk.Group); {
	case ok && meant.Group == gvk.Group:
		c.addf(object.Pos.Of("kind"), "unknown kind %q; did you mean %q?", gvk.Kind, meant.Name)
	case ok:
		c.addf(object.Pos.Of("apiVersion"), "%s has no kind %q; did you mean %s in %s?",
			object.GetAPIVersion(), gvk.Kind, meant.Name, meant.GroupKind().WithVersion(meant.Version).GroupVersion())
	case !takesCRDs(gvk.Group):
		c.addf(object.Pos.Of("kind"), "%s has no kind %q%s", object.GetAPIVersion(), gvk.Kind, suggest.Hint(gvk.Kind, c.s.Kinds.Names()))
	}
}

// meantKind finds the known kind that one in a given group is a slip away from.
func (c *checker) meantKind(name, group string) (kinds.Kind, bool) {
	if meant, ok := nearKind(name, lists.Keep(c.s.Kinds, func(k kinds.Kind) bool { return k.Group == group })); ok {
		return meant, true
	}
	if !takesCRDs(group) {
		return nearKind(name, c.s.Kinds)
	}
	for _, kind := range c.s.Kinds {
		if _, same := (kinds.Catalog{kind}).Find(name); same {
			if _, near := suggest.Misspelt(group, []string{kind.Group}); near {
				return kind, true
			}
		}
	}
	return kinds.Kind{}, false
}

func nearKind(name string, catalog kinds.Catalog) (kinds.Kind, bool) {
	meant, ok := suggest.Misspelt(name, slices.Concat(catalog.Names(), catalog.Resources()))
	if !ok {
		return kinds.Kind{}, false
	}
	return catalog.Find(meant)
}
