package expr

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync/atomic"

	"github.com/google/cel-go/common/types"
	"google.golang.org/protobuf/types/known/structpb"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// A template is CEL between these marks, in any text of a value.
const templateOpen, templateClose = "${{", "}}"

// Templates compiles those in an unstructured value.
func Templates(value any) (programs []*Program, err error) {
	_, err = replaceTemplates(value, func(p *Program) (any, error) {
		programs = append(programs, p)
		return nil, nil
	})
	return programs, err
}

// Expand returns a copy of an unstructured value, with what its templates yield. A text
// that is one template and no more becomes a value of any type. What is missing is null.
func Expand(value any, vars Vars) (any, error) {
	return replaceTemplates(value, func(p *Program) (any, error) { return p.asJSON(vars) })
}

// Text writes a value as it stands within a text: null as nothing, and all but a string as JSON.
func Text(value any) string {
	if text, ok := value.(string); ok || value == nil {
		return text
	}
	text, _ := json.Marshal(value) // unstructured values always marshal
	return string(text)
}

func replaceTemplates(value any, yield func(*Program) (any, error)) (_ any, err error) {
	switch value := value.(type) {
	case string:
		return replaceInText(value, yield)
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			if items[i], err = replaceTemplates(item, yield); err != nil {
				return nil, err
			}
		}
		return items, nil
	case map[string]any:
		fields := make(map[string]any, len(value))
		for key, field := range value {
			if fields[key], err = replaceTemplates(field, yield); err != nil {
				return nil, err
			}
		}
		return fields, nil
	}
	return value, nil
}

func replaceInText(text string, yield func(*Program) (any, error)) (any, error) {
	var done strings.Builder
	for first := true; ; first = false {
		before, rest, found := strings.Cut(text, templateOpen)
		done.WriteString(before)
		if !found {
			return done.String(), nil
		}
		program, after, err := cutTemplate(rest)
		if err != nil {
			return nil, err
		}
		value, err := yield(program)
		if err != nil || first && before == "" && after == "" {
			return value, err
		}
		done.WriteString(Text(value))
		text = after
	}
}

// cutTemplate ends a template at the first mark before which it compiles, as CEL has braces of its own.
func cutTemplate(text string) (program *Program, after string, err error) {
	for end := range len(text) {
		if !strings.HasPrefix(text[end:], templateClose) {
			continue
		}
		source := strings.TrimSpace(text[:end])
		shared, mistake := compile(source)
		if mistake == nil {
			own := *shared
			own.exhausted = &atomic.Bool{}
			return &own, text[end+len(templateClose):], nil
		}
		err = cmp.Or(err, fmt.Errorf("%q: %w", source, mistake))
	}
	return nil, "", cmp.Or(err, fmt.Errorf("a %s has no %s", templateOpen, templateClose))
}

// asJSON evaluates the expression as JSON would have it.
func (p *Program) asJSON(vars Vars) (value any, err error) {
	result, err := p.eval(p, vars)
	if errors.Is(err, ErrMissing) || result == types.OptionalNone {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	native, err := result.ConvertToNative(reflect.TypeFor[*structpb.Value]())
	if err != nil {
		return nil, fmt.Errorf("%q yields %s, which JSON has no form for", p.Source, result.Type().TypeName())
	}
	text, err := json.Marshal(native.(*structpb.Value).AsInterface())
	if err == nil {
		err = utiljson.Unmarshal(text, &value) // which makes whole numbers ints again
	}
	return value, err
}
