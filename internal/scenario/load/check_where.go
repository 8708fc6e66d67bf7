package load

import (
	"regexp"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/expr"
)

// possible reports a match that no request can fit, as a check with it could never fail. trigger may be nil.
func (c matchChecker) possible(trigger *scenario.Match) {
	if c.Target() == scenario.OnPod || c.faulty(c.Pos) {
		return
	}
	if c.Path != "" && !strings.ContainsAny(c.Path[:1], "/*?[") {
		c.addf(c.Pos.Of("path"), "a path starts with /, so none fits %q", c.Path)
	}
	if c.Where == nil || c.Where.Program == nil {
		return
	}
	ranges := map[string]expr.Range{}
	for variable, match := range map[string]*scenario.Match{"request": c.Match, "trigger": trigger} {
		if match != nil {
			for field, r := range c.ranges(match) {
				ranges[variable+"."+field] = r
			}
		}
	}
	if why := c.Where.Impossible(ranges); why != "" {
		c.addf(c.Where.Pos, "`where` can never be true: %s", why)
	}
}

func only(values ...string) expr.Range { return expr.Range{Values: values} }

// ranges says what the fields of a request can hold, given that it fits the keys of a match.
func (c matchChecker) ranges(m *scenario.Match) map[string]expr.Range {
	fitting := func(pattern string, values []string) expr.Range {
		return only(lists.Keep(values, func(value string) bool { return scenario.Glob(pattern, value) })...)
	}
	r := map[string]expr.Range{
		"actor":      only(string(history.Controller), string(history.User), string(history.Kubelet), string(history.Injected)),
		"controller": fitting(m.Controller, append([]string{""}, c.controllers...)),
		// The server may choose the name, and a collection has none.
		"name": {Allows: func(name string) bool { return name == "" || scenario.Glob(m.Name, name) }},
	}
	for _, field := range []string{"verb", "group", "resource", "subresource", "namespace", "fake", "op", "method", "path", "webhook"} {
		r[field] = only("")
	}
	if m.Target() == scenario.OnFake {
		r["actor"], r["fake"] = only(string(history.Controller)), only(m.Fake)
		r["op"] = fitting(m.Op, append([]string{""}, c.fakes[m.Fake].ops...))
		if c.fakes[m.Fake].shape == nil {
			delete(r, "op")
		}
		if c.fakes[m.Fake].pathless {
			delete(r, "namespace")
		}
		r["method"] = expr.Range{Allows: func(method string) bool {
			return method == strings.ToUpper(method) && scenario.Glob(strings.ToUpper(m.Method), method)
		}}
		r["path"] = expr.Range{Allows: func(path string) bool {
			return (path == "" && c.fakes[m.Fake].pathless || strings.HasPrefix(path, "/")) && scenario.Glob(m.Path, path)
		}}
		return r
	}
	delete(r, "namespace")
	r["verb"], r["subresource"] = only(verbsOf(m.Verb)...), only(append([]string{""}, subresources...)...)
	r["resource"], r["group"] = c.resources(), groups()
	if m.Target() == scenario.OnWebhook {
		r["actor"], r["verb"], r["op"] = only(string(history.Kubernetes)), only(""), fitting(m.Op, webhookOps)
		r["webhook"] = expr.Range{Allows: func(name string) bool { return name != "" && scenario.Glob(m.Webhook, name) }}
	}
	if name, subresource, _ := strings.Cut(m.Resource, "/"); name != "" {
		plural, group, qualified := strings.Cut(name, ".")
		if r["resource"] = only(plural); subresource != "*" {
			r["subresource"] = only(subresource)
		}
		if m.Group != nil {
			r["group"] = only(*m.Group)
		} else if qualified {
			r["group"] = only(group)
		}
	}
	return r
}

func verbsOf(verb scenario.Verb) []string {
	switch verb {
	case "":
		return []string{"get", "list", "create", "update", "patch", "delete"}
	case scenario.Write:
		return []string{"create", "update", "patch", "delete"}
	case "create":
		return []string{"create", "update", "patch"} // each of them can create
	}
	return []string{string(verb)}
}

var pluralName = regexp.MustCompile(`^[a-z][a-z0-9-]*$`)

// resources allows for a CRD that a controller installs, by the rules of kindName.
func (c matchChecker) resources() expr.Range {
	return expr.Range{Values: c.s.Kinds.Resources(), Allows: func(name string) bool {
		_, known := c.s.Kinds.Find(name)
		_, near := nearKind(name, c.s.Kinds)
		vouched := c.appliedKinds.Has(name) || c.Where.Reads("request.group") || c.Where.Reads("trigger.group")
		return pluralName.MatchString(name) && (vouched || !known && (!near || !c.guess))
	}}
}

var groups = sync.OnceValue(func() expr.Range {
	names := sets.New[string]()
	for gvk := range kinds.Scheme().AllKnownTypes() {
		names.Insert(gvk.Group)
	}
	return expr.Range{Values: sets.List(names), Allows: func(group string) bool {
		return takesCRDs(group) && len(validation.IsDNS1123Subdomain(group)) == 0
	}}
})
