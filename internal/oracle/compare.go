package oracle

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/oracle/snapshot"
)

// A Baseline is what some sound runs agree on at one moment. Other runs are judged against it.
type Baseline struct {
	references []snapshot.Snapshot
	// masks are the user's: "path" or "Kind.path".
	masks history.Ignored
}

// NewBaseline takes each history as it ends.
func NewBaseline(references []*history.History, masks history.Ignored) *Baseline {
	b := &Baseline{masks: masks}
	for _, h := range references {
		b.references = append(b.references, snapshot.Take(h))
	}
	return b
}

// A Difference is one key on which a run departs from a Baseline.
type Difference struct {
	Key        string
	Have, Want any
}

func (d Difference) String() string { return snapshot.Describe(d.Key, d.Have, d.Want) }

// Field is the kind and the top two levels of the path, as one bug seldom spoils only one leaf.
func (d Difference) Field() string {
	kind, path := kindAndPath(d.Key)
	return strings.TrimSpace(kind + " " + topLevels.FindString(path))
}

var (
	topLevels = regexp.MustCompile(`^[^.]*(\.[^.\[]+(\[.*?\])?)?`)
	// onTheWay fits the fields that tell which road was taken: why a condition is so, and how a container was last seen.
	onTheWay = regexp.MustCompile(`(\]\.reason|\.(terminated|waiting)\.\w+)$`)
)

func kindAndPath(key string) (kind, path string) {
	subject, path := snapshot.Split(key)
	kind, _, _ = strings.Cut(snapshot.Bare(subject), "/")
	return kind, path
}

// Compare lists what is wrong at the end of a history, the most telling first. In a hurried
// run the user did not wait, so the controller rightly took another road to the same end.
func (b *Baseline) Compare(h *history.History, hurried bool) []Difference {
	return b.compare(snapshot.Take(h), hurried)
}

// State is the `state` of a settle step that fails on the given differences of a history.
// It names their objects' namesakes too, so that none is taken for another.
func (b *Baseline) State(h *history.History, differences []Difference) map[string]any {
	state, all := map[string]any{}, b.union(snapshot.Take(h))
	for _, d := range differences {
		subject, _ := snapshot.Split(d.Key)
		for _, other := range all.Namesakes(subject) {
			if want, same := b.agreed(other); same && other != subject && other != snapshot.Bare(other) {
				state[other] = want
			}
		}
		state[d.Key] = d.Want
	}
	return state
}

// agreed returns the references' value for a key, and whether they have the same one.
func (b *Baseline) agreed(key string) (value any, same bool) {
	value = b.references[0][key]
	return value, !slices.ContainsFunc(b.references, func(s snapshot.Snapshot) bool { return s[key] != value })
}

func (b *Baseline) union(more ...snapshot.Snapshot) snapshot.Snapshot {
	all := snapshot.Snapshot{}
	for _, s := range slices.Concat(b.references, more) {
		maps.Copy(all, s)
	}
	return all
}

// Noise lists the keys on which the references disagree among themselves.
func (b *Baseline) Noise() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(b.union())), func(key string) bool {
		_, same := b.agreed(key)
		return same || b.masked(key)
	})
}

func (b *Baseline) masked(key string) bool {
	kind, path := kindAndPath(key)
	return b.masks.Covers(path) || b.masks.Covers(kind+"."+path)
}

func (b *Baseline) compare(have snapshot.Snapshot, hurried bool) (differences []Difference) {
	renamed := b.renamed(have)
	for key := range b.union(have) {
		want, same := b.agreed(key)
		subject, path := snapshot.Split(key)
		switch {
		case have[key] == want || b.masked(key) || slices.Contains(renamed, key):
		case want == nil && strings.HasPrefix(subject, "ControllerRevision/"): // one more entry in a history harms nobody
		case path == snapshot.TimesCreated || path == snapshot.TimesDeleted:
			// Fewer is legal: a level-triggered controller may skip a state.
			if same && !hurried && timesIn(have[key]) > timesIn(want) {
				differences = append(differences, Difference{key, have[key], want})
			}
		case !same:
			// The value is noise, but a field that every reference has must be there.
			if have[key] == nil && !hurried && b.bothHave(subject, have) && !slices.ContainsFunc(b.references, func(s snapshot.Snapshot) bool { return s[key] == nil }) {
				differences = append(differences, Difference{key, nil, snapshot.AnyValue})
			}
		case path != "" && !strings.HasPrefix(subject, "fakes.") && !b.bothHave(subject, have):
		case hurried && (onTheWay.MatchString(path) || cmp.Or(have[key], want) == any(snapshot.SomeTime)):
		case want == nil && isClearedCondition(key, have, b.references[0]):
		default:
			differences = append(differences, Difference{key, have[key], want})
		}
	}
	slices.SortFunc(differences, func(x, y Difference) int { return snapshot.MostTellingFirst(x.Key, y.Key) })
	return differences
}

// renamed lists the keys that are new only because the controller makes names up:
// every reference has as many of that sort under names of its own.
func (b *Baseline) renamed(have snapshot.Snapshot) []string {
	own := ownKeys(have, b.references)
	for i, s := range b.references {
		usual := ownKeys(s, slices.Concat(b.references[:i], b.references[i+1:]))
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
func (b *Baseline) bothHave(subject string, have snapshot.Snapshot) bool {
	want, same := b.agreed(subject)
	return same && want != nil && have[subject] != nil && have[subject+"#2"] == b.references[0][subject+"#2"]
}

// isClearedCondition recognises an extra condition such as Degraded=False, which
// only records that an error came and went.
func isClearedCondition(key string, have, reference snapshot.Snapshot) bool {
	condition, _, ok := strings.Cut(key, "].")
	return ok && strings.Contains(condition, "conditions[") &&
		have[condition+"].status"] == "False" && reference[condition+"].status"] == nil
}

func timesIn(value any) int64 {
	n, _ := value.(int64)
	return n
}
