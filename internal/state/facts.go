package state

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

// Facts map keys to scalars. Zero values are left out, as missing means the same.
//
//	Kind/name                  "exists"
//	Kind/name path.to.field    its value
//	Kind/name times created    how often the controller has created it; also "times deleted"
//	fakes.name path.to.field   a fake's true state
//
// See Names.Label for other groups and namespaces. They cover the objects that the user or a controller wrote.
// What Kubernetes derives from those is not the controller's doing.
type Facts map[string]any

// The parts of the facts' keys and values that are not field paths.
const (
	Exists       = "exists"
	TimesCreated = "times created"
	TimesDeleted = "times deleted"
	// AnyValue, as a wanted value, is met by whatever is there.
	AnyValue = "<any value>"
	// chosen stands for a value that differs between control planes.
	chosen = "<chosen at install>"
)

// Split parts a key into its subject and its path. A name may hold a stand-in
// with spaces, such as <uid of Job/a>.
func Split(key string) (subject, path string) {
	depth := 0
	for i, r := range key {
		switch {
		case r == '<':
			depth++
		case r == '>':
			depth--
		case r == ' ' && depth <= 0:
			return key[:i], key[i+1:]
		}
	}
	return key, ""
}

// A Secret is a value that can be compared, and is never shown.
type Secret struct{ value any }

func (Secret) String() string { return "<secret>" }

// MarshalText keeps it out of messages and files.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

func (s *State) takeFacts() Facts {
	t := taker{facts: Facts{}, names: s.Names, written: map[types.UID]bool{}, installed: map[types.UID]bool{}, statusWritten: map[types.UID]bool{}}
	t.follow(s.History)
	alike := map[string]int{}
	for _, object := range s.world.All() {
		// Pods come and go with timing, so all that counts is which of them the controller runs itself.
		runsPod := history.Is(object, "Pod") && slices.Contains(s.Children, object) && !IsFinished(object)
		if !t.written[object.GetUID()] && !runsPod {
			continue
		}
		label := t.names.Label(object)
		alike[label]++
		if alike[label] > 1 {
			label += fmt.Sprintf("#%d", alike[label])
		}
		t.facts[label] = Exists
		// Objects with generated names cannot be told apart, so only their number counts.
		if !strings.Contains(label, "#") && !runsPod {
			t.add(label, t.comparable(object), t.installed[object.GetUID()])
		}
	}
	for label, n := range alike {
		if n > 1 {
			maps.DeleteFunc(t.facts, func(key string, _ any) bool {
				subject, path := Split(key)
				return subject == label && path != "" && path != TimesCreated && path != TimesDeleted
			})
		}
	}
	for name, fake := range s.world.Fakes() {
		state := fake.(map[string]any)
		delete(state, "calls")     // a sound retry differs
		delete(state, "unmatched") // and so do the calls that it had no answer for
		delete(state, "pods")      // and which of them leads
		t.add("fakes."+name, state, false)
	}
	return t.facts
}

// Lacks lists the wanted facts that do not hold at the end of a history. A null wants a key absent.
func Lacks(h *history.History, want Facts) (differences []Difference) {
	var madeUp []string
	for key := range want {
		label, _ := Split(key)
		label, _, _ = strings.Cut(label, "#")
		if strings.Contains(label, "?") {
			madeUp = append(madeUp, Bare(label))
		}
	}
	return Take(h, madeUp...).Facts().lacks(want)
}

func (s Facts) lacks(want Facts) (differences []Difference) {
	for _, key := range slices.SortedFunc(maps.Keys(want), mostTellingFirst) {
		subject, path := Split(key)
		have, met := s[strings.TrimSpace(s.meant(subject, want)+" "+path)], isZero(want[key])
		if text, wanted := fmt.Sprint(have), fmt.Sprint(want[key]); have != nil {
			met = wanted == AnyValue || text == chosen && !isZero(want[key]) || wanted == text || (strings.Contains(text, "<uid of ") && wanted == Bare(text))
		}
		if !met {
			differences = append(differences, Difference{key, have, want[key]})
		}
	}
	return differences
}

// meant resolves a subject that the facts lack. Kind/name then stands for an object of
// that name in any namespace or group, and Kind/name#2 for a second, unless want tells them apart.
func (s Facts) meant(subject string, want Facts) string {
	label, number, _ := strings.Cut(subject, "#")
	all := s.Namesakes(label)
	if slices.Contains(all, subject) || slices.ContainsFunc(want.Namesakes(label), func(other string) bool { return other != Bare(other) }) {
		return subject
	}
	if n, err := strconv.Atoi(cmp.Or(number, "1")); err == nil && n >= 1 && n <= len(all) {
		return all[n-1]
	}
	return subject
}

// Namesakes lists the subjects that have a label's kind and name, in any group and namespace.
func (s Facts) Namesakes(label string) (subjects []string) {
	bare := func(subject string) string {
		label, _, _ := strings.Cut(subject, "#")
		return Bare(label)
	}
	all := map[string]bool{}
	for key := range s {
		subject, _ := Split(key)
		all[subject] = true
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(subject string) bool { return bare(subject) != bare(label) })
}

// mostTellingFirst orders keys: whole objects, then fields from the top down, then counts.
func mostTellingFirst(a, b string) int {
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a, b))
}

func rank(key string) int {
	switch _, path := Split(key); path {
	case "":
		return 0
	case TimesCreated, TimesDeleted:
		return math.MaxInt // mostly a consequence of the others
	default:
		return 1 + strings.Count(path, ".")
	}
}

type taker struct {
	facts                             Facts
	names                             Names
	written, installed, statusWritten map[types.UID]bool
}

// follow notes who wrote what, and counts the controller's creates and deletes.
func (t *taker) follow(h *history.History) {
	gone, stillborn, struck := map[types.UID]bool{}, map[types.UID]bool{}, h.StruckWatches()
	for e, state := range h.Replay() {
		r := e.Revision
		if r == nil || r.Chatter() {
			continue
		}
		uid := r.Object.GetUID()
		gone[uid] = r.Deleted
		if r.Object.GetDeletionTimestamp() != nil {
			// A controller whose cache was kept behind cannot know that this is on its way out.
			kind, _ := h.Kinds.ForObject(r.Object)
			gone[uid] = r.Deleted || struck[kind.Resource]
		}
		// Pods come and go with timing, whoever makes them.
		if r.Object.GroupVersionKind().GroupKind().String() == "Pod" || (r.Author != history.Controller && r.Author != history.User && r.Author != history.Setup) {
			continue
		}
		t.written[uid], t.installed[uid] = true, t.installed[uid] || r.Author == history.Setup
		if r.Author != history.Controller {
			continue
		}
		switch previous := state.Previous(r.Object); {
		case r.Deleted:
			// Taking the finalizer off what the user deleted is not a delete.
			if !stillborn[uid] && r.Object.GetDeletionTimestamp() == nil {
				t.count(r.Object, TimesDeleted)
			}
		case previous == nil:
			// Any controller that reads from a cache may do this, and the garbage collector undoes it.
			stillborn[uid] = slices.ContainsFunc(r.Object.GetOwnerReferences(), func(o metav1.OwnerReference) bool { return gone[o.UID] })
			if !stillborn[uid] {
				t.count(r.Object, TimesCreated)
			}
		case previous.GetDeletionTimestamp() == nil && r.Object.GetDeletionTimestamp() != nil:
			t.count(r.Object, TimesDeleted)
		case len(history.Diff(previous.Object["status"], r.Object.Object["status"])) > 0:
			t.statusWritten[uid] = true
		}
	}
}

func (t *taker) count(object *unstructured.Unstructured, what string) {
	key := t.names.Label(object) + " " + what
	n, _ := t.facts[key].(int64)
	t.facts[key] = n + 1
}

// comparable returns the parts of an object that should not depend on how it got there.
func (t *taker) comparable(object *unstructured.Unstructured) map[string]any {
	fields := object.DeepCopy().Object
	for _, path := range [][]string{
		{"apiVersion"}, {"kind"}, {"metadata", "name"}, {"metadata", "namespace"}, {"metadata", "uid"},
		{"metadata", "resourceVersion"}, {"metadata", "generation"}, {"metadata", "creationTimestamp"},
		{"metadata", "finalizers"}, {"metadata", "annotations", "deployment.kubernetes.io/revision"},
	} {
		unstructured.RemoveNestedField(fields, path...)
	}
	for _, finalizer := range object.GetFinalizers() { // their order means nothing
		_ = unstructured.SetNestedField(fields, true, "metadata", "finalizers", finalizer) // metadata is a map
	}
	if object.GetKind() == "Secret" {
		data, _ := fields["data"].(map[string]any)
		for key, value := range data {
			plain, _ := base64.StdEncoding.DecodeString(fmt.Sprint(value)) // the server stored it so
			data[key] = Secret{t.names.Value(string(plain))}
		}
	}
	if secrets, _ := fields["secrets"].([]any); history.Is(object, "ServiceAccount") { // up to 1.23, Kubernetes adds one with a random name
		fields["secrets"] = slices.DeleteFunc(secrets, func(secret any) bool {
			return strings.Contains(history.Show(secret), object.GetName()+"-token-")
		})
	}
	status, _ := fields["status"].(map[string]any)
	if !t.statusWritten[object.GetUID()] {
		delete(fields, "status")
		return fields
	}
	relateGenerations(status, object.GetGeneration())
	conditions, _ := status["conditions"].([]any)
	for _, c := range conditions {
		condition, _ := c.(map[string]any)
		maps.DeleteFunc(condition, func(key string, _ any) bool {
			return !slices.Contains([]string{"type", "status", "reason", "observedGeneration"}, key)
		})
		relateGenerations(condition, object.GetGeneration())
	}
	return fields
}

// relateGenerations replaces a generation by whether it is the latest. The number
// itself depends on how many edits the object happened to get.
func relateGenerations(fields map[string]any, latest int64) {
	for key, value := range fields {
		if generation, ok := value.(int64); ok && strings.HasSuffix(key, "Generation") {
			if fields[key] = "behind"; generation == latest {
				fields[key] = "current"
			}
		}
	}
}

// ofThePlane fits what each control plane chooses for itself, once, when the manifests are installed.
var ofThePlane = regexp.MustCompile(`\.(caBundle|nodePort|healthCheckNodePort)$`)

func (t *taker) add(subject string, fields map[string]any, installed bool) {
	for _, leaf := range history.Diff(nil, fields) {
		if leaf.Path != "" && !isZero(leaf.To) {
			if installed && ofThePlane.MatchString(leaf.Path) {
				leaf.To = chosen
			}
			t.facts[subject+" "+t.names.Name(leaf.Path)] = t.names.Value(leaf.To)
		}
	}
}

func isZero(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return len(value) == 0
	case []any:
		return len(value) == 0
	default:
		return value == nil || value == false || value == "" || value == int64(0)
	}
}
