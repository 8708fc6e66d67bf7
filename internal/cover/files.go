package cover

import (
	"cmp"
	"slices"
)

// A File is what was reached of one.
type File struct {
	Name string
	Share
	// Gaps are those of its functions that were not wholly reached, in their order.
	Gaps []Gap
	// InReconciler is as in a Summary.
	InReconciler bool
}

// A Gap is what was not reached of a function.
type Gap struct {
	Function string
	Share
	// Lines has the first and the last of each stretch that never ran.
	Lines [][2]int
}

// Files lists the reconciler's first, and then those in which most was not reached.
func (p Profile) Files() []File {
	indexes := map[string][]int{}
	for i, b := range p.Code {
		indexes[b.File] = append(indexes[b.File], i)
	}
	reconciler := p.reconcilerFiles()
	var ours, others []File
	for name, blocks := range indexes {
		f := p.file(name, blocks)
		f.InReconciler = reconciler.Has(name)
		if f.InReconciler {
			ours = append(ours, f)
		} else {
			others = append(others, f)
		}
	}
	mostMissed := func(a, b File) int { return cmp.Or(b.Missed()-a.Missed(), cmp.Compare(a.Name, b.Name)) }
	slices.SortFunc(ours, mostMissed)
	slices.SortFunc(others, mostMissed)
	return append(ours, others...)
}

// Missed counts the statements that were not reached.
func (s Share) Missed() int { return s.Statements - s.Reached }

func (p Profile) file(name string, indexes []int) File {
	slices.SortFunc(indexes, func(i, j int) int {
		return cmp.Or(p.Code[i].Line-p.Code[j].Line, p.Code[i].Column-p.Code[j].Column)
	})
	f := File{Name: name}
	inStretch := false
	for _, i := range indexes {
		b, reached := p.Code[i], p.Reached.Has(i)
		if len(f.Gaps) == 0 || f.Gaps[len(f.Gaps)-1].Function != b.Function {
			f.Gaps = append(f.Gaps, Gap{Function: b.Function})
			inStretch = false
		}
		gap := &f.Gaps[len(f.Gaps)-1]
		f.add(b, reached)
		gap.add(b, reached)
		if !reached && inStretch {
			gap.Lines[len(gap.Lines)-1][1] = b.EndLine
		} else if !reached {
			gap.Lines = append(gap.Lines, [2]int{b.Line, b.EndLine})
		}
		inStretch = !reached
	}
	f.Gaps = slices.DeleteFunc(f.Gaps, func(g Gap) bool { return g.Missed() == 0 })
	return f
}
