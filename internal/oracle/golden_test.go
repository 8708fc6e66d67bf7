package oracle_test

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/report"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

var add = flag.String("add", "", "add the runs in this --out folder to the golden files, in a folder of the same name")

// A golden is a history that the engine recorded, with the verdict that it got.
type golden struct {
	// File, from the root of the repository, holds the scenario.
	File, Scenario string
	Verdict        oracle.Verdict
	Broken         []string
	History        *history.History
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestGoldenVerdicts(t *testing.T) {
	if *add != "" {
		addGolden(t, *add)
	}
	files := must(filepath.Glob("testdata/golden/*/*.json.gz"))
	if len(files) == 0 {
		t.Fatal("there are no golden files")
	}
	loaded := map[string][]*load.Source{}
	for _, file := range files {
		var g golden
		readPacked(file, &g)
		if loaded[g.File] == nil {
			loaded[g.File] = must(load.Load([]string{"../../" + g.File}, load.Options{
				InProcess: []string{"notebook", "workspace", "serviceinstance", "subject"}, // so that no binary is needed
				Chaos: func(*unstructured.Unstructured, []string) (scenario.Experiment, error) {
					return scenario.Experiment{}, nil
				},
			}))
		}
		source := loaded[g.File][slices.IndexFunc(loaded[g.File], func(s *load.Source) bool { return s.Sample.Name == g.Scenario })]
		s := must(source.Bind(func(name string) string {
			return map[bool]string{true: g.History.Namespace, false: "1"}[name == "NAMESPACE"]
		}))
		g.History.Restore()
		g.History.Kinds = g.History.Kinds.WithSchemas(s.Kinds)
		judgement := must(oracle.Judge(g.History, s))
		checkTitle(t, filepath.Base(filepath.Dir(file)), &finished.Run{Source: source, History: g.History, Judgement: judgement})
		var broken []string
		for _, v := range judgement.Violations {
			broken = append(broken, v.Invariant)
		}
		if slices.Sort(broken); judgement.Verdict() != g.Verdict || !slices.Equal(broken, g.Broken) {
			t.Errorf("%s: got %+v, want %s %v", file, judgement, g.Verdict, g.Broken)
		}
	}
}

func addGolden(t *testing.T, out string) {
	dir := filepath.Join("testdata/golden", filepath.Base(out))
	for _, result := range must(report.Read(out)).Results {
		if result.Verdict == oracle.Error || result.Verdict == oracle.Skipped {
			continue
		}
		g := golden{result.File, result.Scenario, result.Verdict, slices.Sorted(slices.Values(result.Broken())), nil}
		// As it was saved, and not as today's code would complete it.
		if err := utiljson.Unmarshal(must(os.ReadFile(filepath.Join(result.Dir, "history.json"))), &g.History); err != nil {
			t.Fatal(err)
		}
		writePacked(filepath.Join(dir, strings.ReplaceAll(result.Name(), "/", "-")+".json.gz"), g)
	}
}
