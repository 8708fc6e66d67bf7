package convert

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsettle-k8s/unsettle/internal/lists"
)

const longestName = 60

var (
	// madeUp fits the names that tools give to namespaces: with a digit, with a word that has no vowel, or with a tool's prefix.
	madeUp    = regexp.MustCompile(`\d|(^|-)[^aeiouy-]{4,}(-|$)|^(unsettle|chainsaw|kuttl)-`)
	notInName = regexp.MustCompile(`[^a-z0-9]+`)
)

// namesOf gives each test the first of its possible names that no other test could have, or else a number.
func namesOf(tests []*test) (names []string) {
	choices, claims := make([][]string, len(tests)), map[string]int{}
	for i, t := range tests {
		choices[i] = t.possibleNames()
		for _, name := range choices[i] {
			claims[name]++
		}
	}
	for _, possible := range choices {
		stem := possible[max(0, slices.IndexFunc(possible, func(name string) bool { return claims[name] == 1 }))]
		name := stem
		for n := 2; slices.Contains(names, name); n++ {
			name = stem + "-" + strconv.Itoa(n)
		}
		names = append(names, name)
	}
	return names
}

// possibleNames has the namespace's, if a person chose it, and then those of the custom objects, or else of the others.
func (t *test) possibleNames() (names []string) {
	add := func(name string) {
		name = notInName.ReplaceAllString(strings.ToLower(name), "-")
		name = strings.Trim(name[:min(len(name), longestName)], "-")
		names = lists.Add(names, name)
	}
	if t.namespace != "" && t.namespace != metav1.NamespaceDefault && !madeUp.MatchString(t.namespace) && t.writes[0].GenerateName == "" {
		add(t.namespace)
	}
	own := lists.Keep(t.writes, func(w write) bool { return w.id.GroupKind != namespaceKind })
	if custom := lists.Keep(own, func(w write) bool { return !w.kind.BuiltIn() }); len(custom) > 0 {
		own = custom
	}
	for _, inside := range []bool{true, false} {
		for _, w := range lists.Keep(own, func(w write) bool { return (w.id.Namespace == t.namespace) == inside && !w.deletes() }) {
			if w.GenerateName != "" {
				add(w.kind.Name + "-" + w.GenerateName)
			} else {
				add(w.kind.Name + "-" + w.id.Name)
			}
		}
	}
	if len(names) == 0 {
		add("session")
	}
	return names
}
