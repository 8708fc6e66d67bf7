package load

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"go.yaml.in/yaml/v3"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// An encoder turns Go values into the YAML that a decoder reads them from.
type encoder struct {
	// reader reads as the file will be read.
	reader *decoder
}

// encode is given what was written in the value's place, if anything. A variable there
// stays if it still stands for the value, which a number or a duration cannot say itself.
func (e encoder) encode(v reflect.Value, written *yaml.Node) *yaml.Node {
	n := e.encodeByType(v, written)
	if n.Kind != yaml.ScalarNode || !hasVar(written) || v.Kind() == reflect.Pointer {
		return n
	}
	again := reflect.New(v.Type()).Elem()
	e.reader.decode(written, again)
	if same := e.encodeByType(again, nil); same.Value == n.Value && same.Tag == n.Tag {
		return &yaml.Node{Kind: written.Kind, Style: written.Style &^ yaml.FoldedStyle, Tag: written.Tag, Value: written.Value}
	}
	return n
}

func (e encoder) encodeByType(v reflect.Value, written *yaml.Node) *yaml.Node {
	if v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
		return e.encodeHeld(v, written)
	}
	switch value := v.Interface().(type) {
	case scenario.Duration:
		return plain(wholeUnits.Replace(time.Duration(value).String()))
	case scenario.Times:
		if value == scenario.All {
			return plain("all")
		}
	case scenario.Expr:
		return textNode(value.Source)
	case scenario.Path:
		return e.path(value.Abs)
	case scenario.Command:
		n := e.encodeByKind(v, written)
		if len(value) > 0 && filepath.IsAbs(value[0]) {
			n.Content[0] = e.encode(reflect.ValueOf(scenario.Path{Abs: value[0]}), itemOf(written, 0))
		}
		return n
	case scenario.PodSelector:
		if value.Text == "" && value.Labels != nil {
			return mapping(nil)
		}
		return textNode(value.Text)
	case scenario.Chaos:
		return e.encode(reflect.ValueOf(value.Objects), nil)
	case scenario.Objects:
		if len(value) == 1 {
			return e.encode(v.Index(0), nil)
		}
	case scenario.Object:
		return e.encode(reflect.ValueOf(value.Object), mapping(value.Pos.Pairs))
	case json.Marshaler: // quantities and the like, in Kubernetes' types
		text, _ := value.MarshalJSON() // they always marshal
		var held any
		_ = utiljson.Unmarshal(text, &held) // and to JSON
		return e.encode(reflect.ValueOf(&held).Elem(), nil)
	}
	return e.encodeByKind(v, written)
}

// wholeUnits shortens 2m0s and 1h0m0s.
var wholeUnits = strings.NewReplacer("h0m0s", "h", "m0s", "m")

func (e encoder) encodeHeld(v reflect.Value, written *yaml.Node) *yaml.Node {
	switch {
	case v.IsNil():
		return plain("null")
	case v.Kind() == reflect.Pointer:
		return e.encode(v.Elem(), written)
	}
	n := e.encodeByType(v.Elem(), written)
	if hasVar(n) {
		n.Style = yaml.DoubleQuotedStyle // it is text, whatever the variable holds
	}
	return n
}

func (e encoder) encodeByKind(v reflect.Value, written *yaml.Node) *yaml.Node {
	switch v.Kind() {
	case reflect.Struct:
		return e.encodeStruct(v, written)
	case reflect.Map:
		return e.encodeMap(v, pairsOf(written))
	case reflect.Slice:
		list := &yaml.Node{Kind: yaml.SequenceNode}
		for i := range v.Len() {
			list.Content = append(list.Content, e.encode(v.Index(i), itemOf(written, i)))
		}
		return list
	case reflect.String:
		return textNode(v.String())
	case reflect.Float64:
		if v.Float() == math.Trunc(v.Float()) {
			return plain(strconv.FormatFloat(v.Float(), 'f', 1, 64))
		}
	}
	return plain(fmt.Sprint(v.Interface()))
}

func (e encoder) encodeStruct(v reflect.Value, written *yaml.Node) *yaml.Node {
	layout, shorthand := layoutOf(v.Type()), ""
	at := position{Pairs: pairsOf(written)}
	if short, ok := reflect.New(v.Type()).Interface().(abbreviated); ok {
		if shorthand = short.Shorthand(); hasVar(written) {
			at.Pairs = []pair{{Key: plain(shorthand), Value: written}}
		}
	}
	if len(layout.positions) > 0 { // these move with the value, as when steps are put in another order
		at = v.FieldByIndex(layout.positions[0]).Interface().(position)
	}
	var pairs []pair
	for _, key := range layout.keys {
		if field := v.FieldByIndex(layout.fields[key]); !field.IsZero() {
			pairs = append(pairs, pair{Key: plain(key), Value: e.encode(field, at.Value(key))})
		} else if was := at.Value(key); hasVar(was) && field.Kind() != reflect.Struct {
			if n := e.encode(field, was); hasVar(n) {
				pairs = append(pairs, pair{Key: plain(key), Value: n})
			}
		}
	}
	if len(pairs) == 1 && pairs[0].Key.Value == shorthand && pairs[0].Value.Kind == yaml.ScalarNode {
		return pairs[0].Value
	}
	return mapping(pairs)
}

// encodeMap keeps the order of the written keys, and puts new ones in the order of a manifest.
func (e encoder) encodeMap(v reflect.Value, written []pair) *yaml.Node {
	was, keys := map[string]*yaml.Node{}, []string{}
	for _, p := range written {
		key := unmarkVars(p.Key.Value)
		was[key], keys = p.Value, append(keys, key)
	}
	values := map[string]reflect.Value{}
	for key, value := range v.Seq2() {
		values[key.String()] = value
	}
	var pairs []pair
	for _, key := range slices.Concat(keys, []string{"apiVersion", "kind", "metadata", "name"}, slices.Sorted(maps.Keys(values))) {
		if value, ok := values[key]; ok {
			pairs = append(pairs, pair{Key: textNode(key), Value: e.encode(value, was[key])})
			delete(values, key)
		}
	}
	return mapping(pairs)
}

// path is relative to the file, unless that is far away.
func (e encoder) path(abs string) *yaml.Node {
	relative, err := filepath.Rel(filepath.Dir(e.reader.file), abs)
	if err != nil || strings.Count(relative, "../") > 4 {
		return textNode(abs)
	} else if !strings.Contains(relative, "/") {
		relative = "./" + relative // a bare program would be looked up on PATH
	}
	return textNode(relative)
}

func plain(value string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: value} }

func textNode(text string) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: string(markVars([]byte(text)))}
	// The library knows nothing of old booleans or merge keys, and misplaces some blocks that start with a space.
	if _, isBoolean := oldBooleans[text]; isBoolean || text == "<<" || strings.TrimLeftFunc(text, unicode.IsSpace) != text {
		n.Style = yaml.DoubleQuotedStyle
	}
	return n
}

func mapping(pairs []pair) *yaml.Node {
	n := &yaml.Node{Kind: yaml.MappingNode}
	for _, p := range pairs {
		n.Content = append(n.Content, p.Key, p.Value)
	}
	return n
}

func itemOf(list *yaml.Node, i int) *yaml.Node {
	if list == nil || list.Kind != yaml.SequenceNode || i >= len(list.Content) {
		return nil
	}
	return list.Content[i]
}
