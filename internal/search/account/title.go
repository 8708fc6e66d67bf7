package account

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxTitle is the most characters in a title.
const maxTitle = 80

// title joins the fullest wordings of an outcome and of its trigger that fit, and cuts nothing.
// It tries the violation's own outcomes before the general ones of its rule, and leaves the trigger out last.
func title(own, general, triggers []string) string {
	for _, candidate := range slices.Concat(joined(own, triggers), joined(general, triggers), own, general) {
		if candidate = strings.Join(strings.Fields(candidate), " "); utf8.RuneCountInString(candidate) <= maxTitle {
			first, size := utf8.DecodeRuneInString(candidate)
			return string(unicode.ToUpper(first)) + candidate[size:]
		}
	}
	return "Controller breaks an invariant" // whose name is too long
}

// joined lists each outcome with each trigger, those that leave out least first.
func joined(outcomes, triggers []string) (titles []string) {
	for leftOut := range len(outcomes) + len(triggers) {
		for i, trigger := range triggers {
			if k := leftOut - i; 0 <= k && k < len(outcomes) {
				titles = append(titles, outcomes[k]+" "+withPronoun(trigger, outcomes[k]))
			}
		}
	}
	return titles
}

// withPronoun does not name the outcome's subject again, as in "Service does not come back after it is deleted".
func withPronoun(trigger, outcome string) string {
	subject, _, _ := strings.Cut(outcome, " ")
	if subject == "Controller" {
		subject = "controller"
	}
	for _, noun := range []string{"the " + subject, withArticle(subject)} {
		for _, verb := range []string{" is ", " restarts", " dies"} {
			trigger = strings.Replace(trigger, " "+noun+verb, " it"+verb, 1)
		}
	}
	return trigger
}
