package cli

import (
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/unsettle-k8s/unsettle/internal/explore"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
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

func TestASearchPassesOnlyIfItJudgedAFault(t *testing.T) {
	type points = map[string]explore.Outcome
	for name, test := range map[string]struct {
		x    explore.Exploration
		want exit
	}{
		"one passed":       {explore.Exploration{Points: points{"a": explore.Passed, "b": explore.Left}, Coverage: explore.Coverage{Tried: 1, Left: 1}}, exitPass},
		"an empty shard":   {explore.Exploration{Coverage: explore.Coverage{Elsewhere: 2}}, exitPass},
		"no points":        {explore.Exploration{}, exitInconclusive},
		"no time":          {explore.Exploration{Points: points{"a": explore.Left}, Coverage: explore.Coverage{Left: 1, Elsewhere: 2}}, exitInconclusive},
		"none fired":       {explore.Exploration{Points: points{"a": explore.Unfired}, Coverage: explore.Coverage{Tried: 1, Unfired: 1}}, exitInconclusive},
		"none was decided": {explore.Exploration{Points: points{"a": explore.Undecided}, Coverage: explore.Coverage{Tried: 1}}, exitInconclusive},
		"a run failed":     {explore.Exploration{Points: points{"a": explore.Passed}, Errors: []error{errors.New("no etcd")}}, exitError},
	} {
		t.Run(name, func(t *testing.T) {
			s := openSession(t, io.Discard)
			test.x.Source = s.sources[0]
			s.addExploration(&test.x, explore.Shard{}, 0)
			if got := codeOf(s.finish(0)); got != test.want {
				t.Errorf("got %v, want %v", got, test.want)
			}
		})
	}
}

func TestAShrunkFindingReplaysAsPrinted(t *testing.T) {
	var stdout strings.Builder
	s := openSession(t, &stdout, "A=x y", "B=z")
	source := s.sources[0]
	f := &explore.Finding{Draft: source.Draft(), File: s.output.FoundFile(source, "s"), Reproduced: 3, Replays: 3}
	f.Draft.Steps, f.Draft.Comment = f.Draft.Steps[:1], make([]string, explore.CommentLines)
	replayed, err := f.Draft.Load(f.File, load.Timing{})
	if err != nil {
		t.Fatal(err)
	}
	f.Result = &runner.Result{Job: runner.Job{Source: replayed}}
	f.Result.Violations = []oracle.Violation{{Invariant: "a", Message: "two\nlines"}, {Invariant: "b"}}
	s.addExploration(&explore.Exploration{Source: source, Findings: []*explore.Finding{f}}, explore.Shard{}, 0)
	if got := codeOf(s.finish(0)); got != exitViolation || !strings.Contains(stdout.String(), "Reproduced 3 of 3") {
		t.Errorf("got %v with:\n%s", got, &stdout)
	}
	saved, err := load.Load([]string{f.File}, load.Options{Set: map[string]string{"A": "x y"}})
	if err != nil {
		t.Fatal(err)
	}
	if got, want := saved[0].Sample.Steps[0].Pos.Line, replayed.Sample.Steps[0].Pos.Line; got != want {
		t.Errorf("the step is on line %d, but messages cite line %d", got, want)
	}
	if text, err := os.ReadFile(f.File); err != nil || !strings.Contains(string(text), "-s.yaml --set 'A=x y'\n") {
		t.Errorf("want a replay that sets only A; got %v and:\n%s", err, text)
	}
}
