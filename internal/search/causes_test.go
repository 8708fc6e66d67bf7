package search

import (
	"math"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
	"github.com/unsettle-k8s/unsettle/internal/search/story"
	"github.com/unsettle-k8s/unsettle/internal/values"
)

// hunted tries, as a hunt would, a story with one move of each name.
func hunted(t *testing.T, pool scriptedPool, source *load.Source, known *load.Source, moves ...string) *Result {
	t.Helper()
	return Run(t.Context(), filled(Options{}, pool), []*load.Source{source}, func(s *Search) {
		if known != nil {
			s.Know(known)
		}
		for _, name := range moves {
			move := story.Move{Name: name, Steps: []scenario.Step{story.Apply(values.NewObject("ConfigMap", name, nil))}}
			s.Try(Trial{Setting: Setting{Source: source, Label: "a"}, Story: story.Of(source).With(move)})
		}
	})
}

// brokenBy is a pool in which a run breaks an invariant for each object that it applies, other than the first.
func brokenBy(invariant string, fails func() bool) scriptedPool {
	return scriptedPool{judge: func(r *attempt) {
		for _, o := range scenario.ObjectsAfter(r.Scenario.Steps, nil) {
			if o.GetName() != "a" && fails() {
				r.Violations = append(r.Violations, oracle.Violation{Invariant: invariant, Cause: o.GetName(), At: 1})
			}
		}
	}}
}

func TestWhatIsKnownOrAcceptedHidesNoOtherCause(t *testing.T) {
	// The controller makes a Service for each object, which these forbid.
	const invariants = `
invariants:
- {name: size, never: {verb: create, name: size}}
- {name: colour, never: {verb: create, name: colour}}`
	const size, colour = "size: the controller sent create services size", "colour: the controller sent create services colour"
	known := sourceOf(t, []string{apply("size") + invariants + "\nknownFailure: https://example.com/1"})
	r := hunted(t, scriptedPool{}, sourceOf(t, []string{apply("size") + invariants}), known, "other", "colour")
	if len(r.Findings) != 2 || r.Findings[0].Known == "" || r.Findings[0].Alike != 2 || r.Findings[1].Cause != colour || len(r.Noted) > 0 {
		t.Errorf("got %+v", r.Findings)
	}

	accept := "accept: [{cause: '" + size + "', reason: meant}, {cause: gone, reason: fixed}]"
	r = hunted(t, scriptedPool{}, sourceOf(t, []string{apply("size") + invariants}, accept), nil, "other", "colour")
	if len(r.Findings) != 1 || r.Findings[0].Cause != colour || r.Accepted[0].Fits != 2 || r.Accepted[1].Fits != 0 {
		t.Errorf("got %+v and %+v", r.Findings, r.Accepted)
	}
}

func TestACrashThatWasSeenIsAFinding(t *testing.T) {
	for _, c := range []struct {
		invariant                 string
		every                     int64
		findings, notes, replayed int
	}{{"no-crash", 1000, 1, 0, 13}, {"no-race", 4, 1, 0, 12}, {"no-crash", 1, 1, 0, 3}, {"follows-spec", 2, 0, 1, 3}} {
		var runs atomic.Int64
		r := hunted(t, brokenBy(c.invariant, func() bool { return (runs.Add(1)-1)%c.every == 0 }), sourceOf(t, onePhase), nil, "b")
		if len(r.Findings) != c.findings || len(r.Noted) != c.notes {
			t.Fatalf("%+v: got %d findings and %d notes", c, len(r.Findings), len(r.Noted))
		}
		f := slices.Concat(r.Findings, r.Noted)[0]
		if missed := math.Pow(1-float64(f.Reproduced)/float64(f.Replays), float64(f.Repeats())); f.Replays != c.replayed || missed > 0.01 {
			t.Errorf("%+v: %s, and %d repeats", c, f.Confidence(), f.Repeats())
		}
	}
}
