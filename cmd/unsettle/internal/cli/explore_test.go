package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
	"github.com/unsettle-k8s/unsettle/internal/search"
)

func openSession(t *testing.T, stdout io.Writer, set ...string) *session {
	t.Helper()
	enter(t)
	s, err := (&common{backend: backend{cluster: "envtest"}, out: "out", set: set}).open([]string{"s.yaml"}, stdout, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// An attempt is a run with the job that asked for it.
type attempt struct {
	*finished.Run
	job runner.Job
}

// A poolFunc ends each run as it says, but for the reference runs, which pass.
type poolFunc func(attempt)

func (poolFunc) Size() int { return 1 }

func (poolFunc) Waiting() sets.Set[scenario.Mark] { return nil }

func (end poolFunc) Run(_ context.Context, job runner.Job) *finished.Run {
	r := job.Unmade(nil)
	if r.Scenario, r.History = job.Source.Sample, (&history.History{Namespace: "run-1"}); !job.Patient {
		end(attempt{r, job})
	}
	return r
}

// restarts reports whether a run is of the trial "restart when idle".
func restarts(r attempt) bool {
	return slices.ContainsFunc(r.Source.Sample.Steps, func(s scenario.Step) bool { return s.Controller != nil && s.Controller.Do == scenario.Restart })
}

func TestExitCodesOfASearch(t *testing.T) {
	broken := []oracle.Violation{{Invariant: "a"}}
	for name, test := range map[string]struct {
		trial poolFunc
		shard coverage.Shard
		want  exit
		text  string
	}{
		"all passed":       {trial: func(attempt) {}, want: exitPass, text: "0 findings"},
		"an empty shard":   {trial: func(attempt) {}, shard: coverage.Shard{Index: 1, Count: 1000}, want: exitPass, text: "3 in other shards"},
		"none was decided": {trial: func(r attempt) { r.Doubts = []oracle.Doubt{{Message: "why"}} }, want: exitInconclusive, text: "was undecided: why"},
		"all runs failed":  {trial: func(r attempt) { r.Err = errors.New("no etcd") }, want: exitError, text: "no etcd"},
		"one fault's runs failed": {want: exitPass, text: "in error, the first with: no etcd", trial: func(r attempt) {
			if restarts(r) {
				r.Err = errors.New("no etcd")
			}
		}},
		"a suspect is left": {want: exitInconclusive, text: "SUSPECT Controller breaks the rule a when it restarts", trial: func(r attempt) {
			if restarts(r) && len(r.job.Evidence.Baselines) > 0 {
				r.Violations = broken
			} else if restarts(r) {
				r.Doubts = []oracle.Doubt{{Message: "the machine was too busy"}}
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			var stdout strings.Builder
			s := openSession(t, &stdout)
			if got := exploreWith(t, s, test.shard, test.trial); got != test.want || !strings.Contains(stdout.String(), test.text) {
				t.Errorf("got %v, want %v and %q, with:\n%s", got, test.want, test.text, &stdout)
			}
		})
	}
}

func exploreWith(t *testing.T, s *session, shard coverage.Shard, trial poolFunc) exit {
	t.Helper()
	s.explore(t.Context(), search.Options{
		Pool: trial, Shard: shard, LogDir: func(source *load.Source) string { return s.output.RunDir(1, source) },
	}, s.sources[0])
	return codeOf(s.finish(0))
}

func TestAFindingReplaysAsPrinted(t *testing.T) {
	var stdout strings.Builder
	s := openSession(t, &stdout, "A=x y", "B=z")
	if got := exploreWith(t, s, coverage.Shard{}, func(r attempt) {
		if restarts(r) {
			r.Violations = []oracle.Violation{{Invariant: "a", Message: "at " + r.Source.Sample.Steps[1].Pos.String() + "\nand more"}}
		}
	}); got != exitViolation || !strings.Contains(stdout.String(), "Reproduced 3 of 3") {
		t.Fatalf("got %v with:\n%s", got, &stdout)
	}
	file := s.report.Explorations[0].Findings[0].File
	saved, err := load.Load([]string{file}, load.Options{Set: map[string]string{"A": "x y", "B": "z"}})
	if err != nil {
		t.Fatal(err)
	}
	cited := "a: at " + saved[0].Sample.Steps[1].Pos.String() + "\n"
	if text, err := os.ReadFile(file); err != nil || !strings.Contains(string(text), cited) || !strings.Contains(string(text), "-s-a.yaml --set 'A=x y' --set B=z\n") {
		t.Errorf("want %q and a replay; got %v and:\n%s", cited, err, text)
	}
}
