package blame

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"github.com/unsettle-k8s/unsettle/internal/cover"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
)

// With fewer passing runs than this, most code is one story's alone by chance.
const fewestPasses = 10

// A limit is the most code that still points somewhere.
type limit struct{ functions, statements int }

var (
	// More than a branch is a whole road, such as a retry after a conflict, that only this story happens to take.
	aBranch = limit{functions: 1, statements: 5}
	// A change is suspect by itself.
	aSmallChange = limit{functions: 2, statements: 12}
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
		r.ifFew(c, only.Shared(c.Changed), aSmallChange, "This code differs from the base's. It "+unique+"."),
		r.ifFew(c, c.Failing.Shared(c.Changed), aSmallChange, "Of the code that differs from the base's, only this ran in every replay of this failure."),
		r.ifFew(c, only, aBranch, "This code "+unique+"."))
}

// passesOn fits a branch that only hands an error to its caller. Any fault leads there, in a sound controller too.
var passesOn = regexp.MustCompile(`^(.*\n)?\s*return\b.*\berr\b.*(\n\s*})?$`)

func (r Repository) ifFew(c Contrast, suspects cover.Blocks, most limit, evidence string) *coverage.Blame {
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
	if len(blocks) == 0 || len(blame.Places) > most.functions || statements > most.statements {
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
