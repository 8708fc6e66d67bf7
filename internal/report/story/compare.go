package story

import (
	"fmt"
	"slices"

	"github.com/unsettle-k8s/unsettle/internal/state"
)

// maxCompared bounds the events of each side that are lined up.
const maxCompared = 1000

// A Pair is a row of a comparison. Each side is an index into its story's events, or -1.
type Pair struct {
	Reference, Faulted int
	// Differs is set unless the other run has the like, if only in another place.
	Differs bool
}

// Compare lines a faulted run up with its reference. parting is the row at which they first
// part, or -1: order that varies by chance, and routine conflicts, do not count.
func Compare(reference, faulted *Story) (pairs []Pair, parting int) {
	left, right := reference.marks(), faulted.marks()
	// shared[i][j] is the length of the longest common subsequence of left[i:] and right[j:].
	shared := make([][]int16, len(left)+1)
	for i := len(left); i >= 0; i-- {
		shared[i] = make([]int16, len(right)+1)
		for j := len(right) - 1; j >= 0 && i < len(left); j-- {
			if shared[i][j] = max(shared[i+1][j], shared[i][j+1]); left[i].text == right[j].text {
				shared[i][j] = shared[i+1][j+1] + 1
			}
		}
	}
	// surplus is how many more of each sort the faulted run has.
	surplus := map[string]int{}
	for _, m := range left {
		surplus[m.text]--
	}
	for _, m := range right {
		surplus[m.text]++
	}
	for i, j := 0, 0; i < len(left) || j < len(right); {
		switch {
		case i < len(left) && j < len(right) && left[i].text == right[j].text:
			pairs, i, j = append(pairs, Pair{left[i].event, right[j].event, false}), i+1, j+1
		case i == len(left) || (j < len(right) && shared[i][j+1] >= shared[i+1][j]):
			pairs, j = append(pairs, Pair{-1, right[j].event, surplus[right[j].text] > 0}), j+1
		default:
			pairs, i = append(pairs, Pair{left[i].event, -1, surplus[left[i].text] < 0}), i+1
		}
	}
	// What differs before anything disturbed the run is chance too.
	parting = slices.IndexFunc(pairs, func(p Pair) bool {
		return p.Differs && p.Faulted >= 0 && (faulted.Events[p.Faulted].Fault != nil || faulted.Events[p.Faulted].Step != nil)
	})
	if parting < 0 {
		parting = slices.IndexFunc(pairs, func(p Pair) bool { return p.Differs })
	}
	for i := range parting {
		pairs[i].Differs = false
	}
	return pairs, parting
}

// A mark is an event as it reads in every run.
type mark struct {
	event int
	text  string
}

func (s *Story) marks() (marks []mark) {
	names := state.Take(s.history).Names
	for i, e := range s.Events {
		if e.Weight < Progress || len(marks) == maxCompared {
			continue
		}
		text := string(e.Actor) + e.Text
		if e.key != "" && len(e.Changes) > 0 {
			text += fmt.Sprint(e.Changes[0].Path, names.Value(e.Changes[0].To))
		}
		marks = append(marks, mark{i, names.Name(text)})
	}
	return marks
}
