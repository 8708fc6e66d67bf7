package blame

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"github.com/unsettle-k8s/unsettle/internal/cover"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
)

const (
	// With fewer passing runs than this, most code is one story's alone by chance.
	fewestPasses = 10
	// More places, or more statements, only show what a story is about.
	mostPlaces, mostStatements = 2, 12
)

// A Contrast has what sets a failure's runs apart from others.
type Contrast struct {
	Code cover.Code
	// Failing ran in every replay of the failure, and Passing in any of Passes runs that passed.
	Failing, Passing cover.Blocks
	Passes           int
	// Changed is what differs from a base that does not have the failure.
	Changed cover.Blocks
	// Source returns the path of a block's file.
	Source func(file string) string
}

// ByCoverage takes the code that only the failure ran, or the changed code that it ran, if there is little of it. It may return nil.
func (r Repository) ByCoverage(c Contrast) *coverage.Blame {
	only := c.Failing.Without(c.Passing)
	if c.Passes < fewestPasses {
		only = cover.Blocks{}
	}
	unique := fmt.Sprintf("ran in every replay of this failure, and in none of %d runs that passed", c.Passes)
	return cmp.Or(
		r.ifFew(c, only.Shared(c.Changed), "This code differs from the base's. It "+unique+"."),
		r.ifFew(c, c.Failing.Shared(c.Changed), "Of the code that differs from the base's, only this ran in every replay of this failure."),
		r.ifFew(c, only, "This code "+unique+"."))
}

// passesOn fits a branch that only hands an error to its caller. Any fault leads there, in a sound controller too.
var passesOn = regexp.MustCompile(`^(.*\n)?\s*return\b.*\berr\b.*(\n\s*})?$`)

func (r Repository) ifFew(c Contrast, suspects cover.Blocks, evidence string) *coverage.Blame {
	var blocks []cover.Block
	for i, b := range c.Code {
		if !suspects.Has(i) || b.Statements == 0 {
			continue
		}
		if place, isOwn := r.place(c.Source(b.File), b.Line, b.EndLine); isOwn && (b.Statements > 1 || !passesOn.MatchString(place.Code)) {
			blocks = append(blocks, b)
		}
	}
	blame, statements := &coverage.Blame{Evidence: evidence}, 0
	for _, b := range byFunction(blocks) {
		place, _ := r.place(c.Source(b.File), b.Line, b.EndLine) // its parts have been read
		blame.Places = append(blame.Places, place)
		statements += b.Statements
	}
	if len(blocks) == 0 || len(blame.Places) > mostPlaces || statements > mostStatements {
		return nil
	}
	return blame
}

// byFunction joins the blocks of each function into one.
func byFunction(blocks []cover.Block) (joined []cover.Block) {
	for _, b := range blocks {
		i := slices.IndexFunc(joined, func(other cover.Block) bool { return other.File == b.File && other.Function == b.Function })
		if i < 0 {
			joined = append(joined, b)
			continue
		}
		whole := &joined[i]
		whole.Line, whole.EndLine = min(whole.Line, b.Line), max(whole.EndLine, b.EndLine)
		whole.Statements += b.Statements
	}
	return joined
}
