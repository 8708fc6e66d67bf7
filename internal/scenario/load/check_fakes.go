package load

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/unsettle-k8s/unsettle/fakes/broker"
	httpfake "github.com/unsettle-k8s/unsettle/fakes/http"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/expr"
	"github.com/unsettle-k8s/unsettle/internal/scenario/protoset"
)

// fakeInfo is what the rest of a scenario may say about a fake.
type fakeInfo struct {
	ops, rules []string
	changeKeys []string
	// pathless is set if some of its calls have no path, and isProgram if it is one.
	pathless, isProgram bool
	// shape is that of fakes.<name>; nil if the fake's own declaration is wrong.
	shape *kinds.Schema
	// podScope has what CEL in its rules can see; nil if it has no pods.
	podScope expr.Scope
}

// A fakeChecker takes the parts of one fake, and gathers what they offer.
type fakeChecker struct {
	*checker
	fakeInfo
}

func checkFake(parent *checker, f scenario.Fake) fakeInfo {
	c := fakeChecker{checker: parent}
	before := len(c.mistakes)
	if !slices.ContainsFunc([]string{"grpc", "exec", "logs", "agent"}, f.Pos.Has) && !f.Listens() {
		c.oneOf(f.Pos, "a fake", "broker", "http", "grpc", "program", "exec", "logs", "agent")
		return fakeInfo{}
	}
	for _, rivals := range [][]string{{"broker", "http", "program"}, {"grpc", "program"}} {
		if slices.ContainsFunc(rivals, f.Pos.Has) && !c.oneOf(f.Pos, "a fake", rivals...) {
			return fakeInfo{}
		}
	}
	c.shape = &kinds.Schema{Fields: map[string]*kinds.Schema{}}
	c.podScope = podScopeOf(f, c.s.Kinds)
	c.fakeAddress(f)
	c.httpFake(f)
	c.grpcFake(f.GRPC)
	c.programFake(f)
	c.allRules(f)
	c.podState(f)
	if len(c.mistakes) > before {
		return fakeInfo{}
	}
	c.shape.Fields["calls"] = &kinds.Schema{List: true, Element: expr.RequestShape(nil)}
	return c.fakeInfo
}

func (c *fakeChecker) programFake(f scenario.Fake) {
	p := f.Program
	if p == nil {
		return
	}
	c.require(p.Pos, "a program", "command")
	if len(p.Command) > 0 {
		c.runnable(p.Pos, p.Command)
	}
	c.ports(p.Pos.Of("port"), cmp.Or(p.Port, 1))
	c.ops = append(c.ops, scenario.OpConnect, scenario.OpSend)
	c.isProgram, c.pathless = true, true
	if !p.PerPod {
		return
	}
	c.onlyIf(f.Pods != nil, p.Pos, "perPod", "a fake that has `pods`")
	for _, word := range slices.AppendSeq(slices.Clone(p.Command), maps.Values(p.Env)) {
		c.templates(p.Pos, word, c.podScope)
		if p.Port == 0 && strings.Contains(word, "$(PORT)") {
			c.addf(p.Pos, "with `perPod` there is no $(PORT): have the program listen on the pod's own port")
		}
	}
}

func (c *fakeChecker) fakeAddress(f scenario.Fake) {
	c.onlyIf(f.Listens(), f.Pos, "hosts", "broker, http, grpc or program")
	c.onlyIf(f.Named(), f.Pos, "ports", "a fake that takes calls for `hosts` or `pods`")
	c.ports(f.Pos.Of("ports"), f.Ports...)
	if f.Pods != nil && f.Pods.Labels == nil {
		c.globs(f.Pos.Of("pods"), f.Pods.Text)
	}
}

func (c *fakeChecker) ports(at position, ports ...int) {
	for _, port := range ports {
		if port < 1 || port > 65535 {
			c.addf(at, "want a port from 1 to 65535, not %d", port)
		}
	}
}

func (c *checker) globs(at position, patterns ...string) {
	for _, pattern := range patterns {
		if _, err := path.Match(pattern, ""); err != nil {
			c.addf(at, "%q is not a valid glob", pattern)
		}
	}
}

func (c *fakeChecker) httpFake(f scenario.Fake) {
	if f.Broker != nil {
		b, err := broker.New(*f.Broker)
		if err != nil {
			c.addf(f.Pos.Of("broker"), "%v", err)
			return
		}
		c.ops, c.changeKeys, c.shape = b.Ops(), kinds.SchemaFor[broker.Change]().FieldNames(), kinds.SchemaFor[broker.State]()
	} else if f.HTTP != nil {
		config := httpfake.Config{Collections: f.HTTP.Collections}
		for _, route := range f.HTTP.Routes {
			config.Routes = append(config.Routes, route.Route)
			c.effect(route.Pos, route.Effect, route.Reply.Body)
		}
		server, err := httpfake.New(config)
		if err != nil {
			c.addf(f.Pos.Of("http"), "%v", err)
			return
		}
		c.ops, c.changeKeys, c.shape = server.Ops(), kinds.SchemaFor[httpfake.Change]().FieldNames(), kinds.SchemaFor[httpfake.State]()
		collections := &kinds.Schema{Fields: map[string]*kinds.Schema{}}
		for _, collection := range f.HTTP.Collections {
			collections.Fields[collection.Name] = nil
		}
		c.shape.Fields["collections"] = collections
	}
}

func (c *fakeChecker) grpcFake(g *scenario.GRPC) {
	if g == nil {
		return
	}
	if c.require(g.Pos, "a gRPC fake", "descriptors"); g.Descriptors.Abs == "" {
		return
	}
	set, err := readDescriptors(g.Descriptors.Abs)
	if err != nil {
		c.addf(g.Descriptors.Pos, "%v", err)
		return
	}
	var paths []string
	for _, m := range g.Methods {
		c.require(m.Pos, "a method", "name")
		c.onlyIf(m.Error == "", m.Pos, "reply", "a method that has no `error`")
		c.onlyIf(m.Error != "", m.Pos, "message", "`error`")
		if _, err := protoset.Code(m.Error); err != nil {
			c.addf(m.Pos.Of("error"), "%v", err)
		}
		method, err := set.Find(m.Name)
		if err != nil {
			c.addf(m.Pos.Of("name"), "%v", err)
			continue
		}
		// What a template yields is known only in a run.
		isFixed := !c.effect(m.Pos, m.Effect, m.Reply)
		if _, err := set.Replies(method, m.Reply); err != nil && isFixed {
			c.addf(m.Pos.Of("reply"), "%v", err)
		}
		if slices.Contains(paths, protoset.Path(method)) {
			c.addf(m.Pos.Of("name"), "%s has a reply already", method.Name())
		}
		if m.When == nil {
			paths = append(paths, protoset.Path(method))
		}
		c.ops = lists.Add(c.ops, string(method.Name()))
	}
}

func readDescriptors(file string) (*protoset.Set, error) {
	data, err := readFile(file)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", scenario.Display(file), err)
	}
	set, err := protoset.Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", scenario.Display(file), err)
	}
	return set, nil
}

func (c *fakeChecker) allRules(f scenario.Fake) {
	all := slices.Concat(f.Exec, f.Logs)
	if len(all) == 0 {
		return
	}
	if f.Pods == nil {
		c.addf(f.Pos, "a fake with `exec` or `logs` needs `pods`: a glob of their names, or their labels")
	}
	for i, rule := range all {
		c.newName(rule.Pos, "rule or route", rule.Name, c.ops)
		c.globs(rule.Pos, rule.Pod, rule.Container)
		c.output(rule.Pos, rule.Output)
		c.effect(rule.Pos, rule.Effect, []any{rule.Stdout, rule.Stderr})
		for _, key := range []string{"command", "stdin", "exit"} {
			c.onlyIf(i < len(f.Exec), rule.Pos, key, "a rule under `exec`")
		}
		c.ops, c.rules = append(c.ops, rule.Name), append(c.rules, rule.Name)
	}
	for _, rule := range all {
		if c.known(rule.Pos.Of("after"), "rule", rule.After, c.rules); rule.After != "" {
			c.shape.Fields["ran"] = nil
		}
	}
	c.changeKeys, c.pathless = append(c.changeKeys, "rule", "output"), true
}

func (c *checker) output(at position, output scenario.Output) {
	if output.Exit > 255 {
		c.addf(at, "want an exit code from 0 to 255, not %d", output.Exit)
	}
}

// faultOnFake refuses a reply that cannot be made up.
func (c *stepChecker) faultOnFake(f *scenario.Fault) {
	info := c.fakes[f.Match.Fake]
	if info.isProgram && !slices.Contains(info.rules, f.Match.Op) &&
		(cmp.Or(f.Then, f.Do) == scenario.Respond || f.Pos.Has("body") || f.Pos.Has("headers")) {
		c.addf(f.Pos.Of("do"), "a fault on a program can only delay or cut its connection, so it has no body, headers or `respond`")
	}
	if f.Body != nil && slices.Contains(info.rules, f.Match.Op) && cmp.Or(f.Then, f.Do) == scenario.Respond {
		text, _ := json.Marshal(f.Body) // unstructured values always marshal
		if _, isText := f.Body.(string); !isText && yaml.UnmarshalStrict(text, &scenario.Output{}) != nil {
			c.addf(f.Pos.Of("body"), "the `body` for a rule is text, or has stdout, stderr and exit")
		}
	}
}

func (c *stepChecker) fakeChange(change *scenario.FakeChange) {
	c.require(change.Pos, "the fake step", "name")
	c.known(change.Pos.Of("name"), "fake", change.Name, c.fakeNames())
	info := c.fakes[change.Name]
	if info.shape == nil || c.faulty(change.Pos) {
		return
	}
	keys := change.Pos.KeysBut("name")
	if len(keys) == 0 {
		c.oneOf(change.Pos, "the fake step", info.changeKeys...)
	}
	for _, key := range keys {
		c.known(change.Pos.Of(key), "key for this fake", key, info.changeKeys)
	}
	c.stateChange(change, info)
	if len(info.rules) > 0 && (change.Rule != "" || change.Output != nil) {
		c.require(change.Pos, "a change of a rule", "rule")
		c.known(change.Pos.Of("rule"), "rule", change.Rule, info.rules)
		if change.Output == nil || len(keys) > 2 {
			c.addf(change.Pos, "a change of a rule has `rule` and `output`, and nothing else")
		} else {
			c.output(change.Pos.Of("output"), *change.Output)
		}
	}
}
