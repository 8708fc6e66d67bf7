package history

import (
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"
)

// Show renders an unstructured value briefly, for a message. Long values that differ may read the same.
func Show(value any) string {
	if value == nil {
		return "missing"
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return fmt.Sprint(value)
	}
	return Shorten(strings.TrimSpace(text.String()), 120)
}

// Parting says, in brackets, where two values differ that Show would cut to the same text. It is "" for any others.
// It quotes no more of them, as a secret cannot be hidden once its start is cut off.
func Parting(a, b any) string {
	changes := Diff(a, b)
	if len(changes) == 0 || Show(a) != Show(b) {
		return ""
	}
	if path := changes[0].Path; path != "" {
		return " (they differ in " + path + ")"
	}
	textA, isTextA := a.(string)
	textB, isTextB := b.(string)
	if !isTextA || !isTextB {
		return ""
	}
	lines := strings.Split(textA[:SharedStart(textA, textB)], "\n")
	return fmt.Sprintf(" (they differ from line %d, column %d)", len(lines), utf8.RuneCountInString(lines[len(lines)-1])+1)
}

// SharedStart is the length in bytes of the whole characters with which both texts begin.
func SharedStart(a, b string) int {
	for i, r := range a {
		if !strings.HasPrefix(b[i:], string(r)) {
			return i
		}
	}
	return len(a)
}

// Shorten cuts text to at most limit characters.
func Shorten(text string, limit int) string {
	if runes := []rune(text); len(runes) > limit {
		return string(runes[:limit-3]) + "..."
	}
	return text
}

// Abridge is Shorten for a sentence. It ends after a whole word, and before a bracket that would stay open.
func Abridge(text string, limit int) string {
	short := Shorten(text, limit)
	if short == text {
		return text
	}
	end := strings.LastIndex(short, " ")
	if open := strings.LastIndex(short, " ("); open > strings.LastIndex(short, ")") && open > len(short)/2 {
		end = open
	}
	if end < len(short)/2 {
		return short
	}
	return short[:end] + "..."
}

// Summarize renders the first few changes on one line.
func Summarize(changes []Change) string {
	const shown = 3
	var parts []string
	for _, c := range changes[:min(len(changes), shown)] {
		switch from, to := Shorten(Show(c.From), 40), Shorten(Show(c.To), 40); {
		case c.From == nil:
			parts = append(parts, fmt.Sprintf("%s = %s", c.Path, Shorten(Show(c.To), 60)))
		case c.To == nil:
			parts = append(parts, c.Path+" removed")
		case from == to:
			parts = append(parts, c.Path+" changed")
		default:
			parts = append(parts, fmt.Sprintf("%s %s -> %s", c.Path, from, to))
		}
	}
	if len(changes) > shown {
		parts = append(parts, fmt.Sprintf("%d more", len(changes)-shown))
	}
	return strings.Join(parts, ", ")
}
