package load

import (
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

// A matchChecker takes one match.
type matchChecker struct {
	*checker
	*scenario.Match
}

// requestMatch checks a match that must pick requests, and returns the shape of `request`.
func (c *checker) requestMatch(m *scenario.Match, scope expr.Scope) *kinds.Schema {
	if m.Target() == scenario.OnPod {
		c.addf(m.Pos, "only a fault's `match` can pick pods; here it must pick requests")
	}
	return matchChecker{c, m}.match(scope)
}

func (c matchChecker) match(scope expr.Scope) *kinds.Schema {
	target := c.Target()
	if len(c.Pos.KeysBut()) == 0 && c.Pos.File != "" && !c.faulty(c.Pos) {
		c.addf(c.Pos, "the match is empty")
	}
	for _, key := range c.Pos.KeysBut(matchKeysOn[target]...) {
		for _, keys := range matchKeysOn {
			if slices.Contains(keys, key) {
				c.addf(c.Pos.Of(key), "`%s` does not belong in a match of %s", key, target)
			}
		}
	}
	for _, p := range c.Pos.Pairs {
		if isEmpty(p.Value) && !c.faulty(c.Pos) {
			c.addf(c.Pos.Of(p.Key.Value), "`%s` is empty, so it would fit anything; give it a value or leave it out", p.Key.Value)
		}
	}
	patterns := []string{c.Name, c.Webhook, c.Path, c.Container, c.Image}
	if c.Pod != nil && c.Pod.Labels == nil {
		patterns = append(patterns, c.Pod.Text)
	}
	c.globs(c.Pos, patterns...)
	c.known(c.Pos.Of("controller"), "controller", c.Controller, c.controllers)
	c.replica(c.Pos, c.Controller, c.Replica)
	switch target {
	case scenario.OnFake:
		c.fakeMatch()
	case scenario.OnWebhook:
		c.webhookMatch()
	}
	body := c.resource()
	if c.Verb == "delete" {
		body = deleteOptions()
	}
	request := expr.RequestShape(body)
	scope = maps.Clone(scope)
	scope["request"] = request
	c.expr(c.Where, scope)
	c.possible(nil)
	return request
}

var webhookOps = []string{"create", "update", "delete", "connect", history.Convert}

func (c matchChecker) webhookMatch() {
	c.fitsOne(c.Pos.Of("op"), "op", c.Op, webhookOps)
	if c.s.Config != nil && c.s.Config.Install != nil && !mayRegisterWebhooks(c.s.Config) {
		c.fitsOne(c.Pos.Of("webhook"), "webhook", c.Webhook, c.s.Config.Install.Webhooks())
	}
}

// mayRegisterWebhooks reports whether the controllers are set up to have webhooks that the manifests lack.
func mayRegisterWebhooks(config *scenario.Config) bool {
	return slices.ContainsFunc([]string{"mutatingwebhookconfigurations", "validatingwebhookconfigurations"}, func(resource string) bool {
		return config.Install.Grants(schema.GroupResource{Group: "admissionregistration.k8s.io", Resource: resource}, "create", "update", "patch")
	}) || len(config.Install.Routes) == 0 && slices.ContainsFunc(config.Controllers, func(c scenario.Controller) bool { return c.WebhookPort != 0 })
}

// fitsOne is known for a glob.
func (c matchChecker) fitsOne(at position, what, pattern string, names []string) {
	if !slices.ContainsFunc(names, func(name string) bool { return scenario.Glob(pattern, name) }) {
		c.known(at, what, pattern, names)
	}
}

var deleteOptions = sync.OnceValue(kinds.SchemaFor[metav1.DeleteOptions])

// resource rewrites a kind as its plural, and returns the shape of a request's body.
func (c matchChecker) resource() *kinds.Schema {
	name, subresource, hasSubresource := strings.Cut(c.Resource, "/")
	c.kindName(c.Pos.Of("resource"), "resource", name)
	kind, ok := c.s.Kinds.Find(name)
	if !ok {
		if name != strings.ToLower(name) && c.s.Kinds != nil && !c.faulty(c.Pos) {
			c.addf(c.Pos.Of("resource"), "no manifest defines %s, so write its plural, in lower case", name)
		}
		return nil
	}
	// Two groups serve the same Events.
	if c.Resource = kind.Resource; kind.GroupResource().String() != "events" || strings.Contains(name, ".") {
		c.Group = &kind.Group
	}
	if strings.Contains(name, ".") {
		c.Resource += "." + kind.Group
	}
	if hasSubresource {
		c.Resource += "/" + subresource
		if !slices.Contains(subresources, subresource) {
			c.addf(c.Pos.Of("resource"), "unknown subresource %q%s", subresource, suggest.Hint(subresource, subresources))
		} else if c.Verb == scenario.Watch {
			c.addf(c.Pos.Of("resource"), "a watch covers whole objects; write %s", kind.Resource)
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

func (c matchChecker) fakeMatch() {
	c.require(c.Pos, "a match of a fake", "fake")
	c.known(c.Pos.Of("fake"), "fake", c.Fake, c.fakeNames())
	if info := c.fakes[c.Fake]; info.shape != nil {
		c.fitsOne(c.Pos.Of("op"), "op", c.Op, info.ops)
	}
}
