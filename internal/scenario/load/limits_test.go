package load

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// numbered repeats text n times, with the count in place of # and the one before in place of @.
func numbered(n int, format string) string {
	var text strings.Builder
	for i := range n {
		text.WriteString(strings.NewReplacer("#", fmt.Sprint(i+1), "@", fmt.Sprint(i)).Replace(format))
	}
	return text.String()
}

func pastLimits() map[string]struct{ text, want string } {
	const good = scenarioHead + oneStep
	long := strings.Repeat("x", 1<<20)
	return map[string]struct{ text, want string }{
		"alias cycle":      {"&a [*a]", "s.yaml:1: this is nested over 200 levels deep"},
		"merge cycle":      {"&a {<<: *a}", "s.yaml:1: this is nested over 200 levels deep"},
		"nesting":          {"\n" + strings.Repeat("[", 201) + strings.Repeat("]", 201), "s.yaml:2: this is nested over 200 levels deep"},
		"endless nesting":  {"\n" + strings.Repeat("[", 1<<20), "s.yaml:2: not valid YAML: exceeded max depth"},
		"aliases":          {"a0: &a0 x\n" + numbered(40, "a#: &a# [*a@, *a@]\n"), "s.yaml:17: aliases add over 250000 values"},
		"aliases in parts": {strings.Repeat("--- [&a0 x, "+numbered(15, "&a# [*a@, *a@], ")+"]\n", 999), "s.yaml:2: aliases add over 250000 values"},
		"aliased text":     {"[&a " + long + strings.Repeat(", *a", 999) + "]", "s.yaml:1: aliases add over 250000 values or 16 MiB"},
		"variables": {
			strings.Repeat(good+"vars: {"+numbered(40, "V#: '${V@}${V@}', ")+"V0: x}\n---\n", 99),
			"s.yaml:4: V14 expands to over 100000 other variables",
		},
		"variable chain": {good + "vars: {" + numbered(9999, "V#: '${V@}', ") + "V0: x}", "s.yaml:4: V200 leads through over 200 other variables"},
		"variable text": {
			good + "vars: {A: " + long + "}\ndescription: " + strings.Repeat("${A}", 999),
			"s.yaml:4: with A, variables add over 16 MiB to the scenario",
		},
		"CEL": {scenarioHead + "steps: [{assert: " + strings.Repeat("true && ", 9999) + "true}]", "s.yaml:3: bad CEL: it is longer than 10000 bytes"},
	}
}

func TestLimits(t *testing.T) {
	for name, tc := range pastLimits() {
		t.Run(name, func(t *testing.T) { wantMistakes(t, refusal(t, tree{"s.yaml": tc.text}), tc.want) })
	}
}

// faultySteps has three mistakes in each four steps.
func faultySteps(n int) string {
	return scenarioHead + "steps:\n" + numbered(n/4, `  - inject: {name: fault-#, match: {verb: get}, do: reject}
  - heal: fautl-#
  - setle: {}
  - apply: {apiVersion: v1, kind: Pod, metadata: {name: p#}, spec: {contaners: []}}
`)
}

func TestThousandsOfMistakesAreAllReported(t *testing.T) {
	equal(t, "the number of mistakes", strings.Count(refusal(t, tree{"s.yaml": faultySteps(4000)}).Error(), "did you mean"), 3000)
}

func TestFailedCommandRunsOnce(t *testing.T) {
	tree{
		"unsettle.yaml": configHead + oneController + "vars: {A: a}\nmanifests: [{command: [sh, -c, 'printf x >> runs; false']}]\nmask: ['${A}']",
		"1.yaml":        scenarioHead + oneStep, "2.yaml": scenarioHead + oneStep + "vars: {A: b}",
	}.enter(t)
	if _, err := Load([]string{"."}, Options{Output: output}); err == nil {
		t.Error("accepted, want the command's failure")
	}
	runs, err := os.ReadFile("runs")
	must(t, err)
	equal(t, "runs", string(runs), "x")
}

func benchmarkLoad(b *testing.B, name string, files tree, refused bool) {
	b.Run(name, func(b *testing.B) {
		files.enter(b)
		b.ReportAllocs()
		for b.Loop() {
			if _, err := Load([]string{"s.yaml"}, Options{Output: output}); (err != nil) != refused {
				b.Fatalf("got %v, want a refusal: %t", err, refused)
			}
		}
	})
}

func BenchmarkRefusal(b *testing.B) {
	for name, tc := range pastLimits() {
		benchmarkLoad(b, name, tree{"s.yaml": tc.text}, true)
	}
	benchmarkLoad(b, "7500 mistakes", tree{"s.yaml": faultySteps(10_000)}, true)
	benchmarkLoad(b, "5000 in CEL", tree{"s.yaml": scenarioHead + "steps:\n" + numbered(2500, "  - assert: get('Pod', 'p#').spce == 1\n  - assert: 1 + + #\n")}, true)
}

func BenchmarkLoad(b *testing.B) {
	largeCRD := strings.Replace(notebookCRD, "            status:",
		numbered(20_000, "            field#:\n              type: string\n              description: "+strings.Repeat("some text ", 16)+"\n")+"            status:", 1)
	for _, n := range []int{1000, 10_000} {
		steps := numbered(n/4, "  - inject: {name: f#, match: {resource: pods}, do: reject}\n  - heal: f#\n"+
			"  - assert: get('ConfigMap', 'c#') == null\n  - apply: "+configMap("c#"))
		benchmarkLoad(b, fmt.Sprint(n, " steps"), tree{"s.yaml": scenarioHead + "steps:\n" + steps}, false)
		benchmarkLoad(b, fmt.Sprint(n, " scenarios"), tree{"s.yaml": numbered(n, scenarioHead+"name: s#\n"+oneStep+"---\n")}, false)
	}
	benchmarkLoad(b, "100 scenarios on a 5 MB CRD", tree{"crd.yaml": largeCRD, "s.yaml": numbered(100, scenarioHead+"name: s#\nsteps:\n  - apply: "+notebook("")+"---\n")}, false)
}
