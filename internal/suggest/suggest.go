// Package suggest finds the word that was probably meant.
package suggest

import (
	"fmt"
	"strings"
)

// Hint returns text to append to a complaint about word: the likely spelling or
// else, if they are few, the choices.
func Hint[S ~string](word S, choices []S) string {
	best, bestDistance := "", max(2, len(word)/3+1)+1
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
		if d := distance(strings.ToLower(string(word)), strings.ToLower(names[i])); d < bestDistance && d < len(word) {
			best, bestDistance = names[i], d
		}
	}
	switch {
	case best != "":
		return fmt.Sprintf("; did you mean %q?", best)
	case len(names) > 0 && len(names) <= 20:
		return "; the choices are " + strings.Join(names, ", ")
	}
	return ""
}

// distance counts the insertions, deletions and replacements between two words.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			replace := diagonal
			if a[i] != b[j] {
				replace++
			}
			diagonal, row[j+1] = row[j+1], min(replace, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
