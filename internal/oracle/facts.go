package oracle

import (
	"encoding/base64"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/oracle/snapshot"
)

// A secret can be compared, and is never shown.
type secret struct{ value string }

func (secret) String() string                 { return "<secret>" }
func (s secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// takeFacts is a snapshot of the user's objects, the children and the fakes. Unlike the explorer's, it has the values of
// Secrets and the pods that the controller runs itself, and no counts of what has happened.
func (s *Scene) takeFacts() snapshot.Snapshot {
	facts, alike := snapshot.Take(s.h), map[string]int{}
	present := map[string]bool{}
	for _, object := range slices.Concat(s.own, s.Children) {
		present[s.Label(object)] = true
	}
	maps.DeleteFunc(facts, func(key string, _ any) bool {
		subject, path := snapshot.Split(key)
		label, _, _ := strings.Cut(subject, "#")
		return path == snapshot.TimesCreated || path == snapshot.TimesDeleted || !present[label] && !isFake(key)
	})
	for _, child := range s.Children {
		label := s.Label(child)
		if history.Is(child, "Pod") && !isFinished(asPod(child)) {
			if alike[label]++; alike[label] > 1 {
				label += fmt.Sprintf("#%d", alike[label])
			}
			facts[label] = snapshot.Exists
		}
		if data, _ := child.Object["data"].(map[string]any); history.Is(child, "Secret") {
			for name, value := range data {
				if key := label + " " + s.names.Name("data."+name); facts[key] != nil {
					plain, _ := base64.StdEncoding.DecodeString(fmt.Sprint(value)) // the server stored it so
					facts[key] = secret{fmt.Sprint(s.names.Value(string(plain)))}
				}
			}
		}
	}
	return facts
}

func isFake(key string) bool { return strings.HasPrefix(key, "fakes.") }

// general is a key without its object's name.
func general(key string) string {
	kind, path := kindAndPath(key)
	return kind + " " + path
}

// Varying lists the fields that differ between the ends of two runs of the same objects, such as a password
// that is made up, and the labels of the first one's children that have other names in the second.
func Varying(a, b *Scene) (fields []string) {
	for _, child := range a.Children {
		if b.find(a.Label(child)) == nil {
			fields = append(fields, a.Label(child))
		}
	}
	for _, d := range a.differencesFrom([]*Scene{b}) {
		if _, path := snapshot.Split(d.Key); path != "" {
			fields = append(fields, general(d.Key))
		}
	}
	return fields
}

// Effect lists how the controller's work in one scene differs from that in another, apart from the fields that vary.
func (s *Scene) Effect(other *Scene, varying []string) []Difference {
	return filter(s.differencesFrom([]*Scene{other}), func(d Difference) bool {
		return !slices.Contains(varying, general(d.Key)) && !s.isInput(d.Key)
	})
}

// isInput reports whether a key is the user's to write.
func (s *Scene) isInput(key string) bool {
	subject, path := snapshot.Split(key)
	object := s.find(subject)
	return object != nil && s.maker[object.GetUID()] == history.User && !strings.HasPrefix(path, "status")
}

// differencesFrom lists the keys on which other scenes agree and this one does not, the most telling first.
func (s *Scene) differencesFrom(others []*Scene) (differences []Difference) {
	have, want := s.facts(), others[0].facts()
	all := maps.Clone(have)
	maps.Copy(all, want)
	for _, key := range slices.SortedFunc(maps.Keys(all), snapshot.MostTellingFirst) {
		subject, path := snapshot.Split(key)
		switch {
		case have[key] == want[key], slices.ContainsFunc(others, func(o *Scene) bool { return o.facts()[key] != want[key] }):
		case path != "" && !isFake(key) && (have[subject] == nil || want[subject] == nil || have[subject+"#2"] != want[subject+"#2"]):
		case path == "" && s.onlyRenamed(subject, others[0]):
		default:
			differences = append(differences, Difference{key, have[key], want[key]})
		}
	}
	return differences
}

// madeUp fits the end of a name that holds a hash, a revision or a random part.
var madeUp = regexp.MustCompile(`(\*|[-.]([a-z]*\d[a-z0-9]{3,}|[a-z0-9]{3,}\d[a-z]*|[a-z]{2}\d[a-z]{2}|[bcdfghj-np-tv-z]{5,}|[a-f]{6,}|(v|r|rev-?)\d+))(#\d+)?$`)

// onlyRenamed reports whether an object that only one of two scenes has is there under another made-up name, or is an old revision.
func (s *Scene) onlyRenamed(label string, other *Scene) bool {
	kind, _ := kindAndPath(label)
	count := func(scene *Scene) (n int) {
		for key := range scene.facts() {
			if other, path := kindAndPath(key); path == "" && other == kind && madeUp.MatchString(key) {
				n++
			}
		}
		return n
	}
	if !madeUp.MatchString(label) {
		return false
	}
	have, want := count(s), count(other)
	keptAsHistory := slices.Contains([]string{"ConfigMap", "Secret", "ReplicaSet"}, kind) || strings.HasSuffix(kind, "Revision")
	return have == want || have > want && want > 0 && keptAsHistory
}

var (
	// ofThePast fits status fields that record what has been, and so depend on the road that was taken.
	ofThePast = regexp.MustCompile(`^status\..*(?i:last|previous|prior|history|initial|first|original|total|attempt|retr(y|ies)|restartcount|restarts|revision|message|hash|checksum|generation)`)
	// oneOff are the kinds whose objects are kept or finished with, and not brought up to date.
	oneOff = []string{"PersistentVolumeClaim", "PersistentVolume", "VolumeSnapshot", "Job", "ControllerRevision"}
)

// againstFresh lists how the end differs from that of fresh runs, apart from what depends on the road by its nature.
func (p *plot) againstFresh(fresh []*Scene) []Difference {
	return filter(p.end.differencesFrom(fresh), func(d Difference) bool {
		kind, path := kindAndPath(d.Key)
		return !p.ignored(kind, path) && !slices.Contains(p.others.Varying, general(d.Key)) && !ofThePast.MatchString(path) &&
			!p.onlyAnotherReason(d, fresh[0]) && !slices.Contains(oneOff, kind) && !strings.Contains(path, "volumeClaimTemplates") &&
			d.Have != any(snapshot.SomeTime) && d.Want != any(snapshot.SomeTime) &&
			(d.Want != nil || !isClearedCondition(d.Key, p.end.facts(), fresh[0].facts())) &&
			(d.Have != nil || !isClearedCondition(d.Key, fresh[0].facts(), p.end.facts()))
	})
}

// onlyAnotherReason recognises a condition that has come to the same status in another way, such as Updated in place of Created.
func (p *plot) onlyAnotherReason(d Difference, fresh *Scene) bool {
	condition, isReason := strings.CutSuffix(d.Key, "].reason")
	return isReason && p.end.facts()[condition+"].status"] == fresh.facts()[condition+"].status"]
}

// sameInputs reports whether the user's objects have the same specs as in the fresh runs. Admission may have given them other defaults.
func (p *plot) sameInputs(differences []Difference) bool {
	return !slices.ContainsFunc(differences, func(d Difference) bool {
		_, path := snapshot.Split(d.Key)
		return p.end.isInput(d.Key) && strings.HasPrefix(path, "spec")
	})
}

// maxDifferences bounds the evidence that a departure carries.
const maxDifferences = 20

// childrenFirst puts a status after the differences that it may only reflect.
func childrenFirst(differences []Difference) []Difference {
	sorted := slices.Concat(filter(differences, func(d Difference) bool { return !d.inStatus() }), filter(differences, Difference.inStatus))
	return sorted[:min(len(sorted), maxDifferences)]
}

func (d Difference) inStatus() bool {
	_, path := snapshot.Split(d.Key)
	return strings.HasPrefix(path, "status")
}

// against words a difference from a fresh run. is says how the value came to be, as in "is still".
func (d Difference) against(is, fresh string) string {
	subject, path := snapshot.Split(d.Key)
	_, isSecret := d.Have.(secret)
	switch {
	case path == "" && d.Have == nil:
		return fmt.Sprintf("%s is missing, though %s has it", subject, fresh)
	case path == "":
		return fmt.Sprintf("%s is still there, though %s has none", subject, fresh)
	case isSecret && d.Want != nil:
		return fmt.Sprintf("%s %s another value than for %s", d.Key, is, fresh)
	case d.Have == nil:
		return fmt.Sprintf("%s %s unset or zero, though it is %s for %s", d.Key, is, history.Show(d.Want), fresh)
	case d.Want == nil:
		return fmt.Sprintf("%s %s %s, though it is unset or zero for %s", d.Key, is, history.Show(d.Have), fresh)
	}
	return fmt.Sprintf("%s %s %s, though it is %s for %s", d.Key, is, history.Show(d.Have), history.Show(d.Want), fresh)
}
