package oracle_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"flag"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

var record = flag.Bool("record", false, "record the laws' golden histories again, from bin/site and bin/depot")

// A trialOfALaw is a recorded run, with the experiments that judged it.
type trialOfALaw struct {
	History *history.History
	Runs    map[string]*history.History
}

// TestLaws judges recorded runs again. Each law has one that breaks it, a legal look-alike, and one that it cannot judge.
func TestLaws(t *testing.T) {
	notes := map[string]string{
		"follows-spec-legally": "ChangeIgnored", "restores-children-legally": "the Service is missing", "order-free-legally": "this is permanent",
		"neighbours-apart-legally": "only one Site", "idle-changes-nothing-legally": "Rotated", "runs-once": oracle.Finished, "says-no": "toma fep",
		"leaves-nothing-legally": "a Secret may be kept", "stalls": "only passed through", "keeps-its-meter": "the container feeder still runs",
		"a-shared-child-stays": "another name gets the same", "a-shared-child-serves-both": "another name gets the same",
		"misses-a-watch-legally": "only referred to", "drops-the-claim-legally": "is recreated", "keeps-old-pods-legally": "not applied until",
		"drops-a-change-legally": "is immutable", "undoes-a-restart": "just as they made it", "never-shrinks": "toma fep",
		"relabels-legally":      "spec.template.metadata.labels.role is set to \"server\"; but " + oracle.PodsOnlyRoll,
		"a-timer-beside-a-twin": "without it too", "a-slow-timer": "a touch and a restart put it right",
	}
	for _, c := range []struct {
		file, how string
		want      []oracle.Verdict
	}{
		{"depot/checks.yaml", "", []oracle.Verdict{oracle.Violated}},
		{"depot/checks.yaml", "-legally", []oracle.Verdict{oracle.Pass}},
		{"depot/look-alikes.yaml", "", []oracle.Verdict{oracle.Pass}},
		{"site/checks.yaml", "", []oracle.Verdict{oracle.Violated}},
		{"site/checks.yaml", "-legally", []oracle.Verdict{oracle.Pass}},
		{"site/look-alikes.yaml", "", []oracle.Verdict{oracle.Pass}},
		{"site/not-judged.yaml", "", []oracle.Verdict{oracle.Inconclusive}},
		{"site/real-clock.yaml", "", []oracle.Verdict{oracle.Violated, oracle.Inconclusive}},
	} {
		options := load.Options{Set: map[string]string{"HOW": c.how}}
		if !*record {
			options.InProcess = []string{path.Dir(c.file)} // so that no binary is needed
		}
		pool := must(runner.NewPool(runner.Options{Parallel: 1, Progress: io.Discard}))
		for i, source := range must(load.Load([]string{"../../e2e/testdata/" + c.file}, options)) {
			name := source.Sample.Name + c.how
			t.Run(name, func(t *testing.T) {
				file := filepath.Join("testdata", "laws", name+".json.gz")
				if *record {
					recordTrial(t, pool, source, file)
				}
				j, h := judgeTrial(t, source, file)
				checkTitle(t, name, &finished.Run{Source: source, History: h, Judgement: j})
				if want := c.want[min(i, len(c.want)-1)]; j.Verdict() != want || want == oracle.Violated && j.Violations[0].Invariant != string(source.Sample.Checks[0]) {
					t.Errorf("got %+v, want %s", j, want)
				}
				if got := strings.Join(j.Notes, "\n"); !strings.Contains(got, notes[name]) || notes[name] == "" && len(j.Oddities) > 0 {
					t.Errorf("the notes are %q, want %q", got, notes[name])
				}
			})
		}
		pool.Close()
	}
}

func judgeTrial(t *testing.T, source *load.Source, file string) (oracle.Judgement, *history.History) {
	var trial trialOfALaw
	readPacked(file, &trial)
	for _, h := range append(slices.Collect(maps.Values(trial.Runs)), trial.History) {
		h.Restore()
	}
	evidence := oracle.Evidence{Runs: trial.Runs, Written: source.Value, Make: func(experiment scenario.Scenario, _ int) *history.History {
		t.Fatalf("an experiment with %d steps was not recorded; give -record", len(experiment.Steps))
		return nil
	}}
	s := must(source.Bind(func(string) string { return trial.History.Namespace }))
	evidence.Prepare(s)
	return must(evidence.Judge(trial.History, s)), trial.History
}

func recordTrial(t *testing.T, pool *runner.Pool, source *load.Source, file string) {
	r := pool.Run(t.Context(), runner.Job{Source: source})
	if r.Err != nil {
		t.Fatal(r.Err)
	}
	for _, h := range append(slices.Collect(maps.Values(r.Evidence.Runs)), r.History) {
		h.Deliveries = nil // no law reads them
	}
	writePacked(file, trialOfALaw{r.History, r.Evidence.Runs})
}

func readPacked(file string, into any) {
	must(0, utiljson.Unmarshal(must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(file))))))), into))
}

func writePacked(file string, value any) {
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	must(zip.Write(must(json.Marshal(value))))
	must(0, zip.Close())
	must(0, os.MkdirAll(filepath.Dir(file), 0o750))
	must(0, os.WriteFile(file, packed.Bytes(), 0o600))
}
