package search

import (
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/search/story"
)

// compared tries each story once, against a base. It returns what was found and noted, as "origin cause".
func compared(t *testing.T, judge func(r *attempt, onBase bool), stories ...[]string) (found, noted []string) {
	t.Helper()
	pool := scriptedPool{judge: func(r *attempt) {
		r.History.Ending = history.Quiet
		judge(r, r.Scenario.StartsOn != nil)
	}}
	r := Run(t.Context(), filled(Options{Base: &scenario.Base{Binary: scenario.Path{Abs: "/bin/sh"}}}, pool), nil, func(s *Search) {
		for _, steps := range stories {
			source := sourceOf(t, steps)
			s.Try(Trial{Setting: Setting{Source: source, Label: "a"}, Story: story.Of(source)})
		}
	})
	for _, f := range r.Findings {
		found = append(found, string(f.Origin)+" "+f.Cause)
	}
	for _, f := range r.Noted {
		noted = append(noted, string(f.Origin)+" "+f.Cause)
	}
	return found, noted
}

// breaks adds a violation, unless the run is to pass over it.
func (r *attempt) breaks(symptom string) {
	if invariant, cause, _ := strings.Cut(symptom, ": "); !slices.Contains(r.Evidence.Known, symptom) {
		r.Violations = append(r.Violations, oracle.Violation{Invariant: invariant, Cause: cause, At: 1})
	}
}

func (r *attempt) applies(name string) bool {
	return slices.ContainsFunc(r.Scenario.Steps, func(s scenario.Step) bool { return s.Apply != nil && (*s.Apply)[0].GetName() == name })
}

func TestOnlyANewSuspectTakesOvertime(t *testing.T) {
	const budget, aRun = time.Minute, 20 * time.Second
	for name, test := range map[string]struct {
		overtime         time.Duration
		isOld, confirmed bool
		limit            time.Duration
	}{
		"new":                  {overtime: time.Hour, confirmed: true, limit: 10 * time.Minute},
		"new, with too little": {overtime: aRun, limit: budget + 2*aRun},
		"old":                  {overtime: time.Hour, isOld: true, limit: budget + aRun},
	} {
		synctest.Test(t, func(t *testing.T) {
			pool := scriptedPool{judge: func(r *attempt) {
				time.Sleep(aRun)
				r.History.Ending = history.Quiet
				if test.isOld || r.Scenario.StartsOn == nil {
					r.breaks("x")
				}
			}}
			began := time.Now()
			options := Options{Base: &scenario.Base{Binary: scenario.Path{Abs: "/bin/sh"}}, Until: began.Add(budget), Overtime: test.overtime}
			r := Run(t.Context(), filled(options, pool), nil, func(s *Search) {
				source := sourceOf(t, threePhases)
				s.Try(Trial{Setting: Setting{Source: source, Label: "a"}, Story: story.Of(source)})
			})
			confirmed := slices.ContainsFunc(r.Findings, func(f *Finding) bool { return f.isBlamed })
			if confirmed != test.confirmed || time.Since(began) > test.limit {
				t.Errorf("%s: confirmed is %v after %v", name, confirmed, time.Since(began))
			}
		})
	}
}

func TestOnlyWhatIsNewIsAFinding(t *testing.T) {
	for name, test := range map[string]struct {
		// own and base have, by the name of an object, what each release breaks when that is applied.
		own, base    map[string][]string
		found, noted []string
	}{
		"nothing":                         {},
		"a new bug":                       {own: map[string][]string{"a": {"x"}}, found: []string{"new x"}},
		"an old bug":                      {own: map[string][]string{"a": {"x"}}, base: map[string][]string{"a": {"x"}}, noted: []string{"old x"}},
		"a fix":                           {base: map[string][]string{"a": {"x"}}, noted: []string{"fixed x"}},
		"another cause of the same check": {map[string][]string{"a": {"x: one"}}, map[string][]string{"a": {"x: two"}}, []string{"new x: one"}, nil},
		"an old crash on another line":    {own: map[string][]string{"a": {"no-crash: a.go:9"}}, base: map[string][]string{"a": {"no-crash: base/a.go:7"}}, noted: []string{"old no-crash: a.go:9"}},
		"a crash in another file":         {map[string][]string{"a": {"no-crash: b.go:9"}}, map[string][]string{"a": {"no-crash: a.go:9"}}, []string{"new no-crash: b.go:9"}, nil},
		"a crash where the base races":    {map[string][]string{"a": {"no-crash: a.go:9"}}, map[string][]string{"a": {"no-race: a.go:9"}}, []string{"new no-crash: a.go:9"}, nil},
		"a new bug behind an old one":     {map[string][]string{"a": {"x", "y"}}, map[string][]string{"a": {"x"}}, []string{"new y"}, []string{"old x"}},
		"a new bug that looks like one":   {map[string][]string{"a": {"x"}, "b": {"x"}}, map[string][]string{"a": {"x"}}, []string{"new x"}, []string{"old x"}},
	} {
		t.Run(name, func(t *testing.T) {
			found, noted := compared(t, func(r *attempt, onBase bool) {
				bugs := test.own
				if onBase {
					bugs = test.base
				}
				for object, invariants := range bugs {
					for _, invariant := range invariants {
						if r.applies(object) {
							r.breaks(invariant)
						}
					}
				}
			}, []string{apply("a")}, []string{apply("b")})
			if !slices.Equal(found, test.found) || !slices.Equal(noted, test.noted) {
				t.Errorf("found %q and noted %q, want %q and %q", found, noted, test.found, test.noted)
			}
		})
	}
}

func TestABugThatComesNowAndThen(t *testing.T) {
	// blamed counts the hunts, of a hundred, that fail the change.
	blamed := func(symptom string, own, base float64) (n int) {
		var mu sync.Mutex
		random := rand.New(rand.NewPCG(1, 2))
		for range 100 {
			first := true
			found, _ := compared(t, func(r *attempt, onBase bool) {
				mu.Lock()
				defer mu.Unlock()
				if first && !onBase || random.Float64() < map[bool]float64{false: own, true: base}[onBase] {
					r.breaks(symptom)
				}
				first = first && onBase
			}, onePhase)
			n += len(found)
		}
		return n
	}
	for symptom, rate := range map[string]float64{string(scenario.NoCrash): 0.3, "x": 0.7} {
		if n := blamed(symptom, rate, rate); n > 2 {
			t.Errorf("an old %s was blamed on the change in %d of 100 hunts", symptom, n)
		}
		if n := blamed(symptom, rate, 0); n < 85 {
			t.Errorf("a new %s was blamed on the change in only %d of 100 hunts", symptom, n)
		}
	}
}
