package load

import (
	"encoding/json"
	"math"
	"reflect"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/suggest"
)

// A decoder fills Go values from YAML by their json tags. Unlike the YAML
// library's, it replaces variables, keeps positions, suggests spellings and goes
// on after a mistake.
type decoder struct{ expander }

type (
	// An enum is a string with a few allowed values.
	enum interface{ Choices() []string }
	// An abbreviated struct may be written as the value of its main key.
	abbreviated interface{ Shorthand() string }
)

func (d *decoder) document(doc document, target any) {
	d.in(doc, func() { d.decode(doc.root, reflect.ValueOf(target).Elem()) })
}

func (d *decoder) decode(n *yaml.Node, v reflect.Value) {
	if v.Kind() == reflect.Pointer {
		if kind := v.Type().Elem().Kind(); isNull(n) && kind != reflect.Struct && kind != reflect.Slice {
			return
		}
		v.Set(reflect.New(v.Type().Elem()))
		v = v.Elem()
	}
	switch target := v.Addr().Interface().(type) {
	case *scenario.Duration:
		d.duration(n, target)
	case *scenario.Times:
		d.times(n, target)
	case *scenario.Expr:
		d.expression(n, target)
	case *scenario.Path:
		*target = d.pathAt(n)
	case *scenario.Command:
		d.command(n, target)
	case *scenario.PodSelector:
		d.podSelector(n, target)
	case *scenario.Labels:
		d.labels(n, target)
	case *scenario.Objects:
		*target = d.objects(n)
	case *scenario.Chaos:
		target.Objects = d.objects(n)
	case enum:
		v.SetString(d.choice(n, target.Choices()))
	case json.Unmarshaler: // quantities and the like, in Kubernetes' types
		standing := d.standing
		d.standing = false
		text, _ := json.Marshal(d.unstructured(n)) // unstructured values always marshal
		d.standing = standing
		if err := target.UnmarshalJSON(text); err != nil {
			d.addf(d.pos(n), "%v", err)
		}
	default:
		d.decodeByKind(n, v)
	}
}

func (d *decoder) decodeByKind(n *yaml.Node, v reflect.Value) {
	if v.Kind() == reflect.Struct {
		d.decodeStruct(n, v)
		return
	}
	if isNull(n) {
		return
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString(d.kept(n, d.text(n)))
	case reflect.Bool:
		value, ok := d.unstructured(n).(bool)
		d.want(ok, n, "true or false")
		v.SetBool(value)
	case reflect.Int, reflect.Int32, reflect.Int64:
		value, ok := d.unstructured(n).(int64)
		d.want(ok && value >= 0 && !v.OverflowInt(value), n, "a whole number, 0 or more")
		v.SetInt(value)
	case reflect.Slice:
		if d.want(n.Kind == yaml.SequenceNode, n, "a list") {
			v.Set(reflect.MakeSlice(v.Type(), len(n.Content), len(n.Content)))
			for i, item := range n.Content {
				d.decode(item, v.Index(i))
			}
		}
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for _, p := range d.pairs(n) {
			value := reflect.New(v.Type().Elem()).Elem()
			d.decode(p.Value, value)
			v.SetMapIndex(reflect.ValueOf(d.kept(p.Key, d.text(p.Key))).Convert(v.Type().Key()), value)
		}
	default:
		if value := d.unstructured(n); value != nil {
			v.Set(reflect.ValueOf(value))
		}
	}
}

func (d *decoder) decodeStruct(n *yaml.Node, v reflect.Value) {
	at := d.pos(n)
	layout := layoutOf(v.Type())
	if short, ok := v.Addr().Interface().(abbreviated); ok && !isNull(n) && n.Kind == shortForm(v.Type(), short) {
		at.Pairs = []pair{{Key: &yaml.Node{Kind: yaml.ScalarNode, Value: short.Shorthand(), Line: n.Line}, Value: n}}
	} else if !isNull(n) {
		at.Pairs = d.pairs(n)
	}
	for _, index := range layout.positions {
		v.FieldByIndex(index).Set(reflect.ValueOf(at))
	}
	for _, p := range at.Pairs {
		if index, ok := layout.fields[p.Key.Value]; ok {
			d.decode(p.Value, v.FieldByIndex(index))
		} else {
			d.addf(d.pos(p.Key), "unknown key %q%s", d.text(p.Key), suggest.Hint(p.Key.Value, slices.Sorted(slices.Values(layout.keys))))
		}
	}
}

// shortForm is what stands for an abbreviated struct: a list if its main key takes one, or else a scalar.
func shortForm(t reflect.Type, short abbreviated) yaml.Kind {
	if t.FieldByIndex(layoutOf(t).fields[short.Shorthand()]).Type.Kind() == reflect.Slice {
		return yaml.SequenceNode
	}
	return yaml.ScalarNode
}

// A layout says which field of a struct takes each key, and which take its position.
type layout struct {
	keys      []string
	fields    map[string][]int
	positions [][]int
}

var layouts sync.Map

func layoutOf(t reflect.Type) layout {
	if known, ok := layouts.Load(t); ok {
		return known.(layout)
	}
	l := layout{fields: map[string][]int{}}
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			l.keys, l.fields[name] = append(l.keys, name), field.Index
		} else if field.Type == reflect.TypeFor[position]() {
			l.positions = append(l.positions, field.Index)
		}
	}
	layouts.Store(t, l)
	return l
}

func (d *decoder) pairs(n *yaml.Node) []pair {
	d.want(n.Kind == yaml.MappingNode, n, "keys and values")
	pairs := pairsOf(n)
	seen := make(map[string]bool, len(pairs))
	for _, p := range pairs {
		if seen[p.Key.Value] {
			d.addf(d.pos(p.Key), "the key %q appears twice", d.text(p.Key))
		}
		seen[p.Key.Value] = true
	}
	return pairs
}

// want reports a mistake unless ok, and returns ok.
func (d *decoder) want(ok bool, n *yaml.Node, wanted string) bool {
	switch {
	case ok:
	case n.Kind == yaml.MappingNode:
		d.addf(d.pos(n), "want %s, not keys and values", wanted)
	case n.Kind == yaml.SequenceNode:
		d.addf(d.pos(n), "want %s, not a list", wanted)
	case isNull(n):
		d.addf(d.pos(n), "want %s, but there is no value", wanted)
	default:
		d.addf(d.pos(n), "want %s, not %.200q", wanted, d.expand(n))
	}
	return ok
}

func (d *decoder) text(n *yaml.Node) string {
	if strings.HasPrefix(n.Tag, "!") && !strings.HasPrefix(n.Tag, "!!") {
		d.addf(d.pos(n), "YAML reads %s as a tag; put quotes around text that starts with !", n.Tag)
	}
	if !d.want(n.Kind == yaml.ScalarNode, n, "text") || isNull(n) {
		return ""
	}
	return d.expand(n)
}

func (d *decoder) choice(n *yaml.Node, choices []string) string {
	word := d.text(n)
	for _, choice := range choices {
		if strings.EqualFold(choice, word) {
			return choice
		}
	}
	d.addf(d.pos(n), "unknown value %q%s", word, suggest.Hint(word, choices))
	return ""
}

// unstructured returns a value as kubectl would read it.
func (d *decoder) unstructured(n *yaml.Node) any {
	switch n.Kind {
	case yaml.MappingNode:
		fields := map[string]any{}
		for _, p := range d.pairs(n) {
			fields[d.kept(p.Key, d.expand(p.Key))] = d.unstructured(p.Value)
		}
		return fields
	case yaml.SequenceNode:
		items := make([]any, len(n.Content))
		for i, item := range n.Content {
			items[i] = d.unstructured(item)
		}
		return items
	}
	scalar := yaml.Node{Kind: yaml.ScalarNode, Style: n.Style, Tag: n.Tag, Value: d.expand(n)}
	if scalar.Value != n.Value && scalar.Value != "" {
		scalar.Tag = "" // `replicas: ${N}` is a number
	}
	if value, ok := oldBooleans[scalar.Value]; ok && n.Style == 0 {
		return value
	}
	var value any
	if scalar.ShortTag() == "!!str" || scalar.Decode(&value) != nil {
		return d.kept(n, scalar.Value)
	}
	switch value := value.(type) {
	case nil, bool:
		return value
	case int:
		return int64(value)
	case float64:
		if !math.IsInf(value, 0) && !math.IsNaN(value) {
			return value
		}
	}
	return d.kept(n, scalar.Value) // timestamps stay text
}
