package hunt

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// A path leads into an object by keys and list indexes.
type path []any

func (p path) to(step any) path { return append(slices.Clip(p), step) }

func (p path) String() string {
	var text strings.Builder
	for _, step := range p {
		if i, isIndex := step.(int); isIndex {
			fmt.Fprintf(&text, "[%d]", i)
		} else {
			fmt.Fprint(&text, ".", step)
		}
	}
	return strings.TrimPrefix(text.String(), ".")
}

// key is the nth last key, counted from 0, or "".
func (p path) key(n int) string {
	for _, step := range slices.Backward(p) {
		if key, isKey := step.(string); isKey {
			if n--; n < 0 {
				return key
			}
		}
	}
	return ""
}

// overlaps reports whether one path is, or leads into, the other.
func (p path) overlaps(other path) bool {
	n := min(len(p), len(other))
	return slices.Equal(p[:n], other[:n])
}

// in returns the value at the path, or nil.
func (p path) in(value any) any {
	for _, step := range p {
		fields, _ := value.(map[string]any)
		items, _ := value.([]any)
		if i, isIndex := step.(int); !isIndex {
			value = fields[step.(string)]
		} else if value = nil; i < len(items) {
			value = items[i]
		}
	}
	return value
}

// set returns a value with another at the path. A nil takes a key out.
func (p path) set(in, value any) any {
	if len(p) == 0 {
		return runtime.DeepCopyJSONValue(value)
	}
	if i, isIndex := p[0].(int); isIndex {
		items, _ := in.([]any)
		if i < len(items) {
			items[i] = p[1:].set(items[i], value)
		}
		return items
	}
	fields, _ := in.(map[string]any)
	if fields == nil {
		fields = map[string]any{}
	}
	key := p[0].(string)
	if fields[key] = p[1:].set(fields[key], value); fields[key] == nil {
		delete(fields, key)
	}
	return fields
}

// An edit makes another input of a sample.
type edit struct {
	path path
	// value is nil to leave the field out.
	value any
	// frame has the blocks that the field is in and that the sample lacks, the outermost first.
	frame []edit
	// needs are the objects that the value names.
	needs scenario.Objects
	// guess is set if the value fits the schema, but may make no sense for the field.
	guess bool
	// alarms is set if a webhook failed at it in a dry run.
	alarms bool
	// rank orders edits; lower comes first.
	rank int
	// words, if set, describe it better than its value does.
	words string
}

func (e edit) String() string {
	switch {
	case e.words != "":
		return e.words
	case e.value == nil:
		return "no " + e.path.String()
	}
	return e.path.String() + ": " + brief(e.value)
}

func (e edit) renames() bool { return e.path.String() == "metadata.name" }

func brief(value any) string {
	if value == nil {
		return "unset"
	}
	return history.Shorten(history.Show(value), 70)
}

// edited returns a copy of an object with edits made.
func edited(object scenario.Object, edits ...edit) scenario.Object {
	object.Unstructured = object.DeepCopy()
	for _, e := range edits {
		for _, block := range e.frame {
			if block.path.in(object.Object) == nil {
				block.path.set(object.Object, block.value)
			}
		}
		e.path.set(object.Object, e.value)
	}
	return object
}

// frames returns the edits that only add the blocks which some edits are in.
func frames(edits []edit) (blocks []edit) {
	for _, e := range edits {
		blocks = append(blocks, e.frame...)
	}
	return blocks
}

// mergePatch returns the JSON merge patch that makes one object of another.
func mergePatch(from, to map[string]any) map[string]any {
	patch := map[string]any{}
	for key := range from {
		if _, kept := to[key]; !kept {
			patch[key] = nil
		}
	}
	for key, value := range to {
		was, wasMap := from[key].(map[string]any)
		is, isMap := value.(map[string]any)
		switch {
		case reflect.DeepEqual(from[key], value):
		case wasMap && isMap:
			patch[key] = mergePatch(was, is)
		default:
			patch[key] = value
		}
	}
	return patch
}

// An object is JSON.
type object = map[string]any

func newObject(kind, name string, rest object) scenario.Object {
	u := &unstructured.Unstructured{Object: scenario.Merged(object{"apiVersion": "v1", "kind": kind}, rest)}
	u.SetName(name)
	return scenario.Object{Unstructured: u}
}
