package kinds

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
	// Set is true for a list whose order means nothing.
	Set bool
	// Zero is the value of a field that Kubernetes' own types leave out when it is empty; nil for any other.
	Zero any
	// Format says which spellings of a scalar are the same value.
	Format Format
	// Required is set if the server refuses the parent without this value, or with null.
	Required bool
	// Props is the part of a CRD that it was made from, if any.
	Props *apiextensionsv1.JSONSchemaProps
}

// A Format is a sort of scalar that can be written in several ways.
type Format int

// The formats.
const (
	Number Format = iota + 1
	Quantity
	Time
)

// IsMap reports whether the keys are data, as those of labels are, and not fields.
func (s *Schema) IsMap() bool { return s != nil && s.Open && s.Element != nil && len(s.Fields) == 0 }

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
		List:   props.Type == "array",
		Keys:   props.XListMapKeys,
		Set:    ptr.Deref(props.XListType, "") == "set",
		Props:  props,
	}
	switch {
	case props.Type == "number":
		s.Format = Number
	case props.XIntOrString:
		s.Format = Quantity
	case props.Format == "date-time":
		s.Format = Time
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
	if ptr.Deref(props.XPreserveUnknownFields, false) {
		s.preserveUnknownFields()
	}
	return s
}

// preserveUnknownFields reaches through lists to their items, as the server does, and no further.
func (s *Schema) preserveUnknownFields() {
	if s.List && s.Element != nil {
		s.Element.preserveUnknownFields()
	} else {
		s.Open = true
	}
}

// SchemaFor returns the shape of a Go type's JSON.
func SchemaFor[T any]() *Schema {
	return schemaOfType(reflect.TypeFor[T](), map[reflect.Type]*Schema{})
}

var zeros = map[reflect.Kind]any{
	reflect.Bool: false, reflect.String: "", reflect.Int: int64(0), reflect.Int32: int64(0), reflect.Int64: int64(0),
	reflect.Slice: []any{}, reflect.Map: map[string]any{},
}

func schemaOfType(t reflect.Type, seen map[reflect.Type]*Schema) *Schema {
	if s, ok := seen[t]; ok {
		return s
	}
	switch t {
	case reflect.TypeFor[resource.Quantity]():
		return &Schema{Format: Quantity}
	case reflect.TypeFor[metav1.Time](), reflect.TypeFor[metav1.MicroTime]():
		return &Schema{Format: Time}
	case reflect.TypeFor[[]byte]():
		return &Schema{}
	case reflect.TypeFor[[]corev1.ContainerStatus](): // the kubelet chooses the order
		return &Schema{List: true, Keys: []string{"name"}, Element: schemaOfType(t.Elem(), seen)}
	}
	if reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]()) {
		return nil // raw JSON and the like do not look like their Go types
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
			if shape != nil && shape.List && strings.Contains(field.Tag.Get("patchStrategy"), "merge") {
				if key := field.Tag.Get("patchMergeKey"); key != "" {
					shape.Keys = []string{key}
				}
				shape.Set = true
			}
			if zero := zeros[field.Type.Kind()]; shape != nil && zero != nil { // structs, whose shapes are shared, have none
				shape.Zero = zero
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
