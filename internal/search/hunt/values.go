package hunt

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

const (
	// mostOfAnything bounds a number that may count pods.
	mostOfAnything = 8
	// deepestFill bounds the required blocks that are made up within one another.
	deepestFill = 6
)

// A slot is a place in the subject that can hold a value.
type slot struct {
	path path
	// schema is nil where anything is allowed, and have where the sample has nothing.
	schema *kinds.Schema
	have   any
	frame  []edit
	// peers are the keys of the other items of the list that it is in.
	peers []any
	// guess is set if the blocks around it had to be filled with guesses, and needs has what they name.
	guess bool
	needs scenario.Objects
}

// A choice is a value for a slot.
type choice struct {
	value any
	guess bool
	needs scenario.Objects
}

func sure(values ...any) (choices []choice) {
	for _, value := range values {
		choices = append(choices, choice{value: value})
	}
	return choices
}

func guesses(values ...any) (choices []choice) {
	for _, value := range values {
		choices = append(choices, choice{value: value, guess: true})
	}
	return choices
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
	s.path, s.have = s.path.to(name), path{name}.in(s.have)
	s.schema, _ = s.schema.Field(name)
	return s
}

func (s slot) item(i int) slot {
	s.path, s.have, s.schema = s.path.to(i), path{i}.in(s.have), s.schema.Item()
	return s
}

// fits reports whether the schema allows a value, as far as is quick to tell. The server has the last word.
func (s slot) fits(value any) bool {
	props, kind := s.props(), typeOf(value)
	if want := s.kind(); want != "" && want != kind && (want != "number" || kind != "integer") && !props.XIntOrString {
		return false
	}
	if len(props.Enum) > 0 {
		return slices.ContainsFunc(enumOf(props), func(member any) bool { return reflect.DeepEqual(member, value) })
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

func enumOf(props *apiextensionsv1.JSONSchemaProps) (members []any) {
	for _, raw := range props.Enum {
		members = append(members, decoded(raw.Raw))
	}
	return members
}

func decoded(raw json.RawMessage) (value any) {
	_ = utiljson.Unmarshal(raw, &value) // it is from a CRD that was read as JSON
	return value
}

// effective is the sample's value, or else the default.
func (s slot) effective() any {
	if s.have == nil && s.props().Default != nil {
		return decoded(s.props().Default.Raw)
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
		if !marked && !k.name.MatchString(s.path.key(0)) || k.marker == "limits" && (path{"requests", "storage"}).in(s.have) != nil {
			continue
		}
		// A block of the CRD's own may have such a field among others.
		if values = filter(k.values, s.fits); len(values) > 0 && (k.marker != "accessModes" || shape.Fields["volumeMode"] != nil) || marked && len(k.values) == 0 {
			return values, true
		}
	}
	return nil, false
}

// A vocabulary has the values that the project itself uses.
type vocabulary struct {
	// objects are those beside the subject, and spare are other samples that a value may name.
	objects, spare scenario.Objects
	// siblings are other forms of the subject: samples of its kind, and what a scenario changes it to.
	siblings []object
	// sets are values that stand at the same place in the items of a list, in an object or in a fake's reply.
	sets [][]any
}

// choices lists other values for a slot, the most telling first.
func (v *vocabulary) choices(s slot) (choices []choice) {
	for _, sibling := range v.siblings {
		if value := s.path.in(sibling); value != nil && (s.have == nil || typeOf(value) != "object") {
			choices = append(choices, choice{value: value, needs: v.namedBy(value)})
		}
	}
	values, isKnown := s.knownBlock()
	switch kind := s.kind(); {
	case isKnown:
		for _, value := range values {
			choices = append(choices, choice{value: extended(s.have, value), guess: strings.HasSuffix(s.path.key(0), "elector") && s.path.key(0) != "nodeSelector"})
		}
		choices = append(choices, sure(emptyLike(s.have))...)
	case len(s.props().Enum) > 0:
		choices = append(choices, sure(enumOf(s.props())...)...)
	case kind == "boolean":
		choices = append(choices, sure(true, false)...)
	case kind == "array":
		choices = append(choices, v.lists(s)...)
	case kind == "object":
		choices = append(choices, v.blocks(s)...)
	case kind == "integer" || kind == "number":
		choices = append(choices, numbers(s)...)
	default:
		choices = append(choices, v.texts(s)...)
	}
	var distinct []choice
	for _, c := range choices {
		if c.value != nil && s.fits(c.value) && !reflect.DeepEqual(c.value, s.effective()) &&
			!slices.ContainsFunc(distinct, func(other choice) bool { return reflect.DeepEqual(other.value, c.value) }) {
			distinct = append(distinct, c)
		}
	}
	return distinct
}

// extended adds to what a sample has, as that may be needed.
func extended(have, more any) any {
	switch have := have.(type) {
	case []any:
		if more, ok := more.([]any); ok {
			return slices.Concat(have, more)
		}
	case object:
		if more, ok := more.(object); ok && have["requests"] == nil && have["limits"] == nil && have["httpGet"] == nil && have["exec"] == nil {
			return scenario.Merged(have, more)
		}
	}
	return more
}

func emptyLike(value any) any {
	return map[string]any{"array": []any{}, "object": object{}}[typeOf(value)]
}

// namedBy lists the spare samples that a value names.
func (v *vocabulary) namedBy(value any) scenario.Objects {
	holder := newObject("", "", object{"spec": value})
	return filter(v.spare, func(o scenario.Object) bool { return scenario.Names(holder.Unstructured, o.Unstructured) })
}

var unbounded = regexp.MustCompile(`(?i)port|percent|seconds|minutes|days|millis|weight|priority|timeout|limit`)

func numbers(s slot) (choices []choice) {
	for _, k := range knownScalars {
		if k.name.MatchString(s.path.key(0)) && strings.Contains(strings.ToLower(s.path.key(0)), "port") {
			return sure(k.values...)
		}
	}
	have, _ := s.effective().(int64)
	if choices = sure(max(have+1, 2), int64(0), int64(1), have+2); have > mostOfAnything {
		choices = slices.Concat(sure(have+1), guesses(int64(0), int64(1)))
	}
	props := s.props()
	if props.Minimum != nil {
		choices = append(choices, sure(int64(*props.Minimum), int64(*props.Minimum)+1)...)
	}
	if most := props.Maximum; most != nil && (*most <= mostOfAnything || unbounded.MatchString(s.path.key(0)) && *most < 1<<53) {
		choices = append(choices, sure(int64(*most))...)
	}
	return choices
}

var (
	lastNumber = regexp.MustCompile(`\d+(\D*)$`)
	// versioned fits a value that means the same sort of thing with another number in it.
	versioned = regexp.MustCompile(`^(v?\d+(\.\d+)+\S*|\d+(m|s|h|[KMGT]i?)|\S+:v?\d[\w.-]*)$`)
	address   = regexp.MustCompile(`(?i)(url|uri|endpoint|address|addr|server|ip|namespace)s?$`)
)

func (v *vocabulary) texts(s slot) (choices []choice) {
	have, _ := s.effective().(string)
	for _, set := range v.sets {
		if slices.Contains(set, any(have)) && !slices.Contains(s.peers, any(have)) && !isKey(s.path) {
			choices = append(choices, sure(set...)...)
		}
	}
	if references := v.references(s, have); len(references) > 0 {
		return append(choices, references...)
	}
	// The controller would call an address that is made up.
	if address.MatchString(s.path.key(0)) || strings.Contains(have, "://") || strings.HasPrefix(have, "${FAKE_") {
		return nil
	}
	if versioned.MatchString(have) {
		choices = append(choices, sure(bumped(have))...)
	}
	choices = append(choices, sure(byFormat[s.props().Format]...)...)
	for _, k := range knownScalars {
		if k.name.MatchString(s.path.key(0)) && slices.ContainsFunc(k.values, s.fits) {
			return append(choices, sure(k.values...)...)
		}
	}
	switch {
	case len(choices) > 0 || s.kind() == "" && !s.props().XIntOrString:
		return choices
	case s.props().XIntOrString:
		return guesses(int64(1), "1Gi")
	case have != "" && !strings.Contains(have, "${"):
		return guesses(bumped(have))
	case len(s.peers) > 0 && !isKey(s.path):
		return guesses(s.peers[0])
	}
	return guesses(cmp.Or(filter([]any{"example", "1.2.3", "10m", "1Gi", "EXAMPLE", "1", matching(s.props().Pattern)}, s.fits)...))
}

// isKey reports whether a field is the one that tells the items of a list apart.
func isKey(p path) bool {
	_, inList := p[max(0, len(p)-2)].(int)
	return inList && slices.Contains(itemKeys, p.key(0))
}

var itemKeys = []string{"name", "id", "key"}

// bumped is a text that differs a little: in its last number, or else by a suffix.
func bumped(text string) string {
	at := lastNumber.FindStringSubmatchIndex(text)
	if at == nil {
		return text + "2"
	}
	n, _ := strconv.Atoi(text[at[0]:at[2]]) // too many digits make it the largest
	return text[:at[0]] + strconv.Itoa(n%1e9+1) + text[at[2]:]
}

// referenceKinds fit the fields, or the blocks with a name in them, that refer to Kubernetes' own kinds.
var referenceKinds = []struct {
	name   *regexp.Regexp
	object scenario.Object
}{
	{regexp.MustCompile(`(?i)secret(Key)?(Name|Ref|Selector)?s?$`), newObject("Secret", "extra", object{"stringData": object{"username": "someone", "password": "made-up-by-unsettle"}})},
	{regexp.MustCompile(`(?i)configMap(Key)?(Name|Ref|Selector)?s?$`), newObject("ConfigMap", "extra", object{"data": object{"password": "example"}})},
	{regexp.MustCompile(`(?i)serviceAccount(Name|Ref)?$`), newObject("ServiceAccount", "extra", nil)},
}

// references returns names for a field that refers to an object, each with that object.
func (v *vocabulary) references(s slot, have string) []choice {
	for _, o := range v.objects {
		if o.GetName() == have && !isKey(s.path) || o.GetName() == have && !scenario.IsCustom(o.Unstructured) && s.path.key(1) != "containers" {
			other := edited(o, edit{path: path{"metadata", "name"}, value: have + "-2"})
			if change, ok := changeOfData(other); ok {
				other = edited(other, change)
			}
			return []choice{{value: other.GetName(), needs: scenario.Objects{other}}}
		}
	}
	name := s.path.key(0)
	if name == "name" || name == "key" {
		name = s.path.key(1)
	}
	for _, kind := range referenceKinds {
		switch {
		case !kind.name.MatchString(name) || have != "":
		case s.path.key(0) == "key":
			return guesses("password")
		default:
			return []choice{{value: "extra", guess: kind.object.GetKind() != "ServiceAccount", needs: scenario.Objects{kind.object}}}
		}
	}
	return nil
}

// changeOfData returns an edit to the first value in a Secret or a ConfigMap that is a plain word.
func changeOfData(o scenario.Object) (edit, bool) {
	for _, field := range []string{"stringData", "data"} {
		data, _ := o.Object[field].(object)
		for _, key := range slices.Sorted(maps.Keys(data)) {
			value, _ := data[key].(string)
			if field == "data" && o.GetKind() == "Secret" {
				plain, err := base64.StdEncoding.DecodeString(value)
				if err == nil && plainWord.Match(plain) {
					return edit{path: path{field, key}, value: base64.StdEncoding.EncodeToString([]byte(bumped(string(plain))))}, true
				}
			} else if plainWord.MatchString(value) {
				return edit{path: path{field, key}, value: bumped(value)}, true
			}
		}
	}
	return edit{}, false
}

var plainWord = regexp.MustCompile(`^[\w =!@#-]+$`)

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
	if s.path.key(0) == "containers" && len(have) > 0 {
		return sure(append(slices.Clone(have), object{"name": "second", "image": "busybox:1.36"}))
	}
	first := choice{value: s.item(0).have}
	if ok := true; first.value == nil {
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
	other := scenario.Merged(item, nil)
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

func filter[S ~[]T, T any](items S, keep func(T) bool) S {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}
