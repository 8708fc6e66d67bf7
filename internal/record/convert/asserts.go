package convert

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/untyped"
)

// mostFields keeps an assertion small. It counts conditions apart from the rest.
const mostFields = 3

var (
	// In a status, only a word or a number of things says where an object has got to. The rest are
	// times, addresses, messages and counts of attempts, which may differ when a fault is added.
	word     = regexp.MustCompile(`^[A-Z][A-Za-z]{1,30}$`)
	amount   = regexp.MustCompile(`(?i)replicas$|^(ready|available|succeeded)`)
	headline = regexp.MustCompile(`^(Ready|Available|phase|state|readyReplicas)$`)
	// setting is a value that is short enough to be worth reading.
	setting = regexp.MustCompile(`^.{1,40}$`)
)

// assertOf says where an object had got to when the command saw it, as far as it stayed so. It returns nil if there is nothing to say.
func (b *builder) assertOf(id history.ObjectID, since, seen, until time.Duration) *scenario.Assert {
	saw, stayed := b.past.at(id, seen), b.past.at(id, until)
	if saw == nil && stayed == nil && b.changed(id, since, until) && b.past.glob(id) == id.Name {
		name := strings.TrimPrefix(b.namespaceOf(id)+"/"+b.name(id), "/")
		return assertExpr("get('%s', '%s') == null", b.kinds.Qualified(id.Kind, id.Group), name)
	}
	if saw == nil || stayed == nil || saw.GetUID() != stayed.GetUID() || stayed.GetDeletionTimestamp() != nil {
		return nil
	}
	// The user's own change is nothing to assert, so the controller's work is counted from there.
	start := b.past.at(id, since)
	for _, r := range b.past.between(id, since, until) {
		if r.Author == history.User {
			start = r.Object
		}
	}
	if start == stayed && b.hasAsserted(id) {
		return nil
	}
	values, states := common(leavesOf(saw, start), leavesOf(stayed, start)), common(conditionsOf(saw), conditionsOf(stayed))
	// The command was waiting for what is new. The rest may have been about to change.
	if start != nil && start.GetUID() == stayed.GetUID() {
		if newValues, newStates := without(values, leavesOf(start, nil)), without(states, conditionsOf(start)); len(newValues)+len(newStates) > 0 {
			values, states = newValues, newStates
		}
	}
	fields := map[string]any{}
	for _, f := range few(values) {
		_ = unstructured.SetNestedField(fields, f.value, f.path...) // the paths are from one object
	}
	var conditions []any
	for _, c := range few(states) {
		conditions = append(conditions, map[string]any{"type": c.path[0], "status": c.value})
	}
	if len(conditions) > 0 {
		_ = unstructured.SetNestedSlice(fields, conditions, "status", "conditions")
	}
	if len(fields) == 0 && !b.past.madeDuringRun(stayed) {
		return nil
	}
	return b.assertFields(id, fields)
}

func (b *builder) hasAsserted(id history.ObjectID) bool {
	return slices.ContainsFunc(b.steps, func(s scenario.Step) bool {
		return s.Assert != nil && s.Assert.Resource != nil && (*s.Assert.Resource)[0].GetKind() == id.Kind && (*s.Assert.Resource)[0].GetName() == b.name(id)
	})
}

// assertFields leaves out a name that is generated, so that any object of the kind will do.
func (b *builder) assertFields(id history.ObjectID, fields map[string]any) *scenario.Assert {
	renamed, _ := b.renamer.value("", fields).(map[string]any)
	object := &unstructured.Unstructured{Object: renamed}
	object.SetKind(id.Kind)
	if name := b.kinds.Qualified(id.Kind, id.Group); name != id.Kind {
		kind, _ := b.kinds.Find(name)
		object.SetGroupVersionKind(id.WithVersion(kind.Version))
	}
	if b.past.glob(id) == id.Name {
		object.SetName(b.name(id))
		object.SetNamespace(b.namespaceOf(id))
	}
	return &scenario.Assert{Resource: scenario.NewObjects(object)}
}

// assertNone is for a list that the command saw become empty.
func (b *builder) assertNone(kind kinds.Kind, namespace string, since, until time.Duration) *scenario.Assert {
	ids := b.past.all(kind.GroupKind(), namespace)
	if namespace != b.namespace || slices.ContainsFunc(ids, func(id history.ObjectID) bool { return b.past.at(id, until) != nil }) ||
		!slices.ContainsFunc(ids, func(id history.ObjectID) bool { return b.changed(id, since, until) }) {
		return nil
	}
	return assertExpr("list('%s').size() == 0", b.kinds.Qualified(kind.Name, kind.Group))
}

func assertExpr(format string, args ...any) *scenario.Assert {
	expr, err := scenario.NewExpr(fmt.Sprintf(format, args...))
	if err != nil {
		return nil // the names of some kinds may hold a quote
	}
	return &scenario.Assert{Expr: expr}
}

// A leaf is a scalar in an object, and the way to it.
type leaf struct {
	path  []string
	value any
}

func (l leaf) in(leaves []leaf) bool {
	return slices.ContainsFunc(leaves, func(other leaf) bool { return slices.Equal(l.path, other.path) && l.value == other.value })
}

func common(a, b []leaf) []leaf { return lists.Keep(a, func(l leaf) bool { return l.in(b) }) }

func without(a, b []leaf) []leaf { return lists.Keep(a, func(l leaf) bool { return !l.in(b) }) }

// few picks some leaves, the best known first.
func few(leaves []leaf) []leaf {
	known := func(l leaf) bool { return headline.MatchString(l.path[len(l.path)-1]) }
	// Beside a headline, more of the status says little.
	if headlines := lists.Keep(leaves, known); len(headlines) > 0 {
		leaves = append(headlines, lists.Keep(leaves, func(l leaf) bool { return len(l.path) > 1 && l.path[0] != "status" && !known(l) })...)
	}
	return leaves[:min(len(leaves), mostFields)]
}

// leavesOf lists what has changed outside an object's status since start, and the telling fields at the top of it.
func leavesOf(object, start *unstructured.Unstructured) (leaves []leaf) {
	if start != nil && start.GetUID() == object.GetUID() && !history.Is(object, "Secret") {
		changes := difference(start.Object, object.Object)
		delete(changes, "status")
		leaves = settingsIn(changes, nil)
	}
	status, _ := object.Object["status"].(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(status)) {
		tells := false
		switch value := status[key].(type) {
		case bool:
			tells = true
		case int64:
			tells = amount.MatchString(key)
		case string:
			tells = word.MatchString(value) || headline.MatchString(key) && setting.MatchString(value)
		}
		if tells {
			leaves = append(leaves, leaf{[]string{"status", key}, status[key]})
		}
	}
	return leaves
}

// settingsIn passes over lists, and over metadata, where controllers keep hashes and times.
func settingsIn(fields map[string]any, path []string) (leaves []leaf) {
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		at := append(slices.Clone(path), key)
		switch value := fields[key].(type) {
		case map[string]any:
			if key != "metadata" {
				leaves = append(leaves, settingsIn(value, at)...)
			}
		case string:
			if setting.MatchString(value) {
				leaves = append(leaves, leaf{at, value})
			}
		case bool, int64:
			leaves = append(leaves, leaf{at, value})
		}
	}
	return leaves
}

// conditionsOf has the status of each condition, under its type.
func conditionsOf(object *unstructured.Unstructured) (leaves []leaf) {
	for _, condition := range untyped.List(object, "status", "conditions") {
		name := untyped.Text(condition, "type")
		status := untyped.Text(condition, "status")
		if name != "" && status != "" {
			leaves = append(leaves, leaf{[]string{name}, status})
		}
	}
	return leaves
}
