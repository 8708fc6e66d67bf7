package load

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// difference leaves out where things were written.
func difference(want, got any) string {
	return cmp.Diff(want, got, cmpopts.IgnoreTypes(position{}), cmpopts.IgnoreFields(scenario.Chaos{}, "Experiments"),
		cmp.Transformer("source", func(e scenario.Expr) string { return e.Source }),
		cmp.Transformer("text", func(s scenario.PodSelector) string { return fmt.Sprint(s.Text, s.Labels != nil) }))
}

var awkwardTexts = []string{
	"a", "two words", "", " ", " a", "a ", "true", "no", "N", "null", "~", "12", "0x1f", "1e3", ".5", "2020-01-02", "1:30", "<<", "=", "*", "&a", "!a", "-", "- a", "?", "? a",
	"a: b", "a:", "a, b", "[a]", "{a}", "a #b", "#", "'", `"`, `\`, "%", "@", "`", "|", ">", "---", "a\nb", "a\n", "a\n\n", "\na", " a\nb", "a \n b", "a\n\tb", "a\r\nb",
	"\t", "\x00", "\u00a0a", "a\u0085b", "a\u2028b", "\ufeff", "é😀", "${NAMESPACE}", "a-${FAKE_x}", "${UNKNOWN}", "$", "${",
}

// A generator fills values of any of the scenario's types, whether or not they make sense.
type generator struct{ *rand.Rand }

func pick[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g generator) unstructured(depth int) any {
	switch n := g.IntN(3); {
	case depth > 0 && n == 0:
		return map[string]any{pick(g, awkwardTexts...): g.unstructured(depth - 1), "k": g.unstructured(depth - 1)}
	case depth > 0 && n == 1:
		return []any{g.unstructured(depth - 1), nil, map[string]any{}}
	}
	return pick[any](g, pick(g, awkwardTexts...), pick(g, awkwardTexts...), false, int64(0), int64(-3), 2.0, 0.25, 1e21, 1e-9)
}

func (g generator) fill(t *testing.T, v reflect.Value, depth int) {
	var err error
	switch target := v.Addr().Interface().(type) {
	case *scenario.Duration:
		*target = scenario.Duration(pick(g, 1, time.Microsecond, 1500*time.Millisecond, 10*time.Minute, 70*time.Second, time.Hour))
	case *scenario.Times:
		*target = pick(g, scenario.All, 1, 20)
	case **scenario.Expr:
		*target, err = scenario.NewExpr(pick(g, "true", "!false", "1 < 2 &&\n  'a: #b' != ''", `{"a": [1]} != {}`, "'${NAMESPACE}' != ''"))
	case **scenario.PodSelector:
		*target, err = scenario.ParsePodSelector(pick(g, "*", "web-*", "app=web", "app in (a, b)"))
	case *scenario.Path:
		target.Abs = pick(g, "/a/b/true", "/a/b/c d/e", "/a/f", "/")
	case *scenario.Command:
		*target = scenario.Command{pick(g, "sh", "/a/b/sh", "/bin/sh"), pick(g, awkwardTexts...)}
	case *scenario.Labels:
		*target = scenario.Labels{"tier": pick(g, "", "1")}
	case *scenario.Chaos:
		g.fill(t, reflect.ValueOf(&target.Objects).Elem(), depth)
	case *scenario.Objects:
		for range 1 + g.IntN(2) {
			*target = append(*target, *scenario.NewObjects(&unstructured.Unstructured{Object: map[string]any{"kind": "Widget", "spec": g.unstructured(3)}})...)
		}
	case *resource.Quantity:
		*target = resource.MustParse(pick(g, "1", "100m", "1Gi"))
	case *intstr.IntOrString:
		*target = intstr.Parse(pick(g, "80", "http"))
	case *any:
		*target = g.unstructured(2)
	case enum:
		v.SetString(pick(g, target.Choices()...))
	default:
		g.fillByKind(t, v, depth)
	}
	must(t, err)
}

func (g generator) fillByKind(t *testing.T, v reflect.Value, depth int) {
	filled := func(of reflect.Type) reflect.Value {
		value := reflect.New(of).Elem()
		g.fill(t, value, depth+1)
		return value
	}
	switch v.Kind() {
	case reflect.Struct:
		layout := layoutOf(v.Type())
		for _, key := range layout.keys {
			if g.IntN(2+depth) == 0 {
				g.fill(t, v.FieldByIndex(layout.fields[key]), depth)
			}
		}
	case reflect.Pointer:
		v.Set(filled(v.Type().Elem()).Addr())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 0, 0))
		for range g.IntN(4) {
			v.Set(reflect.Append(v, filled(v.Type().Elem())))
		}
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for range g.IntN(3) {
			v.SetMapIndex(filled(v.Type().Key()), filled(v.Type().Elem()))
		}
	case reflect.String:
		v.SetString(pick(g, awkwardTexts...))
	case reflect.Bool:
		v.SetBool(g.IntN(2) == 0)
	default:
		v.SetInt(g.Int64N(3))
	}
}

func TestWhatIsWrittenReadsTheSame(t *testing.T) {
	for seed := range uint64(500) {
		var want, got scenario.Scenario
		generator{rand.New(rand.NewPCG(seed, 0))}.fill(t, reflect.ValueOf(&want).Elem(), 0)
		want.APIVersion, want.Kind = scenario.APIVersion, "Scenario"
		d := newDecoder()
		d.file, d.standing = "/a/b/s.yaml", true
		text := write(want, encoder{d})
		documents, mistake := parse(d.file, text)
		if mistake != nil {
			t.Fatalf("seed %d: %v in:\n%s", seed, mistake, text)
		}
		d.document(documents[0], &got)
		if diff := difference(want, got); diff != "" || d.err() != nil {
			t.Fatalf("seed %d: %v\n%s\nin:\n%s", seed, d.err(), diff, text)
		}
	}
}

func TestEveryBundledScenarioReadsTheSameOnceWritten(t *testing.T) {
	sources, err := Load([]string{"../../../scenarios"}, Options{
		Chaos: func(*unstructured.Unstructured, []string) (scenario.Experiment, error) {
			return scenario.Experiment{}, nil
		},
		InProcess: bundledControllers(t),
	})
	must(t, err)
	for _, source := range sources {
		derived := derive(t, source, source.Value(), "found/s.yaml")
		want, got := *source.Sample, *derived.Sample
		want.Include, want.KnownFailure, want.ConfigFile, want.Notices = nil, nil, got.ConfigFile, got.Notices
		want.Config, got.Config, want.Kinds, got.Kinds = nil, nil, nil, nil
		if diff := difference(want, got); diff != "" {
			t.Errorf("%s: %s", source.ID(), diff)
		}
		equal(t, "the text, written again", string(derive(t, derived, derived.Value(), "found/s.yaml").Text()), string(derived.Text()))
	}
}

// bundledControllers names them all, so that their program need not be built.
func bundledControllers(t *testing.T) (names []string) {
	configs, err := filepath.Glob("../../../scenarios/*/unsettle.yaml")
	must(t, err)
	for _, path := range configs {
		for _, controller := range newDecoder().readKind(scenario.Path{Abs: path}, "Config")[0].get("controllers").Content {
			names = append(names, valueOf(controller, "name").Value)
		}
	}
	return names
}

func BenchmarkDerive(b *testing.B) {
	tree{"s.yaml": scenarioHead + "steps:\n- apply: " + configMap("a") + "- assert: get('ConfigMap', 'a') != null\n- inject: {name: f, match: {verb: update, resource: pods}, do: reject}\n"}.enter(b)
	sources, err := Load([]string{"s.yaml"}, Options{})
	for err == nil && b.Loop() {
		_, err = sources[0].Derive(sources[0].Value(), "found.yaml")
	}
	if err != nil {
		b.Fatal(err)
	}
}
