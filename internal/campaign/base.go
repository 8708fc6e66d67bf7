package campaign

import (
	"maps"
	"os"
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unsettle-k8s/unsettle/internal/cover"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/search/hunt"
)

// A diff is how the controller's source differs from the base's.
type diff struct {
	hunt.Diff
	// lines are nil if the two cannot be compared. blocks has those of each.
	lines  []coverage.Line
	blocks []cover.Blocks
}

// diff can be taken once the controller has run, and so said which files it is made of.
func (c *Campaign) diff() (d diff) {
	base := c.Hunt.OnBase.Sample
	theirs := base.Config.Controllers[0]
	profile, _ := c.Pool.Meter.Profile() // the report says why there is none
	if len(profile.Code) == 0 || theirs.Build.Abs == "" {
		return d
	}
	d.lines, d.Words = []coverage.Line{}, sets.New[string]()
	files := map[string]string{}
	for _, block := range profile.Code {
		if files[block.File] == "" {
			files[block.File] = c.Pool.Meter.Source(block.File)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		relative, _ := filepath.Rel(base.Own.Dir, files[name])            // both are absolute
		before, _ := os.ReadFile(filepath.Join(theirs.BaseDir, relative)) // all of a new file has changed
		after, _ := os.ReadFile(files[name])                              // it has just been compiled
		edit := cover.EditOf(before, after)
		d.Words.Insert(edit.Words...)
		for _, number := range edit.Lines {
			if blocks := profile.Code.At(name, number); blocks.Exceeds(cover.Blocks{}) {
				d.Blocks = d.Blocks.With(blocks)
				d.lines, d.blocks = append(d.lines, coverage.Line{File: scenario.Display(files[name]), Number: number}), append(d.blocks, blocks)
			}
		}
	}
	return d
}

// reachedBy marks the lines of which some code has run.
func (d diff) reachedBy(reached cover.Blocks) []coverage.Line {
	for i, blocks := range d.blocks {
		d.lines[i].Reached = blocks.Shared(reached).Exceeds(cover.Blocks{})
	}
	return d.lines
}
