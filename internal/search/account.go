package search

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/oracle/snapshot"
	"github.com/unsettle-k8s/unsettle/internal/redact"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// maxTitle is the longest title that GitHub takes for an issue.
const maxTitle = 256

var filePlace = regexp.MustCompile(` \(\S+:\d+\)$`)

// accountOf tells of a run by its first symptom. did says what was done.
func accountOf(did string, r *finished.Run, symptoms coverage.Symptoms, secrets *redact.Secrets) coverage.Account {
	a := coverage.Account{Check: invariantOf(symptoms[0]), Run: r.Dir}
	a.Expected = cmp.Or(scenario.Check(a.Check).Rule(), scenario.BuiltIn(a.Check).Rule(), "The scenario's "+a.Check+" holds.")
	for _, i := range r.Source.Sample.Invariants {
		if i.Name == a.Check && i.Description != "" {
			a.Expected = secrets.Text(i.Description)
		}
	}
	var differences []oracle.Difference
	if d, ok := departureOf(r, a.Check); ok {
		a.Actual, differences = d.Message, d.Differences
	} else if i := slices.IndexFunc(r.Violations, func(v oracle.Violation) bool { return v.Invariant == a.Check }); i >= 0 {
		line, _, _ := strings.Cut(r.Violations[i].Message, "\n")
		a.Actual = filePlace.ReplaceAllString(line, "")
	}
	if a.Check == oracle.State {
		a.Expected, differences = "A fault that has passed leaves things as they are with no fault.", stateDifferences(r)
	}
	a.Actual = secrets.Text(a.Actual)
	a.Title = history.Shorten(strings.TrimPrefix(secrets.Text(did)+", "+a.Actual, ", "), maxTitle)
	for _, step := range r.Source.Sample.Steps {
		text := step.String()
		if f := step.Inject; f != nil { // its name alone says nothing
			text += ": " + string(f.Do) + " " + f.Match.String()
		}
		a.Did = append(a.Did, secrets.Text(text))
	}
	for _, d := range differences {
		object, field := snapshot.Split(secrets.Text(d.Key))
		a.Differences = append(a.Differences, coverage.Difference{Object: object, Field: field, Expected: secrets.Text(history.Show(d.Want)), Actual: secrets.Text(history.Show(d.Have))})
	}
	return a
}

// stateDifferences lists what a `settle` that failed wanted, and did not get.
func stateDifferences(r *finished.Run) (differences []oracle.Difference) {
	taken := 0
	for i, e := range r.History.Entries {
		if e.Step == nil {
			continue
		}
		if e.Step.Differs != "" && taken > 0 && taken <= len(r.Scenario.Steps) && r.Scenario.Steps[taken-1].Settle != nil {
			then := *r.History
			then.Entries = then.Entries[:i]
			have, want := snapshot.Take(&then), r.Scenario.Steps[taken-1].Settle.State
			for _, key := range slices.SortedFunc(maps.Keys(want), snapshot.MostTellingFirst) {
				if have.Differs(map[string]any{key: want[key]}) != "" {
					differences = append(differences, oracle.Difference{Key: key, Have: have[key], Want: want[key]})
				}
			}
		}
		taken++
	}
	return differences
}
