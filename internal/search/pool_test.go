package search

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

func apply(name string) string {
	return "apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}}"
}

const settleStep = "settle: {}"

var (
	onePhase    = []string{apply("a")}
	threePhases = []string{apply("a"), settleStep, apply("b"), settleStep, apply("c"), settleStep}
)

func sourceOf(t *testing.T, steps []string, config ...string) *load.Source {
	t.Helper()
	dir := t.TempDir()
	for name, text := range map[string]string{
		"unsettle.yaml": "kind: Config\ncontrollers: [{name: main, command: [sh]}]\n" + strings.Join(config, "\n"),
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
	// leaks says whether it makes one too many in a scenario, and leaksLate whether it does so after 2s.
	leaks, leaksLate func(*scenario.Scenario) bool
	// judge may change the result of a run.
	judge func(*attempt)
	// hangs says whether a run lasts until it is cancelled.
	hangs func(*scenario.Scenario) bool
}

type attempt struct {
	*finished.Run
	isReference bool
}

func (scriptedPool) Size() int { return 2 }

func (scriptedPool) Waiting() sets.Set[scenario.Mark] { return nil }

func (p scriptedPool) Run(ctx context.Context, job runner.Job) *finished.Run {
	if p.hangs != nil && p.hangs(job.Source.Sample) {
		<-ctx.Done()
	}
	if ctx.Err() != nil {
		return job.Unmade(ctx.Err())
	}
	s := job.Source.Sample
	h := &history.History{Namespace: "run-1", Kinds: s.Kinds}
	r := &finished.Run{Source: job.Source, Dir: job.Dir, Seed: job.Seed, Evidence: job.Evidence, Scenario: s, History: h}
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
		case step.Inject != nil:
			for _, state := range []history.FaultState{history.Armed, history.Fired} {
				h.Entries = append(h.Entries, history.Entry{Fault: &history.Fault{Name: step.Inject.Name, State: state}})
			}
		case step.Assert != nil && step.Assert.For > 0 && p.leaksLate != nil && p.leaksLate(s):
			createService(h, "leak")
		case step.Settle != nil:
			difference = job.Evidence.Unsettled(h, s, i)
		}
		if difference != "" {
			h.Entries = append(h.Entries, history.Entry{Step: &history.Step{Differs: difference, Where: "here"}})
			break
		}
	}
	if p.leaksLate != nil && p.leaksLate(s) && s.Quiet.Or(0) >= 2*time.Second {
		createService(h, "leak")
		h.End = s.Quiet.Or(0)
	}
	r.Judgement, r.Err = job.Evidence.Judge(h, s)
	if p.judge != nil {
		p.judge(&attempt{r, job.Patient})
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
	return scriptedPool{judge: func(r *attempt) {
		if fits(r.Scenario) {
			r.Violations = append(r.Violations, oracle.Violation{Invariant: "sound"})
		}
	}}
}

func hasShortDeadline(s *scenario.Scenario) bool { return s.Deadline.Or(0) < scenario.DefaultDeadline }

// filled has the options that a test leaves out.
func filled(o Options, pool scriptedPool) Options {
	o.Pool = pool
	o.FoundFile = func(_ *load.Source, name string, _ bool) string { return "/found/" + name + ".yaml" }
	o.LogDir = func(*load.Source) string { return "" }
	if o.Found == nil {
		o.Found = func(*Finding) {}
	}
	return o
}

func explore(t *testing.T, pool scriptedPool, steps []string, options Options) Exploration {
	t.Helper()
	return Explore(t.Context(), filled(options, pool), sourceOf(t, steps), func(string, coverage.Counts, int) {})
}

// learnt returns an explorer that is ready to generate pairs too.
func learnt(t *testing.T, steps []string) *explorer {
	t.Helper()
	x := &explorer{Exploration: Exploration{Points: map[string]coverage.Outcome{}}}
	Run(t.Context(), filled(Options{Until: time.Now().Add(time.Hour)}, scriptedPool{}), nil, func(s *Search) {
		x.search = s
		if !x.learn(sourceOf(t, steps)) {
			t.Fatalf("blocked by %+v", x.Blocked)
		}
	})
	clear(x.Points)
	return x
}

func onlyFinding(t *testing.T, x Exploration) *Finding {
	t.Helper()
	if len(x.Findings) != 1 {
		t.Fatalf("got %d findings, the notes %q, the doubts %q and the error %v", len(x.Findings), x.Notes, x.Doubts, x.Err)
	}
	return x.Findings[0]
}
