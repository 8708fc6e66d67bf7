package proxy

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/kinds"
)

// A Permit names what a run may see and change of others' on a shared cluster. Names are globs.
type Permit struct {
	// Namespaces are allowed with all that is in them.
	Namespaces []string
	// Objects are KIND/NAME or KIND/NAMESPACE/NAME.
	Objects []string
	// NamespaceOption and ObjectOption are where the user gives those.
	NamespaceOption, ObjectOption string
}

// Check finds a name that could fit nothing.
func (p *Permit) Check() error {
	for _, namespace := range p.Namespaces {
		if namespace == "" || strings.ContainsAny(namespace, "/,") {
			return fmt.Errorf("%s %q: want the name of one namespace", p.NamespaceOption, namespace)
		}
	}
	for _, object := range p.Objects {
		if parts := strings.Split(object, "/"); len(parts) < 2 || len(parts) > 3 || slices.Contains(parts, "") {
			return fmt.Errorf("%s %q: want KIND/NAMESPACE/NAME, or KIND/NAME for an object that is in no namespace", p.ObjectOption, object)
		}
	}
	return nil
}

// Notice tells the user of the guard.
func (p *Permit) Notice() string {
	return fmt.Sprintf("Others' objects there are hidden from the controller and cannot be changed, unless %s or %s names them", p.NamespaceOption, p.ObjectOption)
}

func (p *Permit) allowsNamespace(name string) bool {
	return name != "" && slices.ContainsFunc(p.Namespaces, func(glob string) bool { return fits(glob, name) })
}

func (p *Permit) allowsObject(catalog kinds.Catalog, t target) bool {
	for _, object := range p.Objects {
		kindName, glob, _ := strings.Cut(object, "/")
		kind, known := catalog.Find(kindName)
		if known && kind.GroupResource() == t.resource.GroupResource() && fits(glob, t.path()) {
			return true
		}
	}
	return false
}

// fits lets no * reach from a namespace into a name.
func fits(glob, name string) bool {
	matches, _ := path.Match(glob, name) // a malformed one allows nothing
	return matches
}

// advice says how to allow an object.
func (p *Permit) advice(catalog kinds.Catalog, t target) string {
	advice := fmt.Sprintf("to allow that, add %s %s/%s", p.ObjectOption, t.kindName(catalog), t.path())
	if t.home() != "" {
		advice += fmt.Sprintf(" or %s %s", p.NamespaceOption, t.home())
	}
	return advice
}
