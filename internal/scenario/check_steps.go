package scenario

import (
	"maps"
	"slices"

	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/suggest"
)

var stepKeys = []string{
	"apply", "patch", "delete", "assert", "inject", "heal", "await", "settle",
	"controller", "controllerManager", "kubelet", "fake", "connect", "chaos", "upgrade",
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
		c.replica(s.Controller.Pos, s.Controller.Name, s.Controller.Replica)
	case s.Upgrade != nil:
		c.upgrade(s.Upgrade)
	case s.Connect != nil:
		c.require(s.Connect.Pos, "connect", "service")
	case s.Chaos != nil:
		c.chaos(s.Chaos)
	case s.Kubelet != nil:
		c.kubelet(s.Kubelet)
	case s.Fake != nil:
		c.fakeChange(s.Fake)
	}
}

func (c *checker) upgrade(u *Upgrade) {
	c.program(u.Program, "upgrade")
	c.known(u.Pos.Of("name"), "controller", u.Name, c.controllers)
	if len(c.controllers) > 1 {
		c.require(u.Pos, "with several controllers, upgrade", "name")
	}
}

// replica reports a replica that the named controller, or for "" every one, lacks.
func (c *checker) replica(at Position, name string, replica int) {
	if at.has("replica") && !slices.ContainsFunc(c.s.Config.Controllers, func(have Controller) bool {
		return glob(name, have.Name) && have.Replicas > 1 && replica >= 1 && replica <= have.Replicas
	}) {
		c.addf(at.Of("replica"), "there is no replica %d; they count from 1, and the config's `replicas` must be 2 or more", replica)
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
