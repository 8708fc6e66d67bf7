package load

import (
	"cmp"
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

func (c *stepChecker) fault(f *scenario.Fault) {
	c.require(f.Pos, "a fault", "name", "match", "do")
	c.newFault(f.Pos.Of("name"), f.Name)
	matchChecker{c.checker, &f.Match}.match(c.scope())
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

func (c *stepChecker) newFault(at position, name string) {
	if name != "" && c.isFault.Has(name) {
		c.addf(at, "another fault is already named %q", name)
	}
	c.faults = append(c.faults, name)
	c.isFault.Insert(name)
}

func (c *stepChecker) faultOptions(f *scenario.Fault, target scenario.Target) {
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
