package explore

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/oracle/snapshot"
)

// An expectation is what the reference runs agree on at one settle.
type expectation struct {
	references []snapshot.Snapshot
	// masks are the user's: "path" or "Kind.path".
	masks history.Ignored
}

// A difference is one key on which a run departs from the references.
type difference struct {
	key        string
	have, want any
}

// agreed returns the references' value for a key, and whether they have the same one.
func (e *expectation) agreed(key string) (value any, same bool) {
	value = e.references[0][key]
	return value, !slices.ContainsFunc(e.references, func(s snapshot.Snapshot) bool { return s[key] != value })
}

func (e *expectation) keys(more ...snapshot.Snapshot) []string {
	keys := map[string]any{}
	for _, s := range slices.Concat(e.references, more) {
		maps.Copy(keys, s)
	}
	return slices.Sorted(maps.Keys(keys))
}

// noise lists the keys on which the references disagree among themselves.
func (e *expectation) noise() []string {
	return slices.DeleteFunc(e.keys(), func(key string) bool {
		_, same := e.agreed(key)
		return same || e.masked(key)
	})
}

func (e *expectation) masked(key string) bool {
	subject, path := snapshot.Split(key)
	kind, _, _ := strings.Cut(subject, "/")
	return e.masks.Covers(path) || e.masks.Covers(kind+"."+path)
}

// compare lists what is wrong with a snapshot, the most telling first. In a hurried
// run the user did not wait, so the controller rightly took another road to the same end.
func (e *expectation) compare(have snapshot.Snapshot, hurried bool) (differences []difference) {
	renamed := e.renamed(have)
	for _, key := range e.keys(have) {
		want, same := e.agreed(key)
		subject, path := snapshot.Split(key)
		switch {
		case have[key] == want || e.masked(key) || slices.Contains(renamed, key):
		case path == snapshot.TimesCreated || path == snapshot.TimesDeleted:
			// Fewer is legal: a level-triggered controller may skip a state.
			if same && !hurried && count(have[key]) > count(want) {
				differences = append(differences, difference{key, have[key], want})
			}
		case !same:
			// The value is noise, but a field that every reference has must be there.
			if have[key] == nil && !hurried && e.bothHave(subject, have) && !slices.ContainsFunc(e.references, func(s snapshot.Snapshot) bool { return s[key] == nil }) {
				differences = append(differences, difference{key, nil, snapshot.AnyValue})
			}
		case path != "" && !strings.HasPrefix(subject, "fakes.") && !e.bothHave(subject, have):
		case hurried && (strings.HasSuffix(path, "].reason") || cmp.Or(have[key], want) == any(snapshot.SomeTime)):
		case want == nil && isClearedCondition(key, have, e.references[0]):
		default:
			differences = append(differences, difference{key, have[key], want})
		}
	}
	slices.SortFunc(differences, func(a, b difference) int { return snapshot.MostTellingFirst(a.key, b.key) })
	return differences
}

// renamed lists the keys that are new only because the controller makes names up:
// every reference has as many of that sort under names of its own.
func (e *expectation) renamed(have snapshot.Snapshot) []string {
	own := ownKeys(have, e.references)
	for i, s := range e.references {
		usual := ownKeys(s, slices.Concat(e.references[:i], e.references[i+1:]))
		maps.DeleteFunc(own, func(sort string, keys []string) bool { return len(keys) > len(usual[sort]) })
	}
	return slices.Concat(slices.Collect(maps.Values(own))...)
}

// ownKeys groups the objects, counts and fakes' items that only s has.
func ownKeys(s snapshot.Snapshot, others []snapshot.Snapshot) map[string][]string {
	own := map[string][]string{}
	for key := range s {
		subject, path := snapshot.Split(key)
		if strings.HasPrefix(subject, "fakes.") {
			path, _, _ = strings.Cut(path, ".")
		} else if path != "" && path != snapshot.TimesCreated && path != snapshot.TimesDeleted {
			continue
		}
		if !slices.ContainsFunc(others, func(other snapshot.Snapshot) bool { return other[key] != nil }) {
			kind, _, _ := strings.Cut(subject, "/")
			own[kind+" "+path] = append(own[kind+" "+path], key)
		}
	}
	return own
}

// bothHave reports whether an object exists on all sides. If not, its fields add nothing.
func (e *expectation) bothHave(subject string, have snapshot.Snapshot) bool {
	want, same := e.agreed(subject)
	return same && want != nil && have[subject] != nil && have[subject+"#2"] == e.references[0][subject+"#2"]
}

// isClearedCondition recognises an extra condition such as Degraded=False, which
// only records that an error came and went.
func isClearedCondition(key string, have, reference snapshot.Snapshot) bool {
	condition, _, ok := strings.Cut(key, "].")
	return ok && strings.Contains(condition, "conditions[") &&
		have[condition+"].status"] == "False" && reference[condition+"].status"] == nil
}

func count(value any) int64 {
	n, _ := value.(int64)
	return n
}
