package page

import (
	"fmt"
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
)

// openFields is the most fields that a branch of the tree may have, and still be open at first.
const openFields = 12

// A Hunt is the page's first section, if there was one. In all its parts, Run is the ID of a section, or "".
type Hunt struct {
	Label, Subjects string
	// Reasons say why it proves too little.
	Reasons, Remarks []string
	Findings, Notes  []Finding
	Stories          []coverage.Story
	Left             map[coverage.Family]int
	Fields           []coverage.Field
	// Code is nil if there is no code coverage.
	Code *Code
	// Comparison is nil unless it had a base.
	Comparison *Comparison
}

// A Comparison is what a change does, apart from the findings that it brings.
type Comparison struct {
	coverage.Comparison
	// Upgrade says how the upgrades went, and OfUpgrade has their notes.
	Upgrade               string
	OfUpgrade, Fixed, Old []Finding
}

// A Finding is a search's, or a note.
type Finding struct {
	coverage.Account
	Label, Confidence, File, Replay, Issue string
	// Link is the address of a known failure.
	Link string
}

// A Mark tells outcomes or effects apart, by colour and without.
type Mark struct{ Class, Sign, Words string }

// A tally is how many things have a mark.
type tally struct {
	Mark
	N int
}

var (
	storyMarks = []Mark{
		{string(coverage.Suspect), "✕", "failed"}, {string(coverage.Noted), "!", "noted"}, {string(coverage.Passed), "✓", "passed"},
		{string(coverage.Refused), "⊘", "refused"}, {string(coverage.Unfired), "○", "never fired"}, {string(coverage.Undecided), "?", "undecided"},
	}
	fieldMarks = []Mark{
		{string(coverage.HasEffect), "●", "had an effect"}, {string(coverage.Batched), "◐", "tried with others"}, {string(coverage.NoEffect), "○", "had no effect"},
		{string(coverage.AllRefused), "⊘", "refused"}, {string(coverage.Untried), "·", "not tried"},
	}
)

// markOf takes the last mark for a class that has none.
func markOf(marks []Mark, class string) Mark {
	if i := slices.IndexFunc(marks, func(m Mark) bool { return m.Class == class }); i >= 0 {
		return marks[i]
	}
	return marks[len(marks)-1]
}

func storyMark(outcome coverage.Outcome) Mark { return markOf(storyMarks, string(outcome)) }

func fieldMark(f coverage.Field) Mark { return markOf(fieldMarks, string(f.Effect)) }

func tallies(order []Mark, counts map[Mark]int) (list []tally) {
	for _, m := range order {
		if counts[m] > 0 {
			list = append(list, tally{m, counts[m]})
		}
	}
	return list
}

type family struct {
	Name, About string
	Stories     []markedStory
	Left        int
}

// Shares has what was left too.
func (f family) Shares() []tally {
	counts := map[Mark]int{}
	for _, story := range f.Stories {
		counts[story.Mark]++
	}
	return append(tallies(storyMarks, counts), tally{Mark{Class: string(coverage.Left)}, f.Left})
}

type markedStory struct {
	coverage.Story
	Mark
	// ID is that of its line in the list.
	ID string
}

var aboutFamily = map[coverage.Family]string{
	coverage.Inputs:   "other values in the spec",
	coverage.Changes:  "from one spec to another",
	coverage.World:    "children, references, twins and pods",
	coverage.Time:     "restarts and long waits",
	coverage.Faults:   "failed requests and crashes",
	coverage.Upgrades: "from the base, and back",
}

// Families have their stories with the worst first.
func (h *Hunt) Families() (families []family) {
	for _, name := range coverage.FamiliesOf(h.Comparison != nil) {
		f := family{Name: string(name), About: aboutFamily[name], Left: h.Left[name]}
		for i, story := range h.Stories {
			if story.Family == name {
				f.Stories = append(f.Stories, markedStory{story, storyMark(story.Outcome), fmt.Sprint("story-", i)})
			}
		}
		slices.SortStableFunc(f.Stories, func(a, b markedStory) int { return slices.Index(storyMarks, a.Mark) - slices.Index(storyMarks, b.Mark) })
		families = append(families, f)
	}
	return families
}

// Outcomes count the stories.
func (h *Hunt) Outcomes() []tally {
	counts := map[Mark]int{}
	for _, story := range h.Stories {
		counts[storyMark(story.Outcome)]++
	}
	return tallies(storyMarks, counts)
}

// A branch is a part of a path in the tree of fields. It may be a field itself, and have others in it.
type branch struct {
	Name     string
	Field    *coverage.Field
	Branches []*branch

	// counts are of the fields at and under it.
	counts map[Mark]int
}

// Tree has a branch for each kind.
func (h *Hunt) Tree() *branch {
	root := &branch{counts: map[Mark]int{}}
	for _, field := range h.Fields {
		b, mark := root, fieldMark(field)
		b.counts[mark]++
		for _, name := range append([]string{field.Kind}, strings.Split(field.Path, ".")...) {
			b = b.grow(name)
			b.counts[mark]++
		}
		b.Field = &field
	}
	for _, kind := range root.Branches {
		for _, b := range kind.Branches {
			b.shorten()
		}
	}
	return root
}

func (b *branch) grow(name string) *branch {
	i := slices.IndexFunc(b.Branches, func(other *branch) bool { return other.Name == name })
	if i < 0 {
		i, b.Branches = len(b.Branches), append(b.Branches, &branch{Name: name, counts: map[Mark]int{}})
	}
	return b.Branches[i]
}

// shorten makes one of branches that only lead to each other, as in template.spec.
func (b *branch) shorten() {
	for b.Field == nil && len(b.Branches) == 1 {
		name := b.Name
		*b = *b.Branches[0]
		b.Name = name + "." + b.Name
	}
	for _, next := range b.Branches {
		next.shorten()
	}
}

func (b *branch) Mark() Mark { return fieldMark(*b.Field) }

func (b *branch) Effects() []tally { return tallies(fieldMarks, b.counts) }

func (b *branch) Size() (fields int) {
	for _, n := range b.counts {
		fields += n
	}
	return fields
}

// Open is true of the spec itself, and of what is small.
func (b *branch) Open() bool { return strings.HasPrefix(b.Name+".", "spec.") || b.Size() <= openFields }
