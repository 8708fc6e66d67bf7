package values

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/untyped"
)

func parse(t *testing.T, text string) scenario.Object {
	t.Helper()
	u := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), &u.Object); err != nil {
		t.Fatal(err)
	}
	return scenario.Object{Unstructured: u}
}

// editsOf returns a Thing with the given spec, and what the hunt makes of it under the given schema for the spec.
func editsOf(t *testing.T, v vocabulary, schema, spec string) (scenario.Object, []Edit) {
	t.Helper()
	crd := parse(t, `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: things.example.com},
		spec: {group: example.com, scope: Namespaced, names: {kind: Thing, plural: things},
		versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: `+schema+`}}}}]}}`)
	known, err := kinds.Known([]*unstructured.Unstructured{crd.Unstructured})
	if err != nil {
		t.Fatal(err)
	}
	thing := parse(t, `{apiVersion: example.com/v1, kind: Thing, metadata: {name: a}, spec: `+spec+`}`)
	return thing, v.edits(thing, known.SchemaIn(thing.GroupVersionKind()))
}

func TestValuesForAField(t *testing.T) {
	for _, c := range []struct {
		name, field, schema, have string
		// want has a ? before each guess.
		want string
	}{
		{"an enum", "mode", `{type: string, enum: [a, b, c]}`, "a", `"b" unset "c"`},
		{"a switch with a default", "fast", `{type: boolean, default: true}`, "null", `false`},
		{"a count within its bounds", "replicas", `{type: integer, minimum: 1, maximum: 3}`, "1", `2 unset 3`},
		{"a count with no bound stays small", "replicas", `{type: integer, maximum: 100000}`, "null", `2 0 1`},
		{"a version", "version", `{type: string}`, "v1.2.9", `"v1.2.10" unset`},
		{"a version with a suffix", "version", `{type: string}`, "8.0.36-28.1", `"8.0.36-28.2" unset`},
		{"a range of addresses is no version", "allow", `{type: string}`, "10.0.0.1/32", `?"10.0.0.1/33" unset`},
		{"nor is one address", "peer", `{type: string}`, "10.0.0.255", `?"10.0.0.256" unset`},
		{"a format", "expires", `{type: string, format: date}`, "null", `"2040-01-01"`},
		{"a pattern", "code", `{type: string, pattern: "^[A-Z]{2}-[0-9]+$"}`, "null", `?"AA-1"`},
		{"a word of unknown meaning", "flavour", `{type: string}`, "mint", `?"mint2" unset`},
		{"no address is made up", "endpoint", `{type: string}`, "null", ``},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, edits := editsOf(t, vocabulary{}, fmt.Sprintf("{type: object, properties: {%s: %s}}", c.field, c.schema), strings.Replace(fmt.Sprintf("{%s: %s}", c.field, c.have), c.field+": null", "", 1))
			var values []string
			for _, e := range edits {
				if e.Path.String() == "spec."+c.field {
					values = append(values, map[bool]string{true: "?"}[e.Guess]+Brief(e.Value))
				}
			}
			if got := strings.Join(values, " "); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestAFieldComesWithItsBlockAndWhatItNames(t *testing.T) {
	thing, edits := editsOf(t, vocabulary{}, `{type: object, properties: {backup: {type: object, required: [secretName],
		properties: {enabled: {type: boolean}, secretName: {type: string}, keep: {type: integer}}}}}`, "{}")
	e := edits[slices.IndexFunc(edits, func(e Edit) bool { return e.Path.String() == "spec.backup.keep" })]
	want := object{"backup": object{"enabled": true, "secretName": "extra", "keep": int64(2)}}
	if got := Edited(thing, e).Object["spec"]; !reflect.DeepEqual(got, want) || len(e.Needs) != 1 || e.Needs[0].GetKind() != "Secret" {
		t.Errorf("got %v with %v, want %v with a Secret", got, e.Needs, want)
	}
}

func TestWithNoSchemaTheSamplesOwnFieldsVary(t *testing.T) {
	v := vocabulary{siblings: []object{{"spec": object{"tier": "gold"}}}}
	_, edits := editsOf(t, v, `{type: object, x-kubernetes-preserve-unknown-fields: true}`, "{size: 1, tier: free, tls: {strict: false}}")
	for _, want := range []string{"spec.size: 2", `spec.tier: "gold"`, "spec.tls.strict: true", "no spec.tls"} {
		if !slices.ContainsFunc(edits, func(e Edit) bool { return e.String() == want }) {
			t.Errorf("no %s among %v", want, edits)
		}
	}
}

func TestTheStatusOfAnEmbeddedObjectIsNoInput(t *testing.T) {
	const phase = `status: {type: object, properties: {phase: {type: string, enum: [a, b]}}}`
	_, edits := editsOf(t, vocabulary{}, `{type: object, properties: {
		child: {type: object, properties: {spec: {type: object, properties: {fast: {type: boolean}}}, `+phase+`}},
		page: {type: object, properties: {`+phase+`}}}}`, `{}`)
	paths := lists.Map(edits, func(e Edit) string { return e.Path.String() })
	for path, want := range map[string]bool{"spec.child.spec.fast": true, "spec.child.status.phase": false, "spec.page.status.phase": true} {
		if slices.Contains(paths, path) != want {
			t.Errorf("%s is varied: %v, want %v", path, !want, want)
		}
	}
}

func TestAnOptionalPodTemplateIsLeftOutAsAGuess(t *testing.T) {
	_, edits := editsOf(t, vocabulary{}, `{type: object, x-kubernetes-preserve-unknown-fields: true}`, "{size: 1, worker: {template: {spec: {containers: [{name: a, image: b}]}}}}")
	guesses := map[string]bool{}
	for _, e := range lists.Keep(edits, func(e Edit) bool { return e.DropsABlock }) {
		guesses[e.Path.String()] = e.Guess
	}
	if want := map[string]bool{"spec": false, "spec.worker": false, "spec.worker.template": true}; !maps.Equal(guesses, want) {
		t.Errorf("left out %v, want %v", guesses, want)
	}
}

func TestAHugeSchemaGivesBoundedEditsFromTheTop(t *testing.T) {
	block := "{type: boolean}"
	for range 4 {
		var fields []string
		for i := range 12 {
			fields = append(fields, fmt.Sprintf("f%d: %s", i, block))
		}
		block = "{type: object, properties: {top: {type: boolean}, " + strings.Join(fields, ", ") + "}}"
	}
	_, edits := editsOf(t, vocabulary{}, block, "{f9: {f9: {f9: {f9: true}}}}")
	if len(edits) != maxEdits || !MayOmitFields(edits) || MayOmitFields(edits[:30]) {
		t.Errorf("got %d edits", len(edits))
	}
	for field, among := range map[string]int{"spec.top": 30, "spec.f9.f9.f9.f9": maxEdits} {
		if !slices.ContainsFunc(edits[:among], func(e Edit) bool { return e.Path.String() == field }) {
			t.Errorf("%s is not among the first %d edits", field, among)
		}
	}
}

func TestEveryEditIsOneMergePatchAway(t *testing.T) {
	thing, edits := editsOf(t, vocabulary{}, `{type: object, x-kubernetes-preserve-unknown-fields: true}`,
		`{size: 1, labels: {a: b}, users: [{name: ann, admin: true}, {name: bo}], tls: {strict: false}}`)
	before := thing.DeepCopy()
	for _, e := range edits {
		to := Edited(thing, e).Object
		if got := untyped.Merged(thing.Object, MergePatch(thing.Object, to)); !reflect.DeepEqual(got, to) {
			t.Errorf("%s: got %v, want %v", e, got, to)
		}
	}
	if len(edits) < 10 || !reflect.DeepEqual(before.Object, thing.Object) {
		t.Errorf("%d edits left the sample as %v", len(edits), thing.Object)
	}
}

func TestBatchesKeepApartWhatWouldInterfere(t *testing.T) {
	at := func(guess bool, keys ...any) Edit { return Edit{Path: keys, Value: "x", Guess: guess} }
	got := fmt.Sprint(Batches([]Edit{at(false, "a"), at(false, "a", "b"), at(true, "c"), at(false, "d")}))
	if want := `[[a: "x" d: "x"] [a.b: "x"] [c: "x"]]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestMatchingFitsItsPattern(t *testing.T) {
	for _, pattern := range []string{`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`, `^(\d+(ms|s|m))+$`, `^arn:aws:iam::\d{12}:role/.+$`, `^(north|south)$`} {
		if text, _ := matching(pattern).(string); !regexp.MustCompile(pattern).MatchString(text) {
			t.Errorf("%q does not fit %s", text, pattern)
		}
	}
}

func TestKnownBlockIn(t *testing.T) {
	for path, want := range map[string]string{
		"spec.web.resources.limits.cpu": "spec.web resources", "spec.groups[a].tolerations[0].key": "spec.groups[a] tolerations", "spec.web.port": " ",
	} {
		if parent, name, _ := KnownBlockIn(path); parent+" "+name != want {
			t.Errorf("%s: got %s and %s", path, parent, name)
		}
	}
}

func TestEditsToLongValuesHaveNamesOfTheirOwn(t *testing.T) {
	image := "registry.example.com/" + strings.Repeat("team/", 30) + "app:"
	old := Edit{Path: Path{"spec", "image"}, Value: image + "1"}
	next := Edit{Path: old.Path, Value: image + "2"}
	if old.String() == next.String() {
		t.Errorf("both are called %s, so a hunt would try only one", old)
	}
}
