package redact

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/untyped"
)

const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"

// A place says what is known of a value from where it stands.
type place struct {
	key string
	// secret is set on a value to hide, and encoded if it is written in base64.
	secret, encoded bool
	// secretObject is set on a Secret, or on a patch of one.
	secretObject bool
	// outside is set within what a fake was sent, said or holds.
	outside bool
	// tokens is set within a TokenRequest or a TokenReview.
	tokens bool
	// isKey is set for the key of a map.
	isKey bool
}

func (at place) decode(value string) string {
	if at.encoded {
		if plain, err := base64.StdEncoding.DecodeString(value); err == nil {
			return string(plain)
		}
	}
	return value
}

func (at place) field(key string) place {
	in := place{key: key, secret: at.secret, encoded: at.encoded, outside: at.outside, tokens: at.tokens}
	switch {
	case at.secretObject && (key == "data" || key == "stringData"):
		in.secret, in.encoded = true, key == "data"
	case at.outside && (key == "credentials" || credentialName.MatchString(key)), at.tokens && key == "token":
		in.secret = true
	}
	return in
}

// A rewriter returns what is to stand in place of a text.
type rewriter func(at place, value string) string

// text rewrites a text of whose place nothing is known.
func (do rewriter) text(value string) string { return do(place{}, value) }

func (do rewriter) inPlace(fields ...*string) {
	for _, field := range fields {
		*field = do.text(*field)
	}
}

// visit copies an unstructured value, with each text as do has it. Keys go in order, so that
// secrets get the same numbers each time.
func visit(value any, at place, do rewriter) any {
	switch value := value.(type) {
	case map[string]any:
		if value == nil {
			return value
		}
		at.secretObject = at.secretObject || (value["kind"] == "Secret" && value["apiVersion"] == "v1")
		at.tokens = at.tokens || value["kind"] == "TokenRequest" || value["kind"] == "TokenReview"
		fields := make(map[string]any, len(value))
		for _, key := range slices.Sorted(maps.Keys(value)) {
			in := at.field(key)
			if key == "value" && !in.secret { // of a variable, a header, a JSON patch or the field around it
				in.key = cmp.Or(untyped.Text(value, "name"), untyped.Text(value, "path"), at.key, key)
			}
			fields[do(place{isKey: true}, key)] = visit(value[key], in, do)
		}
		return fields
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			if op, _ := item.(map[string]any); at.secretObject && op["op"] != nil {
				items[i] = visitOperation(op, do)
			} else {
				items[i] = visit(item, at, do)
			}
		}
		return items
	case int64, float64:
		if at.secret {
			text, _ := json.Marshal(value) // it was decoded from JSON
			return do(at, string(text))
		}
	case string:
		if at.key == lastApplied {
			return visitJSON(value, do)
		}
		// A Secret's body that could not be decoded is secret as a whole.
		at.secret = at.secret || at.secretObject
		return do(at, value)
	}
	return value
}

// visitOperation copies one operation of a JSON patch of a Secret.
func visitOperation(op map[string]any, do rewriter) any {
	at := place{secretObject: true}
	for _, key := range strings.Split(untyped.Text(op, "path"), "/")[1:] {
		at = at.field(strings.NewReplacer("~1", "/", "~0", "~").Replace(key))
	}
	op = maps.Clone(op)
	if value, ok := op["value"]; ok {
		op["value"] = visit(value, at, do)
	}
	return op
}

// visitJSON looks into an object that is written as text.
func visitJSON(text string, do rewriter) string {
	var object map[string]any
	if json.Unmarshal([]byte(text), &object) != nil {
		return do(place{secret: true}, text)
	}
	changed := false
	copied := visit(object, place{}, func(at place, value string) string {
		now := do(at, value)
		changed = changed || now != value
		return now
	})
	if !changed {
		return text
	}
	encoded, _ := json.Marshal(copied) // it was decoded from JSON
	return string(encoded)
}

// visitEntry copies an entry, with every text that comes from a scenario, an object or a program as do has it.
func visitEntry(e history.Entry, do rewriter) history.Entry {
	switch {
	case e.Step != nil:
		e.Step = new(*e.Step)
		do.inPlace(&e.Step.Text, &e.Step.Broken, &e.Step.Differs, &e.Step.Unmet)
	case e.Revision != nil:
		e.Revision = new(*e.Revision)
		e.Revision.Object = visitObject(e.Revision.Object, do)
	case e.Request != nil:
		e.Request = visitRequest(*e.Request, do)
	case e.Fault != nil:
		e.Fault = new(*e.Fault)
		do.inPlace(&e.Fault.Target)
	case e.Process != nil:
		e.Process = new(*e.Process)
		do.inPlace(&e.Process.Detail)
	case e.Fake != nil:
		e.Fake = new(*e.Fake)
		e.Fake.State = visit(e.Fake.State, place{outside: true}, do).(map[string]any)
	}
	return e
}

func visitObject(object *unstructured.Unstructured, do rewriter) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: visit(object.Object, place{}, do).(map[string]any)}
}

func visitRequest(r history.Request, do rewriter) *history.Request {
	body := place{
		secretObject: r.Group == "" && r.Resource == "secrets", outside: r.Fake != "",
		tokens: r.Subresource == "token" || r.Resource == "tokenreviews",
	}
	r.Object = visit(r.Object, body, do)
	do.inPlace(&r.Name, &r.Path, &r.GenerateName)
	r.Deletes = lists.Map(r.Deletes, do.text)
	do.inPlace(&r.Host, &r.Pod)
	r.Command = lists.Map(r.Command, do.text)
	r.Query = maps.Clone(r.Query)
	for _, key := range slices.Sorted(maps.Keys(r.Query)) {
		r.Query[key] = do(body.field(key), r.Query[key])
	}
	if r.Answer != nil {
		a := *r.Answer
		a.Reply = visit(a.Reply, body, do)
		do.inPlace(&a.Message)
		a.Invalid = slices.Clone(a.Invalid)
		for i := range a.Invalid {
			do.inPlace(&a.Invalid[i].Message)
		}
		r.Answer = &a
	}
	return &r
}
