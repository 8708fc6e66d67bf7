package scenario

import (
	"maps"
	"slices"

	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/suggest"
)

var stepKeys = []string{
	"apply", "patch", "delete", "assert", "inject", "heal", "await", "settle",
	"controller", "controllerManager", "kubelet", "fake",
}

func (c *checker) step(s *Step) {
	if !c.oneOf(s.Pos, "a step", stepKeys...) {
		return
	}
	c.onlyIf(s.Writes(), s.Pos, "refused", "apply, patch or delete")
	switch {
	case s.Apply != nil:
		c.checkWritable(*s.Apply)
	case s.Patch != nil:
		c.require(s.Patch.Pos, "patch", "kind", "name", "merge")
		c.known(s.Patch.Pos.Of("subresource"), "subresource", s.Patch.Subresource, subresources)
		if kind, ok := c.s.Kinds.Find(s.Patch.Kind); ok && s.Refused == nil && s.Patch.Subresource != "scale" {
			c.fields(s.Patch.Pos.Of("merge"), kind.Name, s.Patch.Merge, kind.Schema)
		}
	case s.Delete != nil:
		c.require(s.Delete.Pos, "delete", "kind", "name")
	case s.Assert != nil:
		c.assert(s.Assert)
	case s.Inject != nil:
		c.fault(s.Inject)
	case s.Pos.has("heal"):
		c.require(s.Pos, "the step", "heal")
		c.injected(s.Pos.Of("heal"), s.Heal)
	case s.Await != nil:
		c.await(s.Await)
	case s.Controller != nil:
		c.require(s.Controller.Pos, "controller", "do")
		c.known(s.Controller.Pos.Of("name"), "controller", s.Controller.Name, c.controllers)
	case s.Kubelet != nil:
		c.kubelet(s.Kubelet)
	case s.Fake != nil:
		c.fakeChange(s.Fake)
	}
}

func (c *checker) injected(at Position, name string) {
	if name != "" && !slices.Contains(c.faults, name) {
		c.addf(at, "no earlier step injects a fault named %q%s", name, suggest.Hint(name, c.faults))
	}
}

func (c *checker) assert(a *Assert) {
	c.oneOf(a.Pos, "assert", "expr", "resource")
	c.expr(a.Expr, c.scope())
	if a.Resource == nil {
		return
	}
	for _, object := range *a.Resource {
		if kind, ok := c.s.Kinds.Find(object.GetKind()); ok {
			c.fields(object.Pos, kind.Name, object.Object, kind.Schema)
		}
	}
}

// fields reports the fields of a value that its schema does not have.
func (c *checker) fields(at Position, path string, value any, schema *kinds.Schema) {
	switch value := value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			if field, ok := schema.Field(name); ok {
				c.fields(at, path+"."+name, value[name], field)
			} else {
				c.addf(at, "%s has no field %q%s", path, name, suggest.Hint(name, schema.FieldNames()))
			}
		}
	case []any:
		for _, item := range value {
			c.fields(at, path+kinds.EachItem, item, schema.Item())
		}
	}
}

func (c *checker) await(a *Await) {
	matchKeys := a.Pos.KeysBut("fault", "times", "within", "ended")
	c.onlyIf(a.Fault != "", a.Pos, "ended", "`fault`")
	switch {
	case a.Fault == "" && len(matchKeys) == 0:
		c.addf(a.Pos, "await needs the name of a fault, or a match")
	case a.Fault == "":
		c.requestMatch(&a.Match, c.scope())
	case len(matchKeys) > 0:
		c.oneOf(a.Pos, "await", "fault", matchKeys[0])
	default:
		c.injected(a.Pos, a.Fault)
	}
}
