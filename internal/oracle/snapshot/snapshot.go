// Package snapshot reduces a moment of a run to facts that can be compared with
// the same moment of another run.
package snapshot

import (
	"cmp"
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

// A Snapshot maps keys to scalars. Zero values are left out, as missing means the same.
//
//	Kind/name                  "exists"
//	Kind/name path.to.field    its value
//	Kind/name times created    how often the controller has created it; also "times deleted"
//	fakes.name path.to.field   a fake's true state
//
// See Names.Label for other groups and namespaces. It covers the objects that the user or a controller wrote.
// What Kubernetes derives from those is not the controller's doing.
type Snapshot map[string]any

// The parts of a Snapshot's keys and values that are not field paths.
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

// Take returns the snapshot at the end of a history.
func Take(h *history.History) Snapshot {
	t := taker{Snapshot: Snapshot{}, names: NamesIn(h), written: map[types.UID]bool{}, installed: map[types.UID]bool{}, statusWritten: map[types.UID]bool{}}
	t.follow(h)
	final := h.Final()
	alike := map[string]int{}
	for _, object := range final.All() {
		if !t.written[object.GetUID()] {
			continue
		}
		label := t.names.Label(object)
		if alike[label]++; alike[label] > 1 {
			label += fmt.Sprintf("#%d", alike[label])
		}
		t.Snapshot[label] = Exists
		// Objects with generated names cannot be told apart, so only their number counts.
		if !strings.Contains(label, "#") {
			t.add(label, t.comparable(object), t.installed[object.GetUID()])
		}
	}
	for label, n := range alike {
		if n > 1 {
			maps.DeleteFunc(t.Snapshot, func(key string, _ any) bool {
				subject, path := Split(key)
				return subject == label && path != "" && path != TimesCreated && path != TimesDeleted
			})
		}
	}
	for name, fake := range final.Fakes() {
		state := fake.(map[string]any)
		delete(state, "calls") // a sound retry differs
		t.add("fakes."+name, state, false)
	}
	return t.Snapshot
}

// Differs says how the snapshot differs from the wanted keys; "" if it does not. A null wants a key absent.
func (s Snapshot) Differs(want map[string]any) string {
	for _, key := range slices.SortedFunc(maps.Keys(want), MostTellingFirst) {
		subject, path := Split(key)
		have, met := s[strings.TrimSpace(s.meant(subject, want)+" "+path)], isZero(want[key])
		if text, wanted := fmt.Sprint(have), fmt.Sprint(want[key]); have != nil {
			met = wanted == AnyValue || text == chosen && !isZero(want[key]) || wanted == text || (strings.Contains(text, "<uid of ") && wanted == Bare(text))
		}
		if !met {
			return Describe(key, have, want[key])
		}
	}
	return ""
}

// meant resolves a subject that the snapshot lacks. Kind/name then stands for an object of
// that name in any namespace or group, and Kind/name#2 for a second, unless want tells them apart.
func (s Snapshot) meant(subject string, want Snapshot) string {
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
func (s Snapshot) Namesakes(label string) (subjects []string) {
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

// MostTellingFirst orders keys: whole objects, then fields from the top down, then counts.
func MostTellingFirst(a, b string) int {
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

// Describe words one difference.
func Describe(key string, have, want any) string {
	switch subject, path := Split(key); {
	case path == "" && have == nil:
		return subject + " is missing"
	case path == "":
		return subject + " exists, and should not"
	case path == TimesCreated || path == TimesDeleted:
		count := func(n any) int64 { value, _ := n.(int64); return value }
		return fmt.Sprintf("the controller %s %s %d times, want %d", strings.TrimPrefix(path, "times "), subject, count(have), count(want))
	}
	return fmt.Sprintf("%s is %s, want %s", key, history.Show(have), history.Show(want))
}

type taker struct {
	Snapshot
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
	n, _ := t.Snapshot[key].(int64)
	t.Snapshot[key] = n + 1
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
	if object.GetKind() == "Secret" { // often random, and never to be shown
		data, _ := fields["data"].(map[string]any)
		for key := range data {
			data[key] = "<secret>"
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
			t.Snapshot[subject+" "+t.names.Name(leaf.Path)] = t.names.Value(leaf.To)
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
