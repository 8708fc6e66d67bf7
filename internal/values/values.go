package values

import (
	"cmp"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/untyped"
)

const (
	// mostOfAnything bounds a number that may count pods.
	mostOfAnything = 8
	// deepestFill bounds the required blocks that are made up within one another.
	deepestFill = 6
)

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
		if value := s.path.In(sibling); value != nil && (s.have == nil || typeOf(value) != "object") {
			choices = append(choices, choice{value: value, needs: v.namedBy(value)})
		}
	}
	values, isKnown := s.knownBlock()
	switch kind := s.kind(); {
	case isKnown:
		for _, value := range values {
			choices = append(choices, choice{value: extended(s.have, value), guess: strings.HasSuffix(s.path.Key(0), "elector") && s.path.Key(0) != "nodeSelector"})
		}
		choices = append(choices, sure(emptyLike(s.have))...)
	case len(s.props().Enum) > 0:
		choices = append(choices, sure(lists.Map(s.props().Enum, decoded)...)...)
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
			return untyped.Merged(have, more)
		}
	}
	return more
}

func emptyLike(value any) any {
	return map[string]any{"array": []any{}, "object": object{}}[typeOf(value)]
}

// namedBy lists the spare samples that a value names.
func (v *vocabulary) namedBy(value any) scenario.Objects {
	holder := NewObject("", "", object{"spec": value})
	return lists.Keep(v.spare, func(o scenario.Object) bool { return scenario.Names(holder.Unstructured, o.Unstructured) })
}

var unbounded = regexp.MustCompile(`(?i)port|percent|seconds|minutes|days|millis|weight|priority|timeout|limit`)

func numbers(s slot) (choices []choice) {
	for _, k := range knownScalars {
		if k.name.MatchString(s.path.Key(0)) && strings.Contains(strings.ToLower(s.path.Key(0)), "port") {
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
	if most := props.Maximum; most != nil && (*most <= mostOfAnything || unbounded.MatchString(s.path.Key(0)) && *most < 1<<53) {
		choices = append(choices, sure(int64(*most))...)
	}
	return choices
}

var (
	lastNumber = regexp.MustCompile(`\d+(\D*)$`)
	// versioned fits a value that means the same sort of thing with another number in it.
	versioned = regexp.MustCompile(`^(v?\d+(\.\d+){1,2}([-+_a-zA-Z][\w.+-]*)?|\d+(m|s|h|[KMGT]i?)|\S+:v?\d[\w.-]*)$`)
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
	if address.MatchString(s.path.Key(0)) || strings.Contains(have, "://") || strings.HasPrefix(have, "${FAKE_") {
		return nil
	}
	if versioned.MatchString(have) {
		choices = append(choices, sure(bumped(have))...)
	}
	choices = append(choices, sure(byFormat[s.props().Format]...)...)
	for _, k := range knownScalars {
		if k.name.MatchString(s.path.Key(0)) && slices.ContainsFunc(k.values, s.fits) {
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
	return guesses(cmp.Or(lists.Keep([]any{"example", "1.2.3", "10m", "1Gi", "EXAMPLE", "1", matching(s.props().Pattern)}, s.fits)...))
}

// isKey reports whether a field is the one that tells the items of a list apart.
func isKey(p Path) bool {
	_, inList := p[max(0, len(p)-2)].(int)
	return inList && slices.Contains(itemKeys, p.Key(0))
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
