package report

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

// fixture is a real run in format 1, which every later release must read. It is never rewritten.
const fixture = "testdata/v1"

func openFixture(t *testing.T) *Run {
	t.Helper()
	saved, err := Read(fixture)
	must(t, err)
	run, err := saved.Results[0].Open()
	must(t, err)
	return run
}

func TestASavedRunTellsItsStoryAgain(t *testing.T) {
	run := openFixture(t)
	for _, want := range []string{
		"FAIL serviceinstance/plan-change-race  p7-delete-carries-failed-plan",
		"hold broker provision db-1 (plan_id=small service_id=db): answered 500, but applied; held until 0.93s (in production: ",
		`patch ServiceInstance/test {"spec":{"clusterServicePlanExternalName":"large"}}`,
		"status.orphanMitigationInProgress false -> true",
		"deprovision db-1 (plan_id=large service_id=db): answered 200  <- breaks p7-delete-carries-failed-plan",
	} {
		if text := run.Text(Style{}); !strings.Contains(text, want) {
			t.Errorf("%q is not in:\n%s", want, text)
		}
	}
	if text := run.Text(Style{Verbose: true}); !strings.Contains(text, "Starting workers") || len(run.History.Deliveries) == 0 {
		t.Errorf("the logs or the deliveries are missing from:\n%s", text)
	}
}

func TestJudgeASavedRun(t *testing.T) {
	// These take the place of the two that the run broke.
	const relaxed = "{name: p7-delete-carries-failed-plan, always: 'true'}, {name: broker-api-is-kept, always: 'true'}"
	for _, test := range []struct {
		invariants string
		verdict    oracle.Verdict
		want       string
	}{
		{"{name: new, always: 'true'}", oracle.Violated, "p7-delete-carries-failed-plan: "},
		{relaxed, oracle.Pass, "PASS"},
		{relaxed + ", {name: new, each: ServiceInstance, always: self.metadata.generation == 1}", oracle.Violated, "new: ServiceInstance/test metadata.generation is 2, want 1"},
		{relaxed + `, {name: new, never: {fake: broker, op: deprovision}}`, oracle.Violated, "<- breaks new"},
		{relaxed + `, {name: new, never: {verb: write, where: 'request.object.metadata.generation + 1 == 3'}}`, oracle.Violated, "<- breaks new"},
		{relaxed + `, {name: new, each: ServiceInstance, eventually: 'self.metadata.namespace == "${NAMESPACE}"'}`, oracle.Pass, "PASS"},
		{relaxed + ", {name: new, each: Job, always: 'true'}", oracle.Inconclusive, "new checked nothing"},
		{"{name: new, each: Pod, always: self.staus.phase == 'x'}", oracle.Error, "staus"},
		{"{name: new, never: {fake: cloud}}", oracle.Error, `unknown fake "cloud"`},
		{"", oracle.Error, "no invariants"},
	} {
		file := filepath.Join(t.TempDir(), "i.yaml")
		must(t, os.WriteFile(file, []byte("apiVersion: unsettle.dev/v1\nkind: Invariants\ninvariants: ["+test.invariants+"]"), 0o600))
		run := openFixture(t)
		s, err := load.Invariants([]string{file}, nil, run.History)
		if err == nil {
			err = run.Judge(s)
		}
		verdict, text := run.Verdict, run.Text(Style{})
		if err != nil {
			verdict, text = oracle.Error, err.Error()
		}
		if verdict != test.verdict || !strings.Contains(text, test.want) {
			t.Errorf("%s: want %s with %q, got:\n%s", test.invariants, test.verdict, test.want, text)
		}
	}
}

func TestWhatCannotBeReadIsRefused(t *testing.T) {
	for _, test := range []struct{ report, history, want string }{
		{`{"formatVersion": 2, "results": "of another shape"}`, "", "report.json has formatVersion 2, and this release reads up to 1"},
		{`{"results": []}`, "", "no formatVersion"},
		{`{"formatVersion": 1, "results": [{"verd`, "", "report.json: unexpected end"},
		{`{"formatVersion": 1, "results": [{"verdict": "fine"}]}`, "", `unknown verdict "fine"`},
		{`{"formatVersion": 1, "results": [{"verdict": "pass", "dir": "."}]}`, `{"formatVersion": 9}`, "history.json has formatVersion 9"},
		{`{"formatVersion": 1, "results": [{"verdict": "pass", "dir": "."}]}`, `{"formatVersion": 1, "entries": [{"revision": {}}]}`, "no object"},
	} {
		dir := t.TempDir()
		must(t, errors.Join(os.WriteFile(filepath.Join(dir, jsonFile), []byte(test.report), 0o600), os.WriteFile(filepath.Join(dir, historyFile), []byte(test.history), 0o600)))
		r, err := Read(dir)
		if err == nil {
			_, err = r.Results[0].Open()
		}
		if err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("got %v, want %q", err, test.want)
		}
	}
}
