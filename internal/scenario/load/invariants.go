package load

import (
	"maps"
	"slices"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// Invariants reads files of `kind: Invariants` as a scenario with no steps, by which to
// judge saved runs. They may speak of any kind, controller or fake that appears in h.
func Invariants(paths []string, set map[string]string, h *history.History) (*scenario.Scenario, error) {
	files := newFiles(Options{Set: set})
	d := files.decoder(func(name string) string {
		if name == "NAMESPACE" {
			return h.Namespace
		}
		return sampleRunVars(name)
	})
	var include []scenario.Path
	for _, path := range paths {
		path = scenario.Absolute(path)
		include = append(include, scenario.Path{Abs: path})
	}
	s := &scenario.Scenario{Config: &scenario.Config{}, Kinds: slices.Concat(kinds.BuiltIn(), h.Kinds), Invariants: d.include(nil, include, map[string]bool{})}

	c := newChecker(&d.expander, s)
	replicas := map[string]int{}
	for _, e := range h.Entries {
		if e.Process != nil {
			replicas[e.Process.Name] = max(replicas[e.Process.Name], e.Process.Replica)
		} else if r := e.Request; r != nil && r.Controller != "" {
			replicas[r.Controller] = max(replicas[r.Controller], r.Replica)
		} else if e.Fake != nil {
			c.fakes[e.Fake.Name] = fakeInfo{}
		}
	}
	for name, count := range replicas {
		c.controllers, s.Config.Controllers = append(c.controllers, name), append(s.Config.Controllers, scenario.Controller{Name: name, Replicas: count})
	}
	c.invariants()
	if len(s.Invariants) == 0 && len(d.mistakes) == 0 {
		d.addf(position{File: include[0].Abs}, "the file has no invariants")
	}
	s.Private = files.private(s.Config)
	if err := d.err(); err != nil {
		return nil, withoutValues(err, s.Private)
	}
	return s, checkSet(set, slices.Sorted(maps.Keys(d.used)))
}

// invariantsFile is what `include` names.
type invariantsFile struct {
	scenario.Header
	Description string               `json:"description"`
	Include     []scenario.Path      `json:"include"`
	Invariants  []scenario.Invariant `json:"invariants"`
}
