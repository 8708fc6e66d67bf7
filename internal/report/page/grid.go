package page

import (
	"cmp"
	"slices"

	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/lists"
)

// A Grid is a search's fault points against its sorts of fault.
type Grid struct {
	Faults []string
	Phases []*phase
}

type phase struct {
	Name  string
	Sites []*site
}

type site struct {
	Name string
	// Cells go with the grid's Faults. One with no Point cannot happen there.
	Cells []cell
}

type cell struct {
	Point   string
	Outcome coverage.Outcome
}

// elsewhere is the outcome of a point that another shard tries.
const elsewhere coverage.Outcome = "elsewhere"

// Sign tells the outcomes apart without colour.
func (c cell) Sign() string {
	return map[coverage.Outcome]string{coverage.Passed: "✓", coverage.Suspect: "✕", coverage.Unfired: "○", coverage.Undecided: "?", coverage.Left: "…", elsewhere: "–"}[c.Outcome]
}

// NewGrid keeps the order in which the cells come.
func NewGrid(cells []coverage.Cell, outcomes map[string]coverage.Outcome) (g Grid) {
	for _, c := range cells {
		g.Faults = lists.Add(g.Faults, c.Fault)
	}
	for _, c := range cells {
		i := slices.IndexFunc(g.Phases, func(p *phase) bool { return p.Name == c.Phase })
		if i < 0 {
			i, g.Phases = len(g.Phases), append(g.Phases, &phase{Name: c.Phase})
		}
		p := g.Phases[i]
		j := slices.IndexFunc(p.Sites, func(s *site) bool { return s.Name == c.Site })
		if j < 0 {
			j, p.Sites = len(p.Sites), append(p.Sites, &site{c.Site, make([]cell, len(g.Faults))})
		}
		p.Sites[j].Cells[slices.Index(g.Faults, c.Fault)] = cell{c.Point, cmp.Or(outcomes[c.Point], elsewhere)}
	}
	return g
}
