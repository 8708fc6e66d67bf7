package load

import (
	"maps"
	"slices"

	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/expr"
	"github.com/unsettle-k8s/unsettle/internal/untyped"
)

// podScopeOf has what CEL in a fake's rules can see, apart from the request.
func podScopeOf(f scenario.Fake, catalog kinds.Catalog) expr.Scope {
	if f.Pods == nil {
		return nil
	}
	pod, _ := catalog.Find("Pod")
	scope := expr.Scope{"self": pod.Schema, "owner": nil}
	if f.KeepsState() {
		state, group := shapeWith(f.State), shapeWith(f.Group)
		member := map[string]*kinds.Schema{"name": nil, "namespace": nil, "owner": nil, "ip": nil, "ready": nil, "state": state, "group": group}
		scope["state"], scope["group"] = state, group
		scope["pods"] = &kinds.Schema{List: true, Element: &kinds.Schema{Fields: member}}
	}
	return scope
}

func shapeWith(values map[string]any) *kinds.Schema {
	shape := &kinds.Schema{Fields: map[string]*kinds.Schema{}}
	for name := range values {
		shape.Fields[name] = nil
	}
	return shape
}

func (c *fakeChecker) podState(f scenario.Fake) {
	for _, key := range []string{"state", "group", "agent"} {
		c.onlyIf(f.Pods != nil, f.Pos, key, "a fake that has `pods`")
	}
	if f.Pods == nil || !f.KeepsState() {
		return
	}
	c.shape.Fields["pods"] = c.podScope["pods"]
	c.changeKeys = append(c.changeKeys, "pod", "set")
	atStart := expr.Scope{"self": c.podScope["self"], "owner": nil}
	c.templates(f.Pos.Of("state"), f.State, atStart)
	c.templates(f.Pos.Of("group"), f.Group, atStart)
	for _, rule := range f.Agent {
		if rule.Set == nil && rule.Patch == nil {
			c.addf(rule.Pos, "a rule of an agent needs `set` or `patch`")
		}
		c.expr(rule.When, c.podScope)
		c.assignments(rule.Pos.Of("set"), rule.Set, c.podScope)
		c.templates(rule.Pos.Of("patch"), rule.Patch, c.podScope)
		if kind := untyped.Text(rule.Patch, "kind"); kind != "" {
			c.kindName(rule.Pos.Of("patch"), "kind", kind)
			if untyped.Text(rule.Patch, "metadata", "name") == "" {
				c.addf(rule.Pos.Of("patch"), "a patch that has `kind` needs `metadata.name`")
			}
		}
	}
}

// effect checks the CEL of a rule that answers calls, and reports whether its reply has any.
func (c *fakeChecker) effect(at position, effect scenario.Effect, reply any) (hasTemplates bool) {
	if c.podScope == nil {
		c.onlyIf(false, at, "when", "a fake that has `pods`")
		c.onlyIf(false, at, "set", "a fake that has `pods`")
		return false
	}
	scope := maps.Clone(c.podScope)
	scope["request"] = expr.RequestShape(nil)
	c.expr(effect.When, scope)
	c.assignments(at.Of("set"), effect.Set, scope)
	return c.templates(at, reply, scope)
}

func (c *checker) assignments(at position, set scenario.Assignments, scope expr.Scope) {
	var names []string
	for _, variable := range []string{"state", "group"} {
		if shape := scope[variable]; shape != nil {
			for _, field := range shape.FieldNames() {
				names = append(names, variable+"."+field)
			}
		}
	}
	if len(set) > 0 && len(names) == 0 {
		c.addf(at, "there is nothing to set: give the fake a `state` or a `group`, with the values that it starts with")
		return
	}
	for _, name := range slices.Sorted(maps.Keys(set)) {
		c.known(at, "name", name, names)
		c.templates(at, set[name], scope)
	}
}

// templates checks those in a value, and reports whether there are any.
func (c *checker) templates(at position, value any, scope expr.Scope) bool {
	programs, err := expr.Templates(value)
	if err != nil {
		c.addf(at, "bad CEL: %v", err)
	}
	for _, program := range programs {
		c.expr(&scenario.Expr{Program: program, Pos: at}, scope)
	}
	return err != nil || len(programs) > 0
}

func (c *stepChecker) stateChange(change *scenario.FakeChange, info fakeInfo) {
	if !slices.Contains(info.changeKeys, "set") || change.Set == nil && change.Pod == "" {
		return
	}
	if len(change.Set) == 0 || len(change.Pos.KeysBut("name", "pod", "set")) > 0 {
		c.addf(change.Pos, "a change of state has `set`, perhaps `pod`, and nothing else")
	}
	c.globs(change.Pos.Of("pod"), change.Pod)
	c.assignments(change.Pos.Of("set"), change.Set, info.podScope)
}
