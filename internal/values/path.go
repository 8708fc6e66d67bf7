package values

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/unsettle-k8s/unsettle/internal/untyped"
)

// A Path leads into an object by keys and list indexes.
type Path []any

func (p Path) to(step any) Path { return append(slices.Clip(p), step) }

func (p Path) String() string {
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

// Key is the nth last key, counted from 0, or "".
func (p Path) Key(n int) string {
	for _, step := range slices.Backward(p) {
		if key, isKey := step.(string); isKey {
			if n--; n < 0 {
				return key
			}
		}
	}
	return ""
}

// Overlaps reports whether one path is, or leads into, the other.
func (p Path) Overlaps(other Path) bool {
	n := min(len(p), len(other))
	return slices.Equal(p[:n], other[:n])
}

// In returns the value at the path, or nil.
func (p Path) In(value any) any {
	for _, step := range p {
		items := untyped.List(value)
		if i, isIndex := step.(int); !isIndex {
			value = untyped.At(value, step.(string))
		} else if value = nil; i < len(items) {
			value = items[i]
		}
	}
	return value
}

// set returns a value with another at the path. A nil takes a key out.
func (p Path) set(in, value any) any {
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

// Leaves lists the paths of the scalars within the value at the path.
func (p Path) Leaves(in any) (leaves []Path) {
	switch value := p.In(in).(type) {
	case object:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			leaves = append(leaves, p.to(key).Leaves(in)...)
		}
	case []any:
		for i := range value {
			leaves = append(leaves, p.to(i).Leaves(in)...)
		}
	default:
		leaves = append(leaves, p)
	}
	return leaves
}
