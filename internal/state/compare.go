package state

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/lists"
)

// Expected is what some sound runs agree on at one moment.
type Expected struct {
	States []*State
	Noise  Noise
	// Masks are the user's: "path" or "Kind.path".
	Masks history.Ignored
}

// Expect takes each history as it ends. known is what other runs have shown to be noise.
func Expect(runs []*history.History, known Noise, masks history.Ignored) *Expected {
	e := &Expected{Noise: Noise{known.Learn(runs...).Names, known.Fields, known.Pods}, Masks: masks}
	for _, h := range runs {
		e.States = append(e.States, Take(h, e.Noise.Names...))
	}
	return e
}

// Compare lists how a state departs from what is expected, the most telling first.
func (e *Expected) Compare(s *State) (differences []Difference) {
	have, first := s.Facts(), e.States[0].Facts()
	renamed := e.renamed(have)
	for _, key := range slices.SortedFunc(maps.Keys(e.all(have)), mostTellingFirst) {
		d := Difference{key, have[key], first[key]}
		switch {
		case d.Have == d.Want || Masked(e.Masks, d) || slices.Contains(renamed, key):
		case isOtherRevision(d, have, first):
		case d.IsCount():
			// Fewer is legal: a level-triggered controller may skip a state.
			if e.agree(key) && d.IsExcess() {
				differences = append(differences, d)
			}
		case d.Path() != "" && !d.InFake() && !e.allHave(d.Object(), have):
		case !e.agree(key):
			// The value is noise, but a field that every run has must be there.
			if d.Have == nil && !slices.ContainsFunc(e.States, func(s *State) bool { return s.Facts()[key] == nil }) {
				differences = append(differences, Difference{key, nil, AnyValue})
			}
		case slices.Contains(e.Noise.Fields, d.General()) || isClearedCondition(key, have, first):
		default:
			differences = append(differences, d)
		}
	}
	return differences
}

// Reached lists the kinds of object in which a state shows other inputs than those expected: in a child, in a pod, or in a status.
func (e *Expected) Reached(s *State) (kinds []string) {
	for _, d := range e.Compare(s) {
		if !d.IsCount() && (d.InStatus() || !slices.Contains(s.Inputs, s.Find(d.Object()))) {
			kinds = append(kinds, d.Kind())
		}
	}
	if !slices.Equal(s.ownPods(), e.States[0].ownPods()) && !e.Noise.Pods {
		kinds = append(kinds, "Pod")
	}
	return lists.Distinct(kinds)
}

// Masked reports whether the user has said that a field is not to be compared.
func Masked(masks history.Ignored, d Difference) bool {
	return masks.Covers(d.Path()) || masks.Covers(d.Kind()+"."+d.Path())
}

// Wanted is the `state` of a settle step that fails on some differences of a state.
// It names their objects' namesakes too, so that none is taken for another.
func (e *Expected) Wanted(s *State, differences []Difference) Facts {
	wanted, all := Facts{}, e.all(s.Facts())
	for _, d := range differences {
		for _, other := range all.Namesakes(d.Object()) {
			if e.agree(other) && other != d.Object() && other != Bare(other) {
				wanted[other] = e.States[0].Facts()[other]
			}
		}
		wanted[d.Key] = d.Want
		if secret, ok := d.Want.(Secret); ok {
			wanted[d.Key] = secret.String()
		}
	}
	return wanted
}

// Unsteady lists the keys on which the sound runs disagree among themselves.
func (e *Expected) Unsteady() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(e.all(nil))), func(key string) bool {
		return e.agree(key) || Masked(e.Masks, Difference{Key: key})
	})
}

func (e *Expected) agree(key string) bool {
	return !slices.ContainsFunc(e.States, func(s *State) bool { return s.Facts()[key] != e.States[0].Facts()[key] })
}

// all has every key of some facts, and of the sound runs.
func (e *Expected) all(facts Facts) Facts {
	for _, s := range e.States {
		facts = union(facts, s.Facts())
	}
	return facts
}

func union(a, b Facts) Facts {
	both := maps.Clone(b)
	maps.Copy(both, a)
	return both
}

// allHave reports whether an object exists on all sides. If not, its fields add nothing.
func (e *Expected) allHave(object string, have Facts) bool {
	want := e.States[0].Facts()
	return e.agree(object) && want[object] != nil && have[object] != nil && have[object+"#2"] == want[object+"#2"]
}

// renamed lists the keys of a fake that are new only because the controller makes ids up:
// every sound run has as many in that collection under ids of its own.
func (e *Expected) renamed(have Facts) []string {
	if len(e.States) < 2 {
		return nil
	}
	own := ownKeys(have, e.States)
	for i, s := range e.States {
		usual := ownKeys(s.Facts(), slices.Concat(e.States[:i], e.States[i+1:]))
		maps.DeleteFunc(own, func(collection string, keys []string) bool { return len(keys) > len(usual[collection]) })
	}
	return slices.Concat(slices.Collect(maps.Values(own))...)
}

// ownKeys groups the fakes' keys that no other state has.
func ownKeys(facts Facts, others []*State) map[string][]string {
	own := map[string][]string{}
	for key := range facts {
		d := Difference{Key: key}
		if d.InFake() && !slices.ContainsFunc(others, func(other *State) bool { return other.Facts()[key] != nil }) {
			collection, _, _ := strings.Cut(d.Path(), ".")
			own[d.Object()+collection] = append(own[d.Object()+collection], key)
		}
	}
	return own
}

// isOtherRevision recognises a history of revisions that is longer, or numbered otherwise. That harms nobody.
func isOtherRevision(d Difference, have, want Facts) bool {
	const kind = "ControllerRevision"
	revisions := func(facts Facts) int {
		return lists.Count(slices.Collect(maps.Keys(facts)), func(key string) bool {
			other := Difference{Key: key}
			return other.Kind() == kind && other.Path() == ""
		})
	}
	return d.Kind() == kind && (d.Want == nil || d.Path() == "" && revisions(have) >= revisions(want))
}

// isClearedCondition recognises a condition such as Degraded=False on one side only, which records that an error came and went.
func isClearedCondition(key string, a, b Facts) bool {
	condition, _, ok := strings.Cut(key, "].")
	status := condition + "].status"
	return ok && strings.Contains(condition, "conditions[") && cmp.Or(a[status], b[status]) == "False" && (a[status] == nil || b[status] == nil)
}
