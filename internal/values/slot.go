package values

import (
	"cmp"
	"reflect"
	"regexp"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/untyped"
)

// A slot is a place in the subject that can hold a value.
type slot struct {
	path Path
	// schema is nil where anything is allowed, and have where the sample has nothing.
	schema *kinds.Schema
	have   any
	frame  []Edit
	// peers are the keys of the other items of the list that it is in.
	peers []any
	// guess is set if the blocks around it had to be filled with guesses, and needs has what they name.
	guess bool
	needs scenario.Objects
}

func (s slot) props() *apiextensionsv1.JSONSchemaProps {
	if s.schema == nil || s.schema.Props == nil {
		return &apiextensionsv1.JSONSchemaProps{}
	}
	return s.schema.Props
}

// kind is the slot's type in OpenAPI's words: by the schema, or else by the sample. It is "" if neither says.
func (s slot) kind() string { return cmp.Or(s.props().Type, typeOf(s.have)) }

func typeOf(value any) string {
	switch value.(type) {
	case string:
		return "string"
	case bool:
		return "boolean"
	case int64:
		return "integer"
	case float64:
		return "number"
	case []any:
		return "array"
	case object:
		return "object"
	}
	return ""
}

func (s slot) field(name string) slot {
	s.path, s.have = s.path.to(name), Path{name}.In(s.have)
	s.schema, _ = s.schema.Field(name)
	return s
}

func (s slot) item(i int) slot {
	s.path, s.have, s.schema = s.path.to(i), Path{i}.In(s.have), s.schema.Item()
	return s
}

// fits reports whether the schema allows a value, as far as is quick to tell. The server has the last word.
func (s slot) fits(value any) bool {
	props, kind := s.props(), typeOf(value)
	if want := s.kind(); want != "" && want != kind && (want != "number" || kind != "integer") && !props.XIntOrString {
		return false
	}
	if len(props.Enum) > 0 {
		return slices.ContainsFunc(lists.Map(props.Enum, decoded), func(member any) bool { return reflect.DeepEqual(member, value) })
	}
	s.have = nil
	switch value := value.(type) {
	case string:
		pattern, err := regexp.Compile(props.Pattern)
		return (err != nil || pattern.MatchString(value)) && within(len(value), props.MinLength, props.MaxLength)
	case int64:
		return within(float64(value), props.Minimum, props.Maximum)
	case []any:
		return within(len(value), props.MinItems, props.MaxItems) && !slices.ContainsFunc(value, func(item any) bool { return !s.item(0).fits(item) })
	case object:
		for name, inner := range value {
			if _, allowed := s.schema.Field(name); !allowed || !s.field(name).fits(inner) {
				return false
			}
		}
		return !props.XIntOrString && !slices.ContainsFunc(props.Required, func(name string) bool { return value[name] == nil && s.field(name).required() })
	}
	return true
}

func (s slot) required() bool { return s.schema != nil && s.schema.Required }

func within[N int | float64, B int64 | float64](n N, least, most *B) bool {
	return (least == nil || B(n) >= *least) && (most == nil || B(n) <= *most)
}

func decoded(raw apiextensionsv1.JSON) (value any) {
	_ = utiljson.Unmarshal(raw.Raw, &value) // it is from a CRD that was read as JSON
	return value
}

// effective is the sample's value, or else the default.
func (s slot) effective() any {
	if s.have == nil && s.props().Default != nil {
		return decoded(*s.props().Default)
	}
	return s.have
}

// knownBlock returns the values of a slot that holds one of Kubernetes' own types.
func (s slot) knownBlock() (values []any, ok bool) {
	if kind := s.kind(); kind != "object" && kind != "array" && (kind != "" || s.props().XIntOrString) {
		return nil, false
	}
	for _, k := range knownBlocks {
		shape := cmp.Or(s.schema.Item(), s.schema, &kinds.Schema{})
		marked := k.marker != "" && shape.Fields[k.marker] != nil
		if !marked && !k.name.MatchString(s.path.Key(0)) || k.marker == "limits" && untyped.At(s.have, "requests", "storage") != nil {
			continue
		}
		// A block of the CRD's own may have such a field among others.
		if values = lists.Keep(k.values, s.fits); len(values) > 0 && (k.marker != "accessModes" || shape.Fields["volumeMode"] != nil) || marked && len(k.values) == 0 {
			return values, true
		}
	}
	return nil, false
}
