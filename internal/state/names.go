package state

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// What stands in for values that never repeat.
const (
	SomeTime    = "<time>"
	someAddress = "<address>"
)

var (
	timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)`)
	randomID  = regexp.MustCompile(`[0-9a-f]{8}-[0-9a-f]{4}-[14][0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}`)
	address   = regexp.MustCompile(`\b\d{1,3}(\.\d{1,3}){3}(:\d+)?\b`)
)

// The server cuts a generateName to generatedPrefix letters, and adds generatedSuffix.
const (
	generatedPrefix = 58
	generatedSuffix = 5
)

// Names rewrites what is random in one run, so that it reads the same in every run.
// A UID becomes its object's name, and is not masked: a wrong owner must show.
type Names struct {
	replacer *strings.Replacer
	of       *history.History
	// places hides which of several nodes and zones a pod came to, as that depends on timing. It may be nil.
	places *strings.Replacer
	// began is when the run's first object was made, by which a number is known for a time.
	began time.Time
}

// namesIn learns the random names in a history. madeUp has patterns for those that the controller makes up.
func namesIn(h *history.History, final *history.State, madeUp []string) Names {
	generated := map[string]string{h.Namespace: "<namespace>"}
	var began time.Time
	for _, e := range h.Entries {
		if e.Revision == nil || e.Revision.Chatter() {
			continue
		}
		// A StatefulSet's pods have a generateName that the server did not use.
		name, prefix := e.Revision.Object.GetName(), e.Revision.Object.GetGenerateName()
		prefix = prefix[:min(len(prefix), generatedPrefix)]
		if began.IsZero() && e.Revision.Author != history.Setup {
			began = e.Revision.Object.GetCreationTimestamp().Time
		}
		switch {
		case generated[name] != "":
		case prefix != "" && len(name) == len(prefix)+generatedSuffix:
			generated[name] = replacerOf(generated).Replace(prefix) + "*"
		case e.Revision.Author == history.Controller:
			label := strings.ReplaceAll(history.Label(e.Revision.Object), h.Namespace, generated[h.Namespace])
			if i := slices.IndexFunc(madeUp, func(pattern string) bool { return scenario.Glob(pattern, label) }); i >= 0 {
				generated[name] = path.Base(madeUp[i])
			}
		}
	}
	names := Names{replacer: replacerOf(generated), of: h}

	live := map[string]bool{}
	for _, object := range final.All() {
		live[string(object.GetUID())] = true
	}
	for _, e := range h.Entries {
		if r := e.Revision; r != nil && !r.Chatter() {
			uid, which := string(r.Object.GetUID()), "a deleted "
			if live[uid] {
				which = ""
			}
			generated[uid] = fmt.Sprintf("<uid of %s%s>", which, names.Label(r.Object))
			// An owner that the history lacks, such as the controller's own Deployment, has another UID on each control plane.
			for _, owner := range r.Object.GetOwnerReferences() {
				if owner.UID != "" && generated[string(owner.UID)] == "" {
					generated[string(owner.UID)] = fmt.Sprintf("<uid of %s/%s>", owner.Kind, names.Name(owner.Name))
				}
			}
		}
	}
	for _, fake := range final.Fakes() {
		collections, _ := fake.(map[string]any)["collections"].(map[string]any)
		for name, items := range collections {
			// A sound retry may end up with a later id.
			ids := slices.SortedFunc(maps.Keys(items.(map[string]any)), func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
			for i, id := range slices.DeleteFunc(ids, func(id string) bool { return !strings.HasPrefix(id, name+"-") }) {
				generated[id] = fmt.Sprintf("<%s %d>", name, i+1)
			}
		}
	}
	maps.Copy(generated, madeUpIDs(h, final, names, generated))
	return Names{replacerOf(generated), h, placesIn(final), began}
}

// madeUpIDs names the random ids under which the fakes keep things, each by the object that first had it.
func madeUpIDs(h *history.History, final *history.State, names Names, known map[string]string) map[string]string {
	unnamed, found, taken := map[string]bool{}, map[string]string{}, map[string]int{}
	for _, fake := range final.Fakes() {
		delete(fake.(map[string]any), "calls")
		for _, leaf := range history.Diff(nil, fake) {
			for _, id := range randomID.FindAllString(leaf.Path, -1) {
				unnamed[id] = known[id] == ""
			}
		}
	}
	if len(unnamed) == 0 {
		return nil
	}
	for _, e := range h.Entries {
		switch {
		case e.Request != nil && e.Request.Actor == history.User: // the user's own are the same in every run
			for _, id := range randomID.FindAllString(fmt.Sprint(e.Request.Object), -1) {
				unnamed[id] = false
				delete(found, id)
			}
		case e.Revision != nil && !e.Revision.Chatter() && e.Revision.Author != history.Setup:
			for _, leaf := range history.Diff(nil, e.Revision.Object.Object) {
				if id, _ := leaf.To.(string); unnamed[id] {
					label := names.Label(e.Revision.Object)
					taken[label]++
					unnamed[id], found[id] = false, fmt.Sprintf("<id %d of %s>", taken[label], label)
				}
			}
		}
	}
	return found
}

func placesIn(final *history.State) *strings.Replacer {
	kind, _ := final.Kinds.Find("Node.")
	nodes, places := final.List(kind), map[string]string{}
	for _, node := range nodes {
		places[node.GetName()] = "<node>"
		if zone := node.GetLabels()["topology.kubernetes.io/zone"]; zone != "" {
			places[zone] = "<zone>"
		}
	}
	if _, several := places["fake-node-2"]; !several {
		return nil
	}
	return replacerOf(places)
}

// replacerOf tries longer names first, as one may contain another.
func replacerOf(names map[string]string) *strings.Replacer {
	var pairs []string
	for _, name := range slices.SortedFunc(maps.Keys(names), func(a, b string) int { return len(b) - len(a) }) {
		pairs = append(pairs, name, names[name])
	}
	return strings.NewReplacer(pairs...)
}

// Name rewrites the random parts of a name. A generated suffix becomes *.
func (n Names) Name(name string) string { return n.replacer.Replace(name) }

// Label names an object as Kind.group/namespace/name. It leaves out the run's own
// namespace, and the group where the kind's name alone means it.
func (n Names) Label(object *unstructured.Unstructured) string {
	kind, name := n.of.Kinds.Qualified(object.GetKind(), object.GroupVersionKind().Group), object.GetName()
	if namespace := object.GetNamespace(); namespace != "" && namespace != n.of.Namespace {
		name = namespace + "/" + name
	}
	return strings.TrimSuffix(kind, ".") + "/" + n.Name(name)
}

var qualified = regexp.MustCompile(`(^|<uid of (?:a deleted )?)(\w+)(?:\.[\w.-]+)?/(?:(?:[\w*-]|<namespace>)+/)?`)

// Bare takes the group and the namespace out of a label.
func Bare(label string) string { return qualified.ReplaceAllString(label, "$1$2/") }

// Value rewrites the random parts of a scalar, times and addresses included.
func (n Names) Value(value any) any {
	switch value := value.(type) {
	case string:
		if value = n.Name(value); n.places != nil {
			value = n.places.Replace(value)
		}
		if strings.Count(value, ":") >= 2 {
			value = timestamp.ReplaceAllString(value, SomeTime)
		}
		if strings.Count(value, ".") >= 3 {
			value = address.ReplaceAllString(value, someAddress)
		}
		return value
	case int64:
		if n.isRecent(time.Unix(value, 0)) || n.isRecent(time.UnixMilli(value)) || n.isRecent(time.Unix(0, value)) {
			return SomeTime
		}
	}
	return value
}

func (n Names) isRecent(t time.Time) bool { return t.Sub(n.began).Abs() < n.of.End+30*24*time.Hour }
