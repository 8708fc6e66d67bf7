package load

import (
	"github.com/unsettle-k8s/unsettle/fakes/broker"
	httpfake "github.com/unsettle-k8s/unsettle/fakes/http"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/expr"
)

// fakeInfo is what the rest of a scenario may say about a fake.
type fakeInfo struct {
	ops        []string
	changeKeys []string
	// shape is that of fakes.<name>; nil if the fake's own declaration is wrong.
	shape *kinds.Schema
}

func (c *checker) fake(f scenario.Fake) fakeInfo {
	if !c.oneOf(f.Pos, "a fake", "broker", "http") {
		return fakeInfo{}
	}
	var info fakeInfo
	if f.Broker != nil {
		b, err := broker.New(*f.Broker)
		if err != nil {
			c.addf(f.Pos.Of("broker"), "%v", err)
			return info
		}
		info = fakeInfo{b.Ops(), kinds.SchemaFor[broker.Change]().FieldNames(), kinds.SchemaFor[broker.State]()}
	} else {
		server, err := httpfake.New(*f.HTTP)
		if err != nil {
			c.addf(f.Pos.Of("http"), "%v", err)
			return info
		}
		info = fakeInfo{server.Ops(), kinds.SchemaFor[httpfake.Change]().FieldNames(), kinds.SchemaFor[httpfake.State]()}
		collections := &kinds.Schema{Fields: map[string]*kinds.Schema{}}
		for _, collection := range f.HTTP.Collections {
			collections.Fields[collection.Name] = nil
		}
		info.shape.Fields["collections"] = collections
	}
	info.shape.Fields["calls"] = &kinds.Schema{List: true, Element: expr.RequestShape(nil)}
	return info
}

func (c *checker) fakeMatch(m *scenario.Match) {
	c.require(m.Pos, "a match of a fake", "fake")
	c.known(m.Pos.Of("fake"), "fake", m.Fake, c.fakeNames())
	if info := c.fakes[m.Fake]; info.shape != nil {
		c.fitsOne(m.Pos.Of("op"), "op", m.Op, info.ops)
	}
}

func (c *checker) fakeChange(change *scenario.FakeChange) {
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
}
