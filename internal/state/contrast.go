package state

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/lists"
)

// Contrast lists what one release of a controller makes differently from another, which has the wanted values. It passes over what
// the runs of either do not agree on. An object, or an item of a list, that only one has is one difference.
func (e *Expected) Contrast(base *Expected) (differences []Difference) {
	mine, theirs := lists.Map(e.States, (*State).made), lists.Map(base.States, (*State).made)
	steady := func(runs []Facts, key string) bool {
		return !slices.ContainsFunc(runs, func(other Facts) bool { return other[key] != runs[0][key] })
	}
	have, want := withItems(mine[0]), withItems(theirs[0])
	var whole []string
	for _, key := range slices.Sorted(maps.Keys(union(have, want))) {
		d := Difference{key, have[key], want[key]}
		isPart := slices.ContainsFunc(whole, func(outer string) bool {
			return strings.HasPrefix(key, outer+" ") || strings.Contains(outer, " ") && strings.HasPrefix(key, outer)
		})
		if d.Have == d.Want || isPart {
			continue
		}
		if d.Have == Exists || d.Want == Exists {
			whole = append(whole, key)
			d = withValue(d, cmp.Or(mine[0][key+".value"], theirs[0][key+".value"]))
		}
		if steady(mine, key) && steady(theirs, key) && !Masked(e.Masks, d) && !slices.Contains(e.Noise.Fields, d.General()) && !isClearedCondition(key, have, want) {
			differences = append(differences, d)
		}
	}
	return differences
}

// withValue shows an item such as a variable by its value, if it has one.
func withValue(d Difference, value any) Difference {
	switch {
	case value == nil:
	case d.Have == Exists:
		d.Have = value
	default:
		d.Want = value
	}
	return d
}

// withItems adds that each item of a list exists.
func withItems(facts Facts) Facts {
	all := maps.Clone(facts)
	for key := range facts {
		for i, r := range key {
			if item := key[:i+1]; r == ']' && all[item] == nil {
				all[item] = Exists
			}
		}
	}
	return all
}

// made has the facts of the user's objects, the children and the fakes, and one of each sort of pod that the controller makes itself.
func (s *State) made() Facts {
	labels := lists.Map(slices.Concat(s.Inputs, s.Children), s.Label)
	facts := maps.Clone(s.Facts())
	maps.DeleteFunc(facts, func(key string, _ any) bool {
		d := Difference{Key: key}
		return d.IsCount() || !d.InFake() && !slices.ContainsFunc(labels, func(label string) bool { return label == d.Object() || strings.HasPrefix(d.Object(), label+"#") })
	})
	for _, child := range s.Children {
		if label := s.Label(child); child.GetKind() != "Pod" && facts[label+"#2"] == nil {
			s.addZeros(facts, label, child)
		}
	}
	pods := map[string]Facts{}
	for _, pod := range s.Children.OfKind("Pod").Where(func(pod Object) bool { return !IsFinished(pod) }) {
		label, t := s.Label(pod), taker{facts: Facts{}, names: s.Names}
		t.add(label, map[string]any{"metadata": map[string]any{"labels": pod.Object["metadata"].(map[string]any)["labels"]}, "spec": pod.Object["spec"]}, false)
		s.addZeros(t.facts, label, pod)
		maps.DeleteFunc(t.facts, func(key string, _ any) bool {
			return accountVolume.MatchString(key) || strings.HasSuffix(key, "spec.nodeName")
		})
		if pods[label] == nil || fmt.Sprint(t.facts) < fmt.Sprint(pods[label]) {
			pods[label] = t.facts
		}
	}
	for _, pod := range pods {
		maps.Copy(facts, pod)
	}
	return facts
}

// addZeros adds those that a spec spells out. Facts have none, but `runAsUser: 0` is not the same as no user.
func (s *State) addZeros(facts Facts, label string, o Object) {
	for _, leaf := range history.Diff(nil, map[string]any{"spec": o.Object["spec"]}) {
		if leaf.To == false || leaf.To == int64(0) {
			facts[label+" "+s.Name(leaf.Path)] = leaf.To
		}
	}
}

// Went says how a field has changed, as in "goes from 8080 to 8443".
func Went(from, to any) string {
	switch {
	case from == nil && to == Exists:
		return "is added"
	case from == nil:
		return "is set to " + history.Show(to)
	case to == nil:
		return "is removed"
	}
	return fmt.Sprintf("goes from %s to %s%s", history.Show(from), history.Show(to), history.Parting(from, to))
}
