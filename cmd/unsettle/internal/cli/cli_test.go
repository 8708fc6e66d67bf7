package cli

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/report"
)

// enter makes a folder with the scenario s.yaml the working directory.
func enter(t *testing.T) {
	t.Helper()
	t.Chdir(t.TempDir())
	t.Setenv("GITHUB_ACTIONS", "")
	for name, text := range map[string]string{
		"unsettle.yaml": "kind: Config\ncontrollers: [{name: main, command: [sh]}]",
		"known.yaml":    "kind: Scenario\nlabels: {tier: '1'}\nknownFailure: https://bugs.example/1\nsteps: [{settle: {}}]",
		"s.yaml":        "kind: Scenario\nlabels: [smoke]\nvars: {A: a, B: b}\nsteps:\n- delete: {kind: Pod, name: ${A}}\n- delete: {kind: Pod, name: ${B}}",
	} {
		if err := os.WriteFile(name, []byte("apiVersion: unsettle.dev/v1\n"+text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func wantExit(t *testing.T, line string, want exit, text string) {
	t.Helper()
	var output strings.Builder
	if got := Main(t.Context(), strings.Fields(line), &output, &output); got != int(want) || !strings.Contains(output.String(), text) {
		t.Errorf("%s exits %d with:\n%swant %d with %q", line, got, &output, int(want), text)
	}
}

func TestMistakesAreFoundBeforeAnythingStarts(t *testing.T) {
	enter(t)
	for line, want := range map[string]string{
		"walk":                        `unknown command "walk"`,
		"run":                         "name a scenario file",
		"run missing.yaml":            "no such file",
		"run s.yaml --fast":           "unknown flag: --fast",
		"run s.yaml --set A":          "--set A: want NAME=VALUE",
		"run s.yaml --set OTHER=1":    "nothing uses ${OTHER}",
		"run s.yaml --deadline 0":     "--deadline 0: want a duration above zero",
		"run s.yaml --cluster cloud":  "--cluster cloud",
		"run s.yaml --parallel -1":    "--parallel -1: want 1 or more",
		"run s.yaml --repeat 0":       "--repeat 0: want a count of 1 or more",
		"run s.yaml --seed 1":         "--seed goes only with --jitter",
		"run s.yaml --run (":          "--run: error parsing regexp",
		"run s.yaml --run other":      "--run other fits none",
		"run s.yaml --out s.yaml/out": "--out: ",
		"explore s.yaml --budget no":  "--budget no: want a duration",
		"explore s.yaml --shard 4/3":  "--shard: want I/N",
		"run s.yaml -l a=(":           "--selector: ",
		"run s.yaml -l other":         "--selector other fits none",
		"record -- no-such-program":   "cannot run no-such-program: executable file not found",
		"record --to s.yaml/in sh":    "--to s.yaml/in: cannot write in",
		"record --run x sh":           "--run does not go with record",
		"record --config nowhere sh":  "no such file",
		"report nowhere":              "report.json: no such file",
	} {
		wantExit(t, line, exitUsage, want)
	}
}

func codeOf(err error) exit {
	code, _ := errors.AsType[exit](err)
	return code
}

func TestTheMostSeriousResultDecidesTheExit(t *testing.T) {
	var r report.Report
	for _, next := range []struct {
		result report.Result
		want   exit
	}{
		{report.Result{Verdict: oracle.Pass}, exitPass},
		{report.Result{Verdict: oracle.Inconclusive}, exitInconclusive},
		{report.Result{Verdict: oracle.Error}, exitError},
		{report.Result{Verdict: oracle.Error, BadFile: true}, exitUsage},
		{report.Result{Verdict: oracle.Violated}, exitViolation},
		{report.Result{Verdict: oracle.Error}, exitViolation},
	} {
		if r.Results = append(r.Results, next.result); codeOf(exitOf(r)) != next.want {
			t.Errorf("after a result of %s: got %v, want %v", next.result.Verdict, exitOf(r), next.want)
		}
	}
}

func TestReport(t *testing.T) {
	enter(t)
	shard := func(name string) report.Report {
		return report.Report{Runs: 2, Results: []report.Result{{Verdict: oracle.Pass}}, Explorations: []report.Exploration{{File: "s.yaml", Shards: []string{name}}}}
	}
	for dir, r := range map[string]report.Report{
		"one": shard("1/2"), "two": shard("2/2"), "again": shard("2/2"), "cut": {Interrupted: true},
		"failed": {Runs: 1, Results: []report.Result{{Scenario: "s", Verdict: oracle.Violated}}},
	} {
		output, err := report.NewOutput(dir)
		if err = errors.Join(err, output.SaveReport(r)); err != nil {
			t.Fatal(err)
		}
	}
	wantExit(t, "report one two --out merged", exitPass, "2 passed, 0 failed, from 4 runs")
	wantExit(t, "report merged", exitPass, "2 passed, 0 failed, from 4 runs")
	wantExit(t, "report one", exitInconclusive, "Missing: shard 2/2")
	wantExit(t, "report one failed", exitViolation, "FAIL s")
	wantExit(t, "report one two again", exitUsage, "shard 2/2 does not go with [1/2 2/2]")
	wantExit(t, "report failed ./failed/", exitUsage, "./failed/ is named twice")
	wantExit(t, "report cut", exitError, "Interrupted")
}

func TestSkipsAndKnownFailuresFailNoBuild(t *testing.T) {
	skipped, passed := report.Result{Verdict: oracle.Skipped}, report.Result{Verdict: oracle.Pass}
	known := func(verdict oracle.Verdict, covered ...string) report.Result {
		return report.Result{Verdict: verdict, Violations: []report.Violation{{Invariant: "a"}}, KnownFailure: &report.KnownFailure{Invariants: covered}}
	}
	for name, test := range map[string]struct {
		results []report.Result
		want    exit
	}{
		"some skipped":       {[]report.Result{skipped, passed}, exitPass},
		"all skipped":        {[]report.Result{skipped, skipped}, exitInconclusive},
		"known":              {[]report.Result{known(oracle.Violated), known(oracle.Violated, "a", "b")}, exitPass},
		"another invariant":  {[]report.Result{known(oracle.Violated, "b")}, exitViolation},
		"known, but errored": {[]report.Result{known(oracle.Error)}, exitError},
	} {
		if got := codeOf(exitOf(report.Report{Results: test.results})); got != test.want {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}

func TestAKnownFailureIsNotExplored(t *testing.T) {
	enter(t)
	wantExit(t, "explore known.yaml", exitInconclusive, "known failure: https://bugs.example/1")
	wantExit(t, "report .unsettle", exitInconclusive, "0 passed, 0 failed, 1 skipped")
}

func TestSelector(t *testing.T) {
	enter(t)
	for selector, want := range map[string]string{"": "known s", "smoke": "s", "!smoke": "known", "tier=1": "known", "tier in (1,2),!smoke": "known", "tier!=1": "s"} {
		sources, err := (&common{backend: backend{cluster: "envtest"}, selector: selector}).load([]string{"."})
		var names []string
		for _, source := range sources {
			names = append(names, source.Sample.Name)
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("%q takes %q with %v, want %q", selector, got, err, want)
		}
	}
}

func TestReportOfASavedRun(t *testing.T) {
	fixture, _ := filepath.Abs("../../../../internal/report/testdata/v1")
	enter(t)
	strict := "apiVersion: unsettle.dev/v1\nkind: Invariants\ninvariants: [{name: strict, never: {fake: broker, op: '${OP}'}}]"
	if err := errors.Join(os.CopyFS("saved", os.DirFS(fixture)), os.WriteFile("strict.yaml", []byte(strict), 0o600)); err != nil {
		t.Fatal(err)
	}
	wantExit(t, "report saved --invariants strict.yaml --set OP=provision", exitViolation, "strict: the controller sent broker provision")
	if _, err := os.Stat("saved/report.html"); err == nil {
		t.Error("judging wrote to the saved folder")
	}
	wantExit(t, "report saved --invariants missing.yaml", exitUsage, "no such file")
	wantExit(t, "report saved --set A=b", exitUsage, "--set goes only with --invariants")
	wantExit(t, "report saved --run other", exitUsage, "--run other fits none")
	wantExit(t, "report saved --run ^001- -v", exitViolation, "Starting workers")
	wantExit(t, "report saved", exitViolation, "<- breaks p7")
	for _, name := range []string{"report.html", "junit.xml", "summary.md"} {
		if text, err := os.ReadFile("saved/" + name); !strings.Contains(string(text), "p7-delete-carries-failed-plan") {
			t.Errorf("%s was not drawn: %v", name, err)
		}
	}
}
