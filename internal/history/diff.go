package history

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/untyped"
)

// A Change is one field that differs. A side is nil where the field is missing.
type Change struct {
	// Path reads like status.conditions[Ready].reason.
	Path     string
	From, To any
}

// Ignored lists field paths whose changes do not count, such as a heartbeat.
type Ignored []string

// bookkeeping changes with every write.
var bookkeeping = Ignored{"metadata.resourceVersion", "metadata.generation"}

var (
	quotedKey = regexp.MustCompile(`\[["']([^]]*)["']\]`)
	listIndex = regexp.MustCompile(`\[[^]]*\]`)
	anyIndex  = strings.NewReplacer("[]", "", "[*]", "")
)

// WithoutItems takes the items of lists out of a path.
func WithoutItems(path string) string { return listIndex.ReplaceAllString(path, "") }

// Covers reports whether a path is at or under an ignored one. An ignored path
// may leave out list items, or write them as [] or [*], to cover them all.
func (ignored Ignored) Covers(path string) bool {
	return slices.ContainsFunc(ignored, func(prefix string) bool {
		path := path
		if strings.Contains(prefix, "[") {
			prefix = anyIndex.Replace(quotedKey.ReplaceAllString(prefix, ".$1"))
		}
		if !strings.Contains(prefix, "[") && strings.Contains(path, "[") {
			path = WithoutItems(path)
		}
		rest, ok := strings.CutPrefix(path, strings.TrimPrefix(prefix, "."))
		return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
	})
}

// Changes lists what differs between two revisions, sorted by path.
func Changes(from, to *unstructured.Unstructured, ignored Ignored) []Change {
	return slices.DeleteFunc(Diff(from.Object, to.Object), func(c Change) bool {
		return bookkeeping.Covers(c.Path) || ignored.Covers(c.Path)
	})
}

// ChangesByVersion has what each of the controller's updates changed, by the version that it made.
func (h *History) ChangesByVersion() map[uint64][]Change {
	changes := map[uint64][]Change{}
	for e, state := range h.Replay() {
		if r := e.Revision; r != nil && r.Author == Controller && !r.Deleted {
			if previous := state.Previous(r.Object); previous != nil {
				changes[r.Version()] = Changes(previous, r.Object, nil)
			}
		}
	}
	return changes
}

// Diff lists the leaves that differ between two unstructured values.
func Diff(from, to any) []Change { return diff("", from, to, nil) }

func diff(path string, from, to any, changes []Change) []Change {
	if reflect.DeepEqual(from, to) {
		return changes
	}
	fromParts, toParts := parts(from), parts(to)
	if len(fromParts)+len(toParts) == 0 || (fromParts == nil && from != nil) || (toParts == nil && to != nil) {
		return append(changes, Change{strings.TrimPrefix(path, "."), from, to})
	}
	if before, after := itemNames(from), itemNames(to); reordered(before, after) {
		changes = append(changes, Change{strings.TrimPrefix(path, "."), before, after})
	}
	keys := slices.AppendSeq(slices.Collect(maps.Keys(fromParts)), maps.Keys(toParts))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		changes = diff(path+key, fromParts[key], toParts[key], changes)
	}
	return changes
}

// parts splits a map or a list by path element. It is nil for a scalar.
func parts(value any) map[string]any {
	parts := map[string]any{}
	switch value := value.(type) {
	case map[string]any:
		for key, field := range value {
			parts["."+key] = field
		}
	case []any:
		for i, item := range value {
			key := "[" + itemName(item) + "]"
			if _, taken := parts[key]; taken || key == "[]" {
				key = fmt.Sprintf("[%d]", i)
			}
			parts[key] = item
		}
	default:
		return nil
	}
	return parts
}

// reordered reports whether the same names come in another order. Items are compared
// by name, so a controller that shuffles them for ever would seem to change nothing.
func reordered(before, after []string) bool {
	return !slices.Equal(before, after) && slices.Equal(slices.Sorted(slices.Values(before)), slices.Sorted(slices.Values(after)))
}

func itemNames(list any) []string { return lists.Map(untyped.List(list), itemName) }

func itemName(item any) string {
	fields, _ := item.(map[string]any)
	for _, key := range []string{"name", "type", "id"} {
		if name, ok := fields[key].(string); ok {
			return name
		}
	}
	return ""
}
