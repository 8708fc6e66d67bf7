package values

import (
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"

	"github.com/unsettle-k8s/unsettle/internal/untyped"
)

func (v *vocabulary) blocks(s slot) []choice {
	if element := s.field("alpha"); s.schema.IsMap() || s.schema == nil && allText(s.have) {
		value, ok := v.fill(element, 0)
		if element.kind() == "string" || s.schema == nil {
			return sure(extended(s.have, knownAs("", "", severalWords).values[0]), emptyLike(object{}))
		} else if ok {
			value.value = extended(s.have, object{"alpha": value.value, "bravo": value.value, "charlie": value.value})
			return append([]choice{value}, sure(object{})...)
		}
	}
	if s.have != nil {
		return nil
	}
	if filled, ok := v.fill(s, 0); ok {
		return append([]choice{filled}, sure(object{})...)
	}
	return nil
}

// allText reports whether a block with no schema looks like a map of settings.
func allText(value any) bool {
	fields, _ := value.(object)
	return len(fields) > 0 && fields["name"] == nil && fields["image"] == nil &&
		!slices.ContainsFunc(slices.Collect(maps.Values(fields)), func(v any) bool { return typeOf(v) != "string" })
}

func (v *vocabulary) lists(s slot) (choices []choice) {
	have, _ := s.have.([]any)
	if s.path.Key(0) == "containers" && len(have) > 0 {
		return sure(append(slices.Clone(have), object{"name": "second", "image": "busybox:1.36"}))
	}
	first := choice{value: s.item(0).have}
	if first.value == nil {
		var ok bool
		if first, ok = v.fill(s.item(0), 0); !ok {
			return sure([]any{})
		}
		choices = append(choices, choice{[]any{first.value}, first.guess, first.needs})
	}
	several, guess := slices.Clone(have), first.guess
	if len(have) == 0 {
		several = []any{first.value}
	}
	if item := s.item(0); typeOf(first.value) == "object" {
		for n := range 3 {
			several = append(several, another(first.value.(object), n+1))
		}
	} else {
		item.have = first.value
		for _, c := range v.choices(item) {
			if !slices.ContainsFunc(several, func(other any) bool { return reflect.DeepEqual(other, c.value) }) && len(c.needs) == 0 {
				several, guess = append(several, c.value), guess || c.guess
			}
		}
	}
	if most := s.props().MaxItems; most != nil {
		several = several[:min(len(several), int(*most))]
	}
	// Nothing says which fields must differ between the items, so one that is refused for being alike proves nothing.
	choices = append(choices, choice{several, guess || typeOf(first.value) == "object", first.needs})
	if len(have) > 1 {
		choices = append(choices, sure(have[:len(have)-1], have[1:])...)
	}
	return append(choices, sure([]any{})...)
}

var distinctField = regexp.MustCompile(`(?i)^(name|id|key|host|path|mountPath|username)$|port$`)

// another is an item like one that a list has, with what must be its own changed.
func another(item object, n int) object {
	other := untyped.Merged(item, nil)
	for name, value := range other {
		if text, isText := value.(string); isText && distinctField.MatchString(name) {
			other[name] = text + strconv.Itoa(n+1)
		} else if number, isNumber := value.(int64); isNumber && distinctField.MatchString(name) {
			other[name] = number + int64(n)
		}
	}
	return other
}

// fill makes up the least value that a slot takes. A block that has a switch is turned on.
func (v *vocabulary) fill(s slot, depth int) (filled choice, ok bool) {
	s.have = nil
	if _, isKnown := s.knownBlock(); depth > deepestFill {
		return filled, false
	} else if s.kind() == "array" && !isKnown {
		filled, ok = v.fill(s.item(0), depth+1)
		filled.value = []any{filled.value}
		return filled, ok
	} else if s.kind() != "object" || isKnown {
		if isKey(s.path) && s.fits("example") && len(v.references(s, "")) == 0 {
			return choice{value: "example"}, true
		}
		if choices := v.choices(s); len(choices) > 0 {
			return choices[0], true
		}
		return filled, false
	}
	fields := object{}
	for _, name := range s.schema.FieldNames() {
		field := s.field(name)
		switch {
		case (name == "enabled" || name == "enable") && field.kind() == "boolean":
			fields[name] = true
		case field.required() || name == "name" && len(v.references(field, "")) > 0:
			inner, ok := v.fill(field, depth+1)
			if !ok {
				return filled, false
			}
			fields[name], filled.guess, filled.needs = inner.value, filled.guess || inner.guess, append(filled.needs, inner.needs...)
		}
	}
	filled.value = fields
	return filled, true
}
