package explore

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/oracle/snapshot"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

func apply(name string) string {
	return "apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}}"
}

var (
	onePhase    = []string{apply("a")}
	threePhases = []string{apply("a"), settle, apply("b"), settle, apply("c"), settle}
)

func sourceOf(t *testing.T, steps []string) *load.Source {
	t.Helper()
	dir := t.TempDir()
	for name, text := range map[string]string{
		"unsettle.yaml": "kind: Config\ncontrollers: [{name: main, command: [sh]}]",
		"s.yaml":        "kind: Scenario\nsteps:\n- " + strings.Join(steps, "\n- "),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("apiVersion: unsettle.dev/v1\n"+text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	sources, err := load.Load([]string{dir}, load.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return sources[0]
}

// A scriptedPool plays a controller that makes a Service for each object applied.
type scriptedPool struct {
	// leaks says whether it makes one too many in a scenario.
	leaks func(*scenario.Scenario) bool
	// judge may change the result of a run.
	judge func(*runner.Result)
}

func (scriptedPool) Size() int { return 2 }

func (p scriptedPool) Run(ctx context.Context, job runner.Job) *runner.Result {
	if ctx.Err() != nil {
		return &runner.Result{Job: job, Err: ctx.Err()}
	}
	s := job.Source.Sample
	h := &history.History{Namespace: "run-1", Kinds: s.Kinds}
	r := &runner.Result{Job: job, Scenario: s, History: h}
	h.Entries = []history.Entry{
		{Request: &history.Request{Verb: "list", Resource: "services", AnyVersion: true}},
		{Watch: &history.Watch{Resource: "services"}},
	}
	for i, step := range s.Steps {
		h.Entries = append(h.Entries, history.Entry{Step: &history.Step{Text: step.String()}})
		difference := ""
		switch {
		case step.Apply != nil:
			createService(h, (*step.Apply)[0].GetName())
			if p.leaks != nil && p.leaks(s) {
				createService(h, "leak")
			}
		case step.Settle != nil && job.Differs != nil:
			difference = job.Differs(i, h)
		case step.Settle != nil:
			difference = snapshot.Take(h).Differs(step.Settle.State)
		}
		if difference != "" {
			h.Entries = append(h.Entries, history.Entry{Step: &history.Step{Differs: difference}})
			r.Violations = []oracle.Violation{{Invariant: oracle.State, Message: difference, At: 1}}
			break
		}
	}
	if p.judge != nil {
		p.judge(r)
	}
	return r
}

func createService(h *history.History, name string) {
	service := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Service"}}
	service.SetName(name)
	service.SetUID(types.UID(fmt.Sprintf("uid-%03d", len(h.Entries))))
	service.SetResourceVersion(strconv.Itoa(len(h.Entries)))
	h.Entries = append(h.Entries,
		history.Entry{Request: &history.Request{
			Actor: history.Controller, Verb: "create", Resource: "services", Name: name, Answer: &history.Answer{Code: 201, Changed: true},
		}},
		history.Entry{Revision: &history.Revision{Object: service, Author: history.Controller}})
}

func injects(s *scenario.Scenario, fits func(*scenario.Fault) bool) bool {
	return slices.ContainsFunc(s.Steps, func(s scenario.Step) bool { return s.Inject != nil && fits(s.Inject) })
}

func does(s *scenario.Scenario, action scenario.Action) bool {
	return injects(s, func(f *scenario.Fault) bool { return f.Do == action })
}

// breaking is a pool whose runs break the invariant "sound" when they fit.
func breaking(fits func(*scenario.Scenario) bool) scriptedPool {
	return scriptedPool{judge: func(r *runner.Result) {
		if fits(r.Scenario) {
			r.Violations = append(r.Violations, oracle.Violation{Invariant: "sound"})
		}
	}}
}

func hasShortDeadline(s *scenario.Scenario) bool { return s.Deadline.Or(0) < scenario.DefaultDeadline }

func filledIn(options Options) Options {
	options.FoundFile = func(name string) string { return "/found/" + name + ".yaml" }
	options.LogDir = func(*load.Source) string { return "" }
	if options.Progress == nil {
		options.Progress = func(Progress) {}
	}
	return options
}

func explore(t *testing.T, pool Pool, steps []string, options Options) *Exploration {
	t.Helper()
	x, err := Explore(t.Context(), pool, sourceOf(t, steps), filledIn(options))
	if err != nil {
		t.Fatal(err)
	}
	return x
}

// learnt returns an explorer that is ready to search, and its points.
func learnt(t *testing.T, steps []string) (*explorer, []point) {
	t.Helper()
	x := &explorer{Options: filledIn(Options{}), pool: scriptedPool{}, result: &Exploration{Source: sourceOf(t, steps)}}
	var err error
	if x.script, err = newScript(x.result.Source, "/found/s.yaml"); err != nil {
		t.Fatal(err)
	}
	points, ok := x.learn(t.Context())
	if !ok {
		t.Fatalf("blocked by %+v", x.result.Blocked)
	}
	return x, points
}

func onlyFinding(t *testing.T, x *Exploration) *Finding {
	t.Helper()
	if len(x.Findings) != 1 {
		t.Fatalf("got %d findings, the notes %q and the errors %v", len(x.Findings), x.Notes, x.Errors)
	}
	return x.Findings[0]
}
