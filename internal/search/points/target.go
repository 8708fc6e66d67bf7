package points

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/state"
)

const (
	// maxOccurrences bounds the targets among calls that differ only in their turn.
	maxOccurrences = 3
	// statusParts is how many parts of a status have their every value made a target.
	statusParts = 2
)

// A target is a call that every reference run makes during a move, told by what it is.
type target struct {
	what  string
	match scenario.Match
	// skip counts the alike calls before it.
	skip int
	call call
}

// A field is a value that a write gave.
type field struct {
	path string
	// test is CEL that holds for a request which carries the value.
	test string
	text string
}

var (
	plainPath     = regexp.MustCompile(`^(spec|status|data)(\.[A-Za-z_]\w*)+$`)
	conditionPath = regexp.MustCompile(`^status\.conditions\[([\w./-]+)\]\.(status|reason)$`)
	plainWord     = regexp.MustCompile(`^[\w:./-]{1,48}$`)
)

// fieldsSet keeps the changes whose values are short, the same in every run, and in the request's body.
func fieldsSet(r *history.Request, changes []history.Change, names state.Names) (fields []field) {
	body, _ := r.Object.(map[string]any)
	if len(changes) == 0 || body == nil || !r.Answer.Changed || r.Resource == "secrets" {
		return nil
	}
	sent := map[string]any{}
	for _, leaf := range history.Diff(nil, body) {
		sent[leaf.Path] = leaf.To
	}
	for _, c := range changes {
		literal := fmt.Sprint(c.To)
		switch value := c.To.(type) {
		case string:
			if literal = "'" + value + "'"; !plainWord.MatchString(value) {
				continue
			}
		case int64, bool:
		default:
			continue
		}
		if sent[c.Path] != c.To || names.Value(c.To) != c.To || strings.HasSuffix(c.Path, "Generation") {
			continue
		}
		f := field{path: c.Path, text: c.Path + " = " + fmt.Sprint(c.To)}
		if m := conditionPath.FindStringSubmatch(c.Path); m != nil {
			f.test = fmt.Sprintf("condition(request.object, '%s').%s == %s", m[1], m[2], literal)
		} else if _, ok, _ := unstructured.NestedFieldNoCopy(body, strings.Split(c.Path, ".")...); ok && plainPath.MatchString(c.Path) {
			f.test = fmt.Sprintf("request.object.%s == %s", c.Path, literal)
		} else {
			continue
		}
		fields = append(fields, f)
	}
	slices.SortFunc(fields, func(a, b field) int { return comparePaths(a.path, b.path) })
	return fields
}

// comparePaths puts shallow paths first, as they say most.
func comparePaths(a, b string) int {
	return cmp.Or(strings.Count(a, ".")-strings.Count(b, "."), len(a)-len(b), strings.Compare(a, b))
}

// targets finds the calls of a move. runs has each reference run's. It also
// counts the calls that it leaves out, as not every run makes them.
func targets(runs [][]call) (found []target, pruned int) {
	actionsIn := each(func(c call) string { return c.Action() })
	actions := common(runs, actionsIn)
	for _, action := range actions {
		ofAction := filter(runs, func(c call) bool { return c.Action() == action })
		names := common(ofAction, each(func(c call) string { return c.name }))
		for _, name := range names {
			named := filter(ofAction, func(c call) bool { return c.name == name })
			for _, place := range common(named, each(func(c call) string { return c.place })) {
				found = append(found, targetsAmong(filter(named, func(c call) bool { return c.place == place }), name)...)
			}
		}
		// A name that holds a hash differs in each run, so the match must do without it.
		rest := filter(ofAction, func(c call) bool { return !slices.Contains(names, c.name) })
		if !slices.ContainsFunc(rest, func(calls []call) bool { return len(calls) == 0 }) && !slices.Contains(names, "") {
			found = append(found, targetsAmong(rest, "")...)
		}
	}
	all := actionsIn(slices.Concat(runs...))
	return found, len(slices.Compact(slices.Sorted(slices.Values(all)))) - len(actions)
}

// targetsAmong tells apart calls that have the same verb, resource and name.
//
// How a controller's changes fall into writes depends on timing: two may share one.
// The values that a field takes do not, so a target is the write that sets a value.
func targetsAmong(runs [][]call, name string) (found []target) {
	texts := common(runs, func(calls []call) (texts []string) {
		for _, c := range calls {
			texts = append(texts, eachField(c)...)
		}
		return texts
	})
	chosen := leadingValues(runs[0], texts)
	// A write that none of those picks out, in any run, gets a value of its own.
	chosen = append(chosen, common(runs, func(calls []call) (own []string) {
		for _, c := range calls {
			steady := slices.DeleteFunc(eachField(c), func(text string) bool { return !slices.Contains(texts, text) })
			if len(steady) > 0 && !slices.ContainsFunc(steady, func(text string) bool { return slices.Contains(chosen, text) }) {
				own = append(own, steady[0])
			}
		}
		return own
	})...)

	for _, c := range runs[0] {
		for _, f := range c.sets {
			if i := slices.Index(chosen, f.text); i >= 0 {
				chosen = slices.Delete(chosen, i, i+1)
				found = append(found, target{what: describe(c, name) + " with " + f.text, match: matchOf(c, name, f.test), call: c})
			}
		}
	}
	if len(found) > 0 {
		return found
	}
	fewest := len(slices.MinFunc(runs, func(a, b []call) int { return len(a) - len(b) }))
	for i, c := range runs[0][:min(fewest, maxOccurrences)] {
		t := target{what: describe(c, name), match: matchOf(c, name), skip: i, call: c}
		if j := slices.IndexFunc(runs[0], func(c call) bool { return c.Answer.Changed }); i == 0 && j >= 0 {
			t.call = runs[0][j]
		}
		if i > 0 {
			// Repeats that change nothing come with each reconcile, and are all alike.
			if !c.Answer.Changed {
				break
			}
			t.what += fmt.Sprintf(", time %d", i+1)
		}
		found = append(found, t)
	}
	return found
}

// leadingValues picks, in the liveliest parts of the object, the field that takes
// the most values, and returns those values. texts are the ones to choose from.
func leadingValues(calls []call, texts []string) (chosen []string) {
	values := map[string][]string{}
	for _, c := range calls {
		for _, f := range c.sets {
			if slices.Contains(texts, f.text) {
				values[f.path] = include(values[f.path], f.text)
			}
		}
	}
	var parts []string
	for _, path := range slices.SortedFunc(maps.Keys(values), func(a, b string) int {
		return cmp.Or(len(values[b])-len(values[a]), comparePaths(a, b))
	}) {
		part, _, _ := strings.Cut(strings.NewReplacer("status.", "", "[", ".").Replace(path), ".")
		if len(parts) < statusParts && !slices.Contains(parts, part) {
			parts, chosen = append(parts, part), append(chosen, values[path]...)
		}
	}
	return chosen
}

var standIn = regexp.MustCompile(`<[^>]*>|\?+`)

func matchOf(c call, name string, tests ...string) scenario.Match {
	m := scenario.Match{Fake: c.Fake, Webhook: c.Webhook, Op: c.Op}
	if c.ToAPI() {
		m.Verb, m.Resource = scenario.Verb(c.Verb), strings.TrimPrefix(c.Action(), c.Verb+" ")
	}
	if name = standIn.ReplaceAllString(name, "*"); name != "*" {
		m.Name = name
	}
	if tests = append(slices.Clone(c.apart), tests...); len(tests) > 0 {
		m.Where, _ = scenario.NewExpr(strings.Join(tests, " && ")) // made of plain words, it compiles
	}
	return m
}

func describe(c call, name string) string {
	return strings.TrimSpace(c.Action()+" "+name) + c.place
}

func eachField(c call) (texts []string) {
	for _, f := range c.sets {
		texts = append(texts, f.text)
	}
	return texts
}

func each(text func(call) string) func([]call) []string {
	return func(calls []call) (texts []string) {
		for _, c := range calls {
			texts = append(texts, text(c))
		}
		return texts
	}
}

func filter(runs [][]call, keep func(call) bool) [][]call {
	kept := make([][]call, len(runs))
	for i, calls := range runs {
		kept[i] = slices.DeleteFunc(slices.Clone(calls), func(c call) bool { return !keep(c) })
	}
	return kept
}
