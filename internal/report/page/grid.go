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
	Key    []tally
}

type phase struct {
	Name  string
	Sites []*site
}

type site struct {
	Name string
	// Cells go with the grid's Faults. One with no Point cannot happen there.
	Cells []Cell
}

// A Cell is a fault at a point, and what came of it.
type Cell struct {
	coverage.Cell
	// ID is unique in the page.
	ID string
	// Outcome is "" if another shard tries it.
	Outcome coverage.Outcome
	// Finding is the one that its failure counts towards, or nil.
	Finding *Finding
}

// elsewhere is the outcome of a point that another shard tries.
const elsewhere coverage.Outcome = "elsewhere"

var cellMarks = append(slices.Clip(storyMarks), Mark{string(coverage.Left), "…", "left for lack of time"}, Mark{string(elsewhere), "–", "in another shard"})

// Mark tells the outcomes apart.
func (c Cell) Mark() Mark { return markOf(cellMarks, string(cmp.Or(c.Outcome, elsewhere))) }

// NewGrid keeps the order in which the cells come.
func NewGrid(cells []Cell) (g Grid) {
	counts := map[Mark]int{}
	for _, c := range cells {
		g.Faults = lists.Add(g.Faults, c.Fault)
		counts[c.Mark()]++
	}
	g.Key = tallies(cellMarks, counts)
	for _, c := range cells {
		i := slices.IndexFunc(g.Phases, func(p *phase) bool { return p.Name == c.Phase })
		if i < 0 {
			i, g.Phases = len(g.Phases), append(g.Phases, &phase{Name: c.Phase})
		}
		p := g.Phases[i]
		j := slices.IndexFunc(p.Sites, func(s *site) bool { return s.Name == c.Site })
		if j < 0 {
			j, p.Sites = len(p.Sites), append(p.Sites, &site{c.Site, make([]Cell, len(g.Faults))})
		}
		p.Sites[j].Cells[slices.Index(g.Faults, c.Fault)] = c
	}
	return g
}
