package values

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/untyped"
)

// These bound the work for a schema of any size. The fields that the sample sets come first, and then those nearest the top.
const (
	maxSlots = 1500
	maxEdits = 500
)

// Surroundings are what the project itself says of the values that make sense.
type Surroundings struct {
	// Beside are the objects that are created with the subject, and Samples all that the project has.
	Beside, Samples scenario.Objects
	// Replies are what the fakes answered to the controller's reads.
	Replies []any
}

// Edits lists the other inputs that can be made of a subject, the most promising first.
func (s Surroundings) Edits(subject scenario.Object, catalog kinds.Catalog) []Edit {
	v := &vocabulary{objects: s.Beside}
	for _, o := range s.Samples {
		if o.GroupVersionKind() == subject.GroupVersionKind() {
			v.siblings = append(v.siblings, o.Object)
		} else if s.Beside.Index(o.Unstructured) < 0 {
			v.spare = append(v.spare, o)
		}
	}
	for _, o := range append(slices.Clip(s.Beside), subject) {
		v.learnSets(o.Object["spec"])
	}
	for _, reply := range s.Replies {
		v.learnSets(reply)
	}
	return v.edits(subject, catalog.SchemaIn(subject.GroupVersionKind()))
}

func (v *vocabulary) edits(subject scenario.Object, schema *kinds.Schema) (edits []Edit) {
	root := slot{schema: schema, have: subject.Object}
	var queue []slot
	for _, name := range root.fieldNames() {
		if !slices.Contains([]string{"apiVersion", "kind", "metadata", "status"}, name) {
			queue = append(queue, root.field(name))
		}
	}
	if spec := root.field("spec"); spec.have != nil && spec.schema != nil {
		if least := spec.onlyRequired(); len(history.Diff(spec.have, least)) > 1 {
			edits = append(edits, Edit{Path: spec.path, Value: least, DropsABlock: true, Words: "only the required fields"})
		}
	}
	edits = append(edits, Edit{Path: Path{"metadata", "labels", "example.com/team"}, Value: "blue", Rank: 1, Words: "a label"})
	written := sets.New[string]()
	for i := 0; i < len(queue); i++ {
		s := queue[i]
		isWritten := s.have != nil && len(s.frame) == 0
		if isWritten {
			written.Insert(s.path.String())
		} else if i >= maxSlots {
			continue
		}
		var choices []choice
		if len(s.path) > 1 || s.kind() != "object" {
			choices = v.choices(s)
		}
		if s.mayBeLeftOut() {
			choices = slices.Insert(choices, min(1, len(choices)), choice{guess: s.inPod()})
		}
		for n, c := range choices {
			e := Edit{Path: s.path, Value: c.value, Frame: s.frame, Needs: slices.Concat(s.needs, c.needs), Guess: s.guess || c.guess, Rank: n + len(s.frame) + len(s.path)/5}
			e.DropsABlock = c.value == nil && typeOf(s.have) == "object"
			if c.guess && s.have == nil {
				e.Rank += 2
			}
			edits = append(edits, e)
		}
		if len(queue) < maxSlots || isWritten {
			queue = append(queue, v.inside(s)...)
		}
	}
	slices.SortStableFunc(edits, func(a, b Edit) int { return a.Rank - b.Rank })
	return trimmed(everydayFirst(edits), written)
}

// trimmed keeps the first edit of each field, and as many others as there is room for. If whole fields must go, the written ones stay.
func trimmed(edits []Edit, written sets.Set[string]) []Edit {
	room := maxEdits - countFields(edits)
	fields := sets.New[string]()
	edits = lists.Keep(edits, func(e Edit) bool {
		if fields.Has(e.Path.String()) {
			room--
			return room >= 0
		}
		fields.Insert(e.Path.String())
		return true
	})
	for i := len(edits) - 1; i >= 0 && len(edits) > maxEdits; i-- {
		if !written.Has(edits[i].Path.String()) {
			edits = slices.Delete(edits, i, i+1)
		}
	}
	return edits[:min(len(edits), maxEdits)]
}

// MayOmitFields reports whether a subject's edits have reached the limit, so that its schema may have fields with none.
func MayOmitFields(edits []Edit) bool { return countFields(edits) >= maxEdits }

func countFields(edits []Edit) int {
	return len(lists.Distinct(lists.Map(edits, func(e Edit) string { return e.Path.String() })))
}

// inside lists the slots within one. Of a list it takes one item.
func (v *vocabulary) inside(s slot) (slots []slot) {
	if _, isKnown := s.knownBlock(); isKnown || s.kind() != "object" && s.kind() != "array" {
		return nil
	}
	if s.have == nil {
		filled, ok := v.fill(s, 0)
		if !ok {
			return nil
		}
		s.have, s.guess, s.needs = filled.value, s.guess || filled.guess, slices.Concat(s.needs, filled.needs)
		s.frame = append(slices.Clip(s.frame), Edit{Path: s.path, Value: filled.value})
	}
	if items, isList := s.have.([]any); isList {
		if len(items) == 0 || typeOf(items[0]) != "object" {
			return nil
		}
		used := max(0, slices.IndexFunc(items, v.isUsed))
		item := s.item(used)
		item.peers = nil
		for i, other := range items {
			if i != used && keyOf(other) != nil {
				item.peers = append(item.peers, keyOf(other))
			}
		}
		return v.inside(item)
	}
	for _, name := range s.fieldNames() {
		if field := s.field(name); !isKey(field.path) || len(s.peers) == 0 && len(s.frame) == 0 {
			if _, allowed := s.schema.Field(name); allowed {
				slots = append(slots, field)
			}
		}
	}
	return slots
}

func keyOf(item any) any {
	for _, key := range itemKeys {
		if value, isText := untyped.At(item, key).(string); isText {
			return value
		}
	}
	return nil
}

// isUsed reports whether another object picks an item of a list by its key.
func (v *vocabulary) isUsed(item any) bool {
	key, _ := keyOf(item).(string)
	return key != "" && slices.ContainsFunc(v.objects, func(o scenario.Object) bool {
		return scenario.Names(o.Unstructured, NewObject("", key, nil).Unstructured)
	})
}

func (s slot) fieldNames() []string {
	have, _ := s.have.(object)
	switch {
	case s.path.Key(0) == "containers" && have["image"] != nil:
		return containerFields
	case have["containers"] != nil && len(s.path) > 1 || s.schema != nil && s.schema.Fields["containers"] != nil && s.schema.Fields["dnsPolicy"] != nil:
		return podFields
	}
	names := slices.Collect(maps.Keys(have))
	if s.schema != nil {
		names = append(names, s.schema.FieldNames()...)
	}
	if slices.Contains(names, "spec") { // a whole object, such as a claim's template, whose status is not the user's to write
		names = slices.DeleteFunc(names, func(name string) bool { return name == "status" })
	}
	return lists.Distinct(names)
}

// mayBeLeftOut goes by the CRD. To leave out a whole pod template may make no sense, but it must not crash the controller.
func (s slot) mayBeLeftOut() bool {
	isField := len(s.path) > 1 && typeOf(s.path[len(s.path)-1]) == "string" && !isKey(s.path)
	return isField && s.have != nil && !s.required() && (!s.inPod() || untyped.At(s.have, "spec", "containers") != nil)
}

// inPod reports whether a slot is one that Kubernetes requires of a pod, whatever the CRD says.
func (s slot) inPod() bool {
	return s.path.Key(0) == "containers" || s.path.Key(0) == "image" && s.path.Key(1) == "containers" || untyped.At(s.have, "containers") != nil || untyped.At(s.have, "spec", "containers") != nil
}

// onlyRequired is the sample's value without all that may be left out.
func (s slot) onlyRequired() any {
	switch have := s.have.(type) {
	case object:
		least := object{}
		for name := range have {
			if field := s.field(name); field.required() || field.inPod() || isKey(field.path) {
				least[name] = field.onlyRequired()
			}
		}
		return least
	case []any:
		least := make([]any, len(have))
		for i := range have {
			least[i] = s.item(i).onlyRequired()
		}
		return least
	}
	return s.have
}

// learnSets notes which texts stand at the same place in the items of the lists within a value.
func (v *vocabulary) learnSets(value any) {
	switch value := value.(type) {
	case object:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			v.learnSets(value[name])
		}
	case []any:
		for _, key := range itemKeys {
			var set []any
			for _, item := range value {
				if text, isText := untyped.At(item, key).(string); isText {
					set = append(set, text)
				}
			}
			if len(set) > 1 && !slices.ContainsFunc(v.sets, func(other []any) bool { return slices.Equal(other, set) }) {
				v.sets = append(v.sets, set[:min(len(set), mostOfAnything)])
			}
		}
		for _, item := range value {
			v.learnSets(item)
		}
	}
}
