// Package suggest finds the word that was probably meant.
package suggest

import (
	"fmt"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/lists"
)

// longestWord keeps text that is no word at all from costing the square of its length.
const longestWord = 256

// Hint returns text to append to a complaint about word: the likely spelling or
// else, if they are few, the choices.
func Hint[S ~string](word S, choices []S) string {
	if best, ok := nearest(word, choices, max(2, len(word)/3+1)); ok {
		return fmt.Sprintf("; did you mean %q?", best)
	}
	if len(choices) == 0 || len(choices) > 20 {
		return ""
	}
	return "; the choices are " + strings.Join(lists.Strings(choices...), ", ")
}

// Misspelt returns the choice that word is a slip of the fingers away from. It is
// stricter than Hint, for places where a word that is not a choice may be right.
func Misspelt(word string, choices []string) (meant string, ok bool) {
	if len(word) < 9 {
		return nearest(word, choices, 1)
	}
	return nearest(word, choices, 2)
}

func nearest[S ~string](word S, choices []S, within int) (best S, ok bool) {
	if len(word) > longestWord {
		return "", false
	}
	lower := strings.ToLower(string(word))
	within = min(within, len(word)-1)
	for _, choice := range choices {
		if max(len(choice)-len(word), len(word)-len(choice)) > within {
			continue
		}
		if d := distance(lower, strings.ToLower(string(choice))); d <= within {
			best, ok, within = choice, true, d-1
		}
	}
	return best, ok
}

// distance counts the insertions, deletions, replacements and swaps of neighbours between two words.
func distance(a, b string) int {
	width := len(b) + 1
	rows := make([]int, 3*width)
	older, previous, row := rows[:width], rows[width:2*width], rows[2*width:]
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		older, previous, row = previous, row, older
		row[0] = i + 1
		for j := range len(b) {
			replace := previous[j]
			if a[i] != b[j] {
				replace++
			}
			row[j+1] = min(replace, row[j]+1, previous[j+1]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
