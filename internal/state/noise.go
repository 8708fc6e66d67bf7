package state

import (
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

// Noise is what differs between runs that should end alike, and so says nothing of a controller.
type Noise struct {
	// Names are patterns, as in "Secret/db-?????-login", for the children whose names the controller makes up.
	Names []string
	// Fields are as Difference.General gives them.
	Fields []string
	// Pods is set if the pods that the controller makes itself differ.
	Pods bool
}

// Learn adds what differs between runs of the same story.
func (n Noise) Learn(runs ...*history.History) Noise {
	for _, other := range runs[1:] {
		n.Names = slices.Concat(n.Names, madeUpNames(Take(runs[0], n.Names...), Take(other, n.Names...)))
		one, another := Take(runs[0], n.Names...), Take(other, n.Names...)
		n.Pods = n.Pods || !slices.Equal(one.ownPods(), another.ownPods())
		a, b := one.Facts(), another.Facts()
		for key := range union(a, b) {
			d := Difference{Key: key}
			if a[key] != b[key] && d.Path() != "" && !d.IsCount() && a[d.Object()] == b[d.Object()] {
				n.Fields = append(slices.Clip(n.Fields), d.General())
			}
		}
	}
	return n
}

// madeUpNames pairs the children that only one of two states has, by the parts that their names share.
func madeUpNames(a, b *State) (patterns []string) {
	for _, mine := range a.Children {
		if b.Find(a.Label(mine)) != nil {
			continue
		}
		best, mostShared := "", -1
		for _, theirs := range b.Children.OfKind(mine.GetKind()) {
			pattern, shared := patternOf(a.Name(mine.GetName()), b.Name(theirs.GetName()))
			if shared > mostShared && a.Find(b.Label(theirs)) == nil {
				best, mostShared = pattern, shared
			}
		}
		if best != "" {
			patterns = append(patterns, mine.GetKind()+"/"+best)
		}
	}
	return patterns
}

// patternOf fits two names, and counts the parts between hyphens that they share. That is -1 if there is no such pattern.
func patternOf(a, b string) (pattern string, shared int) {
	mine, theirs := strings.Split(a, "-"), strings.Split(b, "-")
	if len(mine) != len(theirs) {
		return "", -1
	}
	for i, part := range mine {
		switch {
		case part == theirs[i]:
			shared++
		case len(part) == len(theirs[i]):
			mine[i] = strings.Repeat("?", len(part))
		default:
			mine[i] = "*"
		}
	}
	return strings.Join(mine, "-"), shared
}
