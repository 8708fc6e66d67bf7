package load

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

func TestTheCheckedInSchemaIsCurrent(t *testing.T) {
	if text, err := os.ReadFile("../../../schema/unsettle.json"); err != nil || !bytes.Equal(text, Schema()) {
		t.Errorf("schema/unsettle.json is out of date; run `make schema` (read error: %v)", err)
	}
}

func TestEveryDescriptionIsOfAKey(t *testing.T) {
	for owner, keys := range descriptions {
		described := definitions{}.ofStruct(owner)
		if len(described.AnyOf) > 0 {
			described = described.AnyOf[0]
		}
		for key, want := range keys {
			equal(t, owner.Name()+"."+key, described.Properties[key].Description, want)
		}
	}
}

// validator returns a function that checks a document as an editor sees it, with its variables in place.
func validator(t *testing.T) func(document) error {
	t.Helper()
	compiler := jsonschema.NewCompiler()
	text, err := jsonschema.UnmarshalJSON(bytes.NewReader(Schema()))
	if err == nil {
		err = compiler.AddResource("unsettle.json", text)
	}
	if err != nil {
		t.Fatal(err)
	}
	schema := compiler.MustCompile("unsettle.json")
	return func(doc document) error {
		return schema.Validate((&files{}).decoder(keepRunVar).unstructured(doc.root))
	}
}

func TestTheSchemaAcceptsEveryBundledFile(t *testing.T) {
	validate, seen := validator(t), map[string]bool{}
	for _, root := range []string{"../../../scenarios", "../../../e2e/testdata"} {
		err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !isYAML(entry.Name()) {
				return err
			}
			text, err := readFile(path)
			documents, mistake := parse(path, text)
			if mistake != nil && mayHoldScenario.Match(text) {
				return mistake
			}
			for _, doc := range documents {
				if doc.isOurs() {
					seen[doc.text("kind")] = true
					if err := validate(doc); err != nil {
						t.Errorf("%s: %v", doc.pos(), err)
					}
				}
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	equal(t, "the number of kinds seen", len(seen), 3)
}

func TestTheSchemaAgreesWithTheDecoder(t *testing.T) {
	validate := validator(t)
	step := func(text string) string { return scenarioHead + "vars: {N: 2}\nsteps: [" + text + "]" }
	for text, want := range map[string]bool{
		step("{settle: }"):                                     true,
		step("{controller: Restart}"):                          true,
		step("{controller: {do: stop, replica: ${N}}}"):        true,
		step("{apply: [a.yaml, {kind: Pod}], refused: 409}"):   true,
		step("{inject: {times: all, for: 1m30s, by: 0.5}}"):    true,
		step("{inject: {times: '${N}', for: '${N}s'}}"):        true,
		step("{await: {pod: {app: web}}}"):                     true,
		scenarioHead + "labels: [slow]":                        true,
		configHead + "manifests: [a, {command: [helm]}]":       true,
		configHead + "controllers: [{env: {A: 1, B: true}}]":   true,
		configHead + "admission: [{containers: [{name: a}]}]":  true,
		scenarioHead + "step: []":                              false,
		step("{setle: {}}"):                                    false,
		step("{controller: reboot}"):                           false,
		step("{controller: {do: stop, replica: two}}"):         false,
		step("{apply: {metadata: {}}}"):                        false,
		step("{apply: []}"):                                    false,
		step("{assert: {expr: 'true', whithin: 1s}}"):          false,
		step("{inject: {match: {resources: pods}}}"):           false,
		step("{inject: {times: 0}}"):                           false,
		step("{inject: {for: soon}}"):                          false,
		configHead + "steps: []":                               false,
		configHead + "controllers: [{command: ./manager}]":     false,
		configHead + "controllers: [{race: yes please}]":       false,
		configHead + "fakes: [{http: {rotes: []}}]":            false,
		configHead + "admission: [{containers: [{imgae: a}]}]": false,
		invariantsHead + "invariants: [{eventual: 'true'}]":    false,
	} {
		tree{"a.yaml": configMap("a")}.enter(t)
		documents, mistake := parse("file.yaml", []byte(text))
		if mistake != nil {
			t.Fatal(mistake)
		}
		doc, d := documents[0], (&files{contents: map[string]content{}}).decoder(sampleRunVars)
		d.declare(doc)
		d.document(doc, map[string]any{"Scenario": &scenario.Scenario{}, "Config": &scenario.Config{}, "Invariants": &invariantsFile{}}[doc.text("kind")])
		if err := validate(doc); (err == nil) != want || (d.err() == nil) != want {
			t.Errorf("%s\nwant valid = %v; the schema says: %v\nthe decoder says: %v", text, want, err, d.err())
		}
	}
}
