package harness_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsettle-k8s/unsettle/controllers/notebook/api"
	"github.com/unsettle-k8s/unsettle/harness"
	"github.com/unsettle-k8s/unsettle/internal/report"
)

func TestSuitesAddUpInOneReport(t *testing.T) {
	options := inProcess
	options.Out = t.TempDir()
	t.Run("first", func(t *testing.T) { harness.Test(t, options, "testdata") })
	first, err := report.Read(options.Out)
	if err != nil || len(first.Results) == 0 {
		t.Fatalf("got %+v, %v", first, err)
	}
	t.Run("second", func(t *testing.T) { harness.Test(t, options, "testdata") })
	both, err := report.Read(options.Out)
	if err != nil {
		t.Fatal(err)
	}
	dirs := map[string]bool{}
	for _, result := range both.Results {
		dirs[result.Dir] = true
		if _, err := result.Open(); err != nil {
			t.Error(err)
		}
	}
	if len(dirs) != 2*len(first.Results) {
		t.Errorf("the report has the runs %v, want twice %d", dirs, len(first.Results))
	}
}

func TestText(t *testing.T) {
	got, err := harness.Scenario{Name: "all", YAML: "deadline: 5s\n", Steps: []harness.Step{
		harness.Inject(harness.Fault{Name: "f", Match: harness.Match{Verb: "write"}, Do: "reject", Times: -1}),
		harness.Apply(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "a"}}),
		harness.Await("f"), harness.Heal("f"), harness.Settle(), harness.YAML("controller: restart"),
		harness.Delete("Namespace", "a"), harness.Assert("true"),
	}}.Text(nil)
	const want = `apiVersion: unsettle.dev/v1 kind: Scenario name: all steps:
		- inject: do: reject match: verb: write name: f times: all
		- apply: apiVersion: v1 kind: Namespace metadata: name: a spec: {}
		- await: f - heal: f - settle: {} - controller: restart
		- delete: kind: Namespace name: a - assert: "true" deadline: 5s`
	if err != nil || strings.Join(strings.Fields(got), " ") != strings.Join(strings.Fields(want), " ") {
		t.Errorf("got %v and\n%s", err, got)
	}
}

func TestMistakesNameTheirCause(t *testing.T) {
	stranger := inProcess
	stranger.Manifests, stranger.Config = nil, "../e2e/testdata/python/unsettle.yaml"
	for want, test := range map[string]struct {
		options harness.Options
		step    harness.Step
	}{
		`s (in Go):5: no earlier step injects a fault named "f"`: {inProcess, harness.Heal("f")},
		"step 1: no kind is registered":                          {inProcess, harness.Apply(&api.Notebook{})},
		"step 1 is empty":                                        {inProcess, harness.Step{}},
		"the config has no controller of that name":              {stranger, harness.Settle()},
		"Options.Manifests goes with Options.InProcess":          {harness.Options{Manifests: []string{}}, harness.Settle()},
	} {
		if _, err := harness.Build(test.options, harness.Scenario{Name: "s", Steps: []harness.Step{test.step}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
