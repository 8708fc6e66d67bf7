// Package values makes other inputs of a sample: from its schema, from other samples and from Kubernetes' own types.
package values

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/untyped"
)

// batchSize is how many edits are tried in one run.
const batchSize = 8

// An Edit makes another input of a sample.
type Edit struct {
	Path Path
	// Value is nil to leave the field out.
	Value any
	// Frame has the blocks that the field is in and that the sample lacks, the outermost first.
	Frame []Edit
	// Needs are the objects that the value names.
	Needs scenario.Objects
	// Guess is set if the value fits the schema, but may make no sense for the field.
	Guess bool
	// Rank orders edits; lower comes first.
	Rank int
	// Everyday is set if it is what every user does, such as another image.
	Everyday bool
	// DropsABlock is set if it leaves out an object with fields. Code that counts on one finds a nil pointer.
	DropsABlock bool
	// Words, if set, describe it better than its value does.
	Words string
}

// Name is the path of an object's name.
var Name = Path{"metadata", "name"}

func (e Edit) String() string {
	switch {
	case e.Words != "":
		return e.Words
	case e.Value == nil:
		return "no " + e.Path.String()
	}
	return e.Path.String() + ": " + Brief(e.Value)
}

// Renames reports whether the edit gives the object another name.
func (e Edit) Renames() bool { return slices.Equal(e.Path, Name) }

// IsOfAField reports whether the edit is of one field, and not of the whole spec.
func (e Edit) IsOfAField() bool { return len(e.Path) > 1 || e.Words == "" }

// Brief shows a value in a few words. A story is known by its name, so a value that is cut short ends in a checksum.
func Brief(value any) string {
	const longest = 70
	if value == nil {
		return "unset"
	}
	shown := history.Show(value)
	short := history.Shorten(shown, longest)
	if short == shown {
		return shown
	}
	whole, _ := json.Marshal(value) // it is JSON
	return fmt.Sprintf("%s #%04x", short, uint16(crc32.ChecksumIEEE(whole)))
}

// Edited returns a copy of an object with edits made.
func Edited(object scenario.Object, edits ...Edit) scenario.Object {
	object = Framed(object, edits...)
	for _, e := range edits {
		e.Path.set(object.Object, e.Value)
	}
	return object
}

// Framed returns a copy of an object that has the blocks which some edits are in.
func Framed(object scenario.Object, edits ...Edit) scenario.Object {
	object.Unstructured = object.DeepCopy()
	for _, e := range edits {
		for _, block := range e.Frame {
			if block.Path.In(object.Object) == nil {
				block.Path.set(object.Object, block.Value)
			}
		}
	}
	return object
}

// Batches groups edits of fields that have nothing to do with each other. Guesses stay among themselves, as they can make a run prove nothing.
func Batches(edits []Edit) (groups [][]Edit) {
	for _, e := range edits {
		clashes := func(other Edit) bool { return other.Guess != e.Guess || other.Path.Overlaps(e.Path) }
		i := slices.IndexFunc(groups, func(group []Edit) bool { return len(group) < batchSize && !slices.ContainsFunc(group, clashes) })
		if i < 0 {
			groups = append(groups, []Edit{e})
		} else {
			groups[i] = append(groups[i], e)
		}
	}
	return groups
}

// MergePatch returns the JSON merge patch that makes one object of another.
func MergePatch(from, to map[string]any) (patch map[string]any) {
	// Unstructured objects always marshal, and so are JSON that can be compared.
	before, _ := json.Marshal(from)
	after, _ := json.Marshal(to)
	text, _ := jsonpatch.CreateMergePatch(before, after)
	_ = utiljson.Unmarshal(text, &patch)
	return patch
}

// An object is JSON.
type object = map[string]any

// NewObject returns an object of one of Kubernetes' core kinds.
func NewObject(kind, name string, rest object) scenario.Object {
	u := &unstructured.Unstructured{Object: untyped.Merged(object{"apiVersion": "v1", "kind": kind}, rest)}
	u.SetName(name)
	return scenario.Object{Unstructured: u}
}
