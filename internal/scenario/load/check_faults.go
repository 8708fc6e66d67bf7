package load

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/expr"
	"github.com/unsettle-k8s/unsettle/internal/suggest"
)

var matchKeysOn = map[scenario.Target][]string{
	scenario.OnRequest: {"verb", "resource", "controller", "replica", "name", "where"},
	scenario.OnWatch:   {"verb", "resource", "controller", "replica", "name", "where"},
	scenario.OnFake:    {"fake", "op", "method", "path", "name", "where"},
	scenario.OnWebhook: {"webhook", "op", "resource", "name", "where"},
	scenario.OnPod:     {"pod", "container", "image"},
}

func (c *checker) fault(f *scenario.Fault) {
	c.require(f.Pos, "a fault", "name", "match", "do")
	c.newFault(f.Pos.Of("name"), f.Name)
	c.match(&f.Match, c.scope())
	if f.After != nil {
		c.requestMatch(f.After, c.scope())
	}
	if f.Do == "" || c.faulty(f.Match.Pos) {
		return
	}

	target := f.Match.Target()
	if !slices.Contains(scenario.ActionsOn[target], string(f.Do)) {
		c.addf(f.Pos.Of("do"), "%s cannot happen to %s; the choices are %s", f.Do, target, strings.Join(scenario.ActionsOn[target], ", "))
		return
	}
	if target == scenario.OnWatch && f.Match.Resource == "" {
		c.addf(f.Match.Pos, "a fault on a watch needs `resource`")
	}
	if f.Match.NeedsAnswer() && !f.Do.NeedsAnswer() {
		c.addf(f.Match.Where.Pos, "%s strikes before there is an answer, so `where` cannot read the code, the reply or `changed`", f.Do)
	}
	if f.Do == scenario.Conflict && slices.Contains([]scenario.Verb{"get", "list", "create"}, f.Match.Verb) {
		c.addf(f.Pos.Of("do"), "a %s carries no resource version, so it cannot conflict", f.Match.Verb)
	}
	if f.Permanent && (f.Holds() || f.For > 0) {
		c.addf(f.Pos.Of("permanent"), "a hold, or a fault with `for`, has a time limit and cannot be permanent")
	}
	c.faultOptions(f, target)
	c.faultOnFake(f)
	c.nodeFault(f)
}

func (c *checker) newFault(at position, name string) {
	if name != "" && c.isFault.Has(name) {
		c.addf(at, "another fault is already named %q", name)
	}
	c.faults = append(c.faults, name)
	c.isFault.Insert(name)
}

func (c *checker) faultOptions(f *scenario.Fault, target scenario.Target) {
	onCall := target != scenario.OnWatch && target != scenario.OnPod
	c.onlyIf(f.Do == scenario.Hold && onCall, f.Pos, "then", "a hold of a request")
	if f.Then != "" && (f.Then == scenario.Hold || f.Then == scenario.Delay || !slices.Contains(scenario.ActionsOn[target], string(f.Then))) {
		c.addf(f.Pos.Of("then"), "%s cannot follow a hold of %s", f.Then, target)
	}
	last := cmp.Or(f.Then, f.Do)
	fails := last == scenario.Reject || last == scenario.LoseReply
	c.onlyIf(f.Do == scenario.Delay, f.Pos, "by", "delay")
	c.onlyIf(fails && f.Code == 0, f.Pos, "reset", "reject or lose-reply, in place of a code")
	c.onlyIf(fails || last == scenario.Respond, f.Pos, "code", "reject, lose-reply or respond")
	for _, key := range []string{"body", "headers"} {
		c.onlyIf(target == scenario.OnFake && (fails || last == scenario.Respond), f.Pos, key, "reject, lose-reply or respond on a fake")
	}
	switch {
	case !f.Pos.Has("code"):
	case f.Code < 200 || f.Code > 599:
		c.addf(f.Pos.Of("code"), "want an HTTP status from 200 to 599, not %d", f.Code)
	case f.Code < 400 && target == scenario.OnRequest:
		c.addf(f.Pos.Of("code"), "want a code of 400 or more: a real API server never forges a success")
	case f.Code < 400 && target == scenario.OnWebhook:
		c.addf(f.Pos.Of("code"), "want a code of 400 or more, as the call is to fail")
	}
}

// requestMatch checks a match that must pick requests, and returns the shape of `request`.
func (c *checker) requestMatch(m *scenario.Match, scope expr.Scope) *kinds.Schema {
	if m.Target() == scenario.OnPod {
		c.addf(m.Pos, "only a fault's `match` can pick pods; here it must pick requests")
	}
	return c.match(m, scope)
}

func (c *checker) match(m *scenario.Match, scope expr.Scope) *kinds.Schema {
	target := m.Target()
	if len(m.Pos.KeysBut()) == 0 && m.Pos.File != "" && !c.faulty(m.Pos) {
		c.addf(m.Pos, "the match is empty")
	}
	for _, key := range m.Pos.KeysBut(matchKeysOn[target]...) {
		for _, keys := range matchKeysOn {
			if slices.Contains(keys, key) {
				c.addf(m.Pos.Of(key), "`%s` does not belong in a match of %s", key, target)
			}
		}
	}
	for _, p := range m.Pos.Pairs {
		if isEmpty(p.Value) && !c.faulty(m.Pos) {
			c.addf(m.Pos.Of(p.Key.Value), "`%s` is empty, so it would fit anything; give it a value or leave it out", p.Key.Value)
		}
	}
	patterns := []string{m.Name, m.Webhook, m.Path, m.Container, m.Image}
	if m.Pod != nil && m.Pod.Labels == nil {
		patterns = append(patterns, m.Pod.Text)
	}
	c.globs(m.Pos, patterns...)
	c.known(m.Pos.Of("controller"), "controller", m.Controller, c.controllers)
	c.replica(m.Pos, m.Controller, m.Replica)
	switch target {
	case scenario.OnFake:
		c.fakeMatch(m)
	case scenario.OnWebhook:
		c.webhookMatch(m)
	}
	body := c.resource(m)
	if m.Verb == "delete" {
		body = deleteOptions()
	}
	request := expr.RequestShape(body)
	scope = maps.Clone(scope)
	scope["request"] = request
	c.expr(m.Where, scope)
	c.possible(m, nil)
	return request
}

var webhookOps = []string{"create", "update", "delete", "connect", history.Convert}

func (c *checker) webhookMatch(m *scenario.Match) {
	c.fitsOne(m.Pos.Of("op"), "op", m.Op, webhookOps)
	if c.s.Config != nil && c.s.Config.Install != nil && !mayRegisterWebhooks(c.s.Config) {
		c.fitsOne(m.Pos.Of("webhook"), "webhook", m.Webhook, c.s.Config.Install.Webhooks())
	}
}

// mayRegisterWebhooks reports whether the controllers are set up to have webhooks that the manifests lack.
func mayRegisterWebhooks(config *scenario.Config) bool {
	return slices.ContainsFunc([]string{"mutatingwebhookconfigurations", "validatingwebhookconfigurations"}, func(resource string) bool {
		return config.Install.Grants(schema.GroupResource{Group: "admissionregistration.k8s.io", Resource: resource}, "create", "update", "patch")
	}) || len(config.Install.Routes) == 0 && slices.ContainsFunc(config.Controllers, func(c scenario.Controller) bool { return c.WebhookPort != 0 })
}

// fitsOne is known for a glob.
func (c *checker) fitsOne(at position, what, pattern string, names []string) {
	if !slices.ContainsFunc(names, func(name string) bool { return scenario.Glob(pattern, name) }) {
		c.known(at, what, pattern, names)
	}
}

var deleteOptions = sync.OnceValue(kinds.SchemaFor[metav1.DeleteOptions])

// resource rewrites a kind as its plural, and returns the shape of a request's body.
func (c *checker) resource(m *scenario.Match) *kinds.Schema {
	name, subresource, hasSubresource := strings.Cut(m.Resource, "/")
	c.kindName(m.Pos.Of("resource"), "resource", name)
	kind, ok := c.s.Kinds.Find(name)
	if !ok {
		if name != strings.ToLower(name) && c.s.Kinds != nil && !c.faulty(m.Pos) {
			c.addf(m.Pos.Of("resource"), "no manifest defines %s, so write its plural, in lower case", name)
		}
		return nil
	}
	// Two groups serve the same Events.
	if m.Resource = kind.Resource; kind.GroupResource().String() != "events" || strings.Contains(name, ".") {
		m.Group = &kind.Group
	}
	if strings.Contains(name, ".") {
		m.Resource += "." + kind.Group
	}
	if hasSubresource {
		m.Resource += "/" + subresource
		if !slices.Contains(subresources, subresource) {
			c.addf(m.Pos.Of("resource"), "unknown subresource %q%s", subresource, suggest.Hint(subresource, subresources))
		} else if m.Verb == scenario.Watch {
			c.addf(m.Pos.Of("resource"), "a watch covers whole objects; write %s", kind.Resource)
		}
	}
	if hasSubresource && subresource != "status" {
		return nil
	}
	return kind.Schema
}

var subresources = []string{
	"status", "scale", "*", "approval", "attach", "binding", "ephemeralcontainers", "eviction",
	"exec", "finalize", "log", "portforward", "proxy", "resize", "token",
}
