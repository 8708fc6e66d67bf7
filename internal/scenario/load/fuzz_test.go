package load

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

const busyScenario = scenarioHead + `vars: {A: 1, B: "${A}s"}
labels: [slow]
ignore: [status.heartbeat]
kubelet: {pace: timed, every: ${B}}
admission: [{pod: {app: a}, containers: [{name: c, image: i, resources: {limits: {cpu: 1}}}]}]
fakes:
  - {name: db, http: {routes: [{name: get, path: "/a/{id}", reply: {code: 200, body: {a: yes}}}]}}
steps:
  - inject: &f {name: f, match: {fake: db, op: get}, do: respond, code: 500, for: 2}
  - inject: {<<: *f, name: g}
  - await: {fault: f, times: ${A}}
  - assert: {resource: {kind: pods, status: {conditions: [{type: Ready}]}}, within: 1m}
invariants:
  - {name: i, after: {verb: create}, never: {resource: pods/status, where: trigger.name == request.name}}
`

// FuzzLoad checks that any text is either refused with a place, or can be bound, described and written out again.
func FuzzLoad(f *testing.F) {
	for _, seed := range []string{"", "- a", "&a [*a]", "{<<: 1}", exampleScenario, scenarioHead + oneStep, jsonScenario, pastedScenario, busyScenario, scenarioHead + "steps: [{!!null settle: {}}]"} {
		f.Add(seed)
	}
	for _, key := range stepKeys {
		for _, value := range []string{"", "''", "[]", "{}", "[~]", "1", "{resource: }", "{match: {pod: }, do: kill, name: a}"} {
			f.Add(scenarioHead + "steps:\n  - " + key + ": " + value + "\n")
		}
	}
	dir := f.TempDir()
	file := filepath.Join(dir, "s.yaml")
	for name, text := range (tree{
		"unsettle.yaml": configHead + oneController + "manifests: [crd.yaml]", "crd.yaml": notebookCRD,
		"notebook.yaml": notebook(""), "invariants.yaml": invariantsHead,
	}) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			f.Fatal(err)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		sources, err := Load([]string{file}, Options{Config: filepath.Join(dir, "unsettle.yaml")})
		if err != nil && !strings.Contains(err.Error(), ": ") {
			t.Errorf("the mistake has no place: %v", err)
		}
		for _, source := range sources {
			s, err := source.Bind(sampleRunVars)
			if err != nil {
				t.Fatalf("loaded, but cannot be bound: %v", err)
			}
			for _, step := range s.Steps {
				equal(t, step.Pos.String()+" is a settle step", step.String() == "settle", step.Pos.Has("settle"))
			}
			again, err := source.Derive(source.Value(), file)
			if err != nil {
				t.Fatalf("loaded, but not once written back: %v", err)
			}
			equal(t, "what was written back", describe(again.Sample), describe(s))
		}
	})
}

func newDecoder() *decoder { return newFiles(Options{}).decoder(sampleRunVars) }

// FuzzJSON checks that an object means what it does to a JSON decoder.
func FuzzJSON(f *testing.F) {
	for _, seed := range []string{jsonScenario, "{\"a\": \"\u0085\"}", `{"a": ["\ud83d\ude00", "\\/", "\u0000", true, null, {"<<": "yes"}]}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var want map[string]any
		if json.Unmarshal([]byte(text), &want) != nil || want == nil || !utf8.ValidString(text) {
			return
		}
		documents, mistake := parse("f.json", []byte(text))
		if mistake != nil {
			return // YAML bounds the length of a key, for one
		}
		d := newDecoder()
		encoded, err := json.Marshal(d.unstructured(documents[0].root))
		if d.err() != nil || len(d.used) > 0 {
			return
		}
		var got map[string]any
		if err != nil || json.Unmarshal(encoded, &got) != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("read %s (%v), want %v", encoded, err, want)
		}
	})
}

// FuzzVars checks that expansion ends, and leaves text alone that has no variable of ours.
func FuzzVars(f *testing.F) {
	f.Add("${A} ${HOME} $B ${", "${B}${B}", "${PORT_a}")
	f.Add("${A}", "${B}", "${A}")
	f.Add("${a-b}}$${C}", "", "")
	f.Fuzz(func(t *testing.T, text, a, b string) {
		if strings.ContainsAny(text+a+b, varOpen+varClose) {
			return
		}
		scalar := func(text string) *yaml.Node {
			return &yaml.Node{Kind: yaml.ScalarNode, Value: string(markVars([]byte(text)))}
		}
		d := newDecoder()
		d.vars["A"], d.vars["B"] = declared{value: scalar(a)}, declared{value: scalar(b)}
		got, replaced := d.expand(scalar(text)), false
		for name := range d.used {
			replaced = replaced || name == "A" || name == "B" || isRunVar(name)
		}
		if !replaced {
			equal(t, "the text", got, text)
		} else if utf8.ValidString(text+" "+a+" "+b) && strings.ContainsAny(got, varOpen+varClose) {
			t.Errorf("%q still has a marked variable", got)
		}
	})
}

// FuzzDuration checks that what is accepted is above zero, and reads the same once printed.
func FuzzDuration(f *testing.F) {
	for _, seed := range []string{"30", "30s", "1m30s", ".5", "-1", "1e9", "NaN", "0x10", "9999999999999"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var got scenario.Duration
		d := newDecoder()
		if d.duration(&yaml.Node{Kind: yaml.ScalarNode, Value: text}, &got); d.err() != nil {
			return
		}
		if again, err := scenario.ParseDuration(time.Duration(got).String()); got <= 0 || err != nil || again != got {
			t.Errorf("%q is %v, and then %v (%v)", text, got, again, err)
		}
	})
}

// FuzzPodSelector checks that an accepted selector picks the same pods as the text that describes it.
func FuzzPodSelector(f *testing.F) {
	for _, seed := range []string{"web-*", "app=web", "app!=web,a in (b)", "{app: web}", "{matchLabels: {app: db}}", "{app:web}", "app in (web)", "{labels: }", "'a['"} {
		f.Add(seed)
	}
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "web-0", Labels: map[string]string{"app": "web"}}}
	f.Fuzz(func(t *testing.T, text string) {
		documents, _ := parse("f.yaml", []byte(text))
		for _, doc := range documents {
			var selector, again scenario.PodSelector
			d := newDecoder()
			if d.podSelector(doc.root, &selector); d.err() != nil {
				continue
			}
			if d.podSelector(&yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: selector.Text}, &again); d.err() != nil {
				t.Fatalf("%q is accepted, but not as %q: %v", text, selector.Text, d.err())
			}
			equal(t, "whether "+selector.Text+" fits", again.Fits(pod), selector.Fits(pod))
		}
	})
}
