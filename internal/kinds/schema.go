package kinds

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/ptr"
)

// A Schema is the shape of a value. A nil Schema allows anything.
type Schema struct {
	Fields map[string]*Schema
	// Open allows keys beyond Fields, as in a map.
	Open bool
	// Element is the shape of a list's items, or of a map's values.
	Element *Schema
	List    bool
	// Keys are the fields that identify an item of a list.
	Keys []string
	// Required is set if the server refuses the parent without this value, or with null.
	Required bool
}

// Field returns the shape of a field, and whether it can exist.
func (s *Schema) Field(name string) (*Schema, bool) {
	if s == nil {
		return nil, true
	}
	if field, ok := s.Fields[name]; ok {
		return field, true
	}
	return s.Element, s.Open
}

// FieldNames lists the declared fields.
func (s *Schema) FieldNames() []string { return slices.Sorted(maps.Keys(s.Fields)) }

// Item returns the shape of a list's items, or nil.
func (s *Schema) Item() *Schema {
	if s == nil || !s.List {
		return nil
	}
	return s.Element
}

// A ConditionRule is what a schema demands of one list named "conditions".
type ConditionRule struct {
	// Parent is the path of the object that holds the list; EachItem steps into a list.
	Parent   []string `json:"parent"`
	Required bool     `json:"required,omitempty"`
	Keyed    bool     `json:"keyed,omitempty"`
}

// EachItem stands for every item of a list in a path.
const EachItem = "[]"

func (s *Schema) conditionRules() (rules []ConditionRule) {
	var walk func(s *Schema, path []string)
	walk = func(s *Schema, path []string) {
		if s == nil {
			return
		}
		if c := s.Fields["conditions"]; c != nil && c.List {
			if keyed := slices.Equal(c.Keys, []string{"type"}); keyed || c.Required {
				rules = append(rules, ConditionRule{Parent: slices.Clone(path), Required: c.Required, Keyed: keyed})
			}
		}
		walk(s.Item(), append(path, EachItem))
		for _, name := range s.FieldNames() {
			walk(s.Fields[name], append(path, name))
		}
	}
	walk(s.Fields["status"], []string{"status"})
	return rules
}

func schemaOfProps(props *apiextensionsv1.JSONSchemaProps) *Schema {
	s := &Schema{
		Fields: map[string]*Schema{},
		Open:   ptr.Deref(props.XPreserveUnknownFields, false),
		List:   props.Type == "array",
		Keys:   props.XListMapKeys,
	}
	for name, field := range props.Properties {
		s.Fields[name] = schemaOfProps(&field)
		s.Fields[name].Required = slices.Contains(props.Required, name) && field.Default == nil && !field.Nullable
	}
	if props.XEmbeddedResource {
		s.Fields["apiVersion"], s.Fields["kind"], s.Fields["metadata"] = &Schema{}, &Schema{}, objectMeta()
	}
	if props.Items != nil && props.Items.Schema != nil {
		s.Element = schemaOfProps(props.Items.Schema)
	}
	if more := props.AdditionalProperties; more != nil {
		s.Open = more.Allows
		if more.Schema != nil {
			s.Element = schemaOfProps(more.Schema)
		}
	}
	return s
}

// SchemaFor returns the shape of a Go type's JSON.
func SchemaFor[T any]() *Schema {
	return schemaOfType(reflect.TypeFor[T](), map[reflect.Type]*Schema{})
}

func schemaOfType(t reflect.Type, seen map[reflect.Type]*Schema) *Schema {
	if s, ok := seen[t]; ok {
		return s
	}
	if reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]()) {
		return nil // times, quantities and raw JSON do not look like their Go types
	}
	switch t.Kind() {
	case reflect.Pointer:
		return schemaOfType(t.Elem(), seen)
	case reflect.Interface:
		return nil
	case reflect.Slice:
		return &Schema{List: true, Element: schemaOfType(t.Elem(), seen)}
	case reflect.Map:
		return &Schema{Open: true, Element: schemaOfType(t.Elem(), seen)}
	case reflect.Struct:
		s := &Schema{Fields: map[string]*Schema{}}
		seen[t] = s
		for field := range t.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if name == "-" || (!field.IsExported() && !field.Anonymous) {
				continue
			}
			shape := schemaOfType(field.Type, seen)
			if key := field.Tag.Get("patchMergeKey"); key != "" && shape != nil && shape.List {
				shape.Keys = []string{key}
			}
			if name != "" {
				s.Fields[name] = shape
			} else if shape != nil {
				maps.Copy(s.Fields, shape.Fields)
			}
		}
		return s
	}
	return &Schema{}
}
