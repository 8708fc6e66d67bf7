package search

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"regexp"
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/redact"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

const commentLines = 3

// A Finding is a failure that a scenario file reproduces.
type Finding struct {
	coverage.Finding
	// Result is a run of that file in which it failed, and Reference one of its control, if there was one.
	Result, Reference *runner.Result
	// Secrets are what its run may quote. Needs has those that a replay must be given with --set.
	Secrets *redact.Secrets
	Needs   []string

	value scenario.Scenario
}

// Text is the finding's file, without its secrets. replay is the command that runs it.
func (f *Finding) Text(replay string) (string, error) {
	var broken []string
	for _, v := range f.Result.Violations {
		line, _, _ := strings.Cut(f.Secrets.Text(v.Message), "\n")
		broken = append(broken, v.Invariant+": "+line)
	}
	value := f.value
	value.Comment = []string{"Found by unsettle explore; " + f.Confidence() + ".", strings.Join(broken, "; "), "Replay: " + f.Secrets.Text(replay)}
	source, err := f.Result.Source.Derive(value, f.File)
	if err != nil {
		return "", err
	}
	text, _ := f.Secrets.Scenario(string(source.Text()))
	return text, nil
}

func (s *Search) finding(t Trial, symptoms coverage.Symptoms, r *runner.Result) *Finding {
	f := &Finding{Result: r, Secrets: redact.In(s.Source.Sample, r.History), value: s.named(t, symptoms)}
	if source, err := s.derive(f.value); err == nil { // Text reports an error
		r.Source = source
	}
	_, f.Needs = f.Secrets.Scenario(string(r.Source.Text()))
	f.Finding = coverage.Finding{Name: f.value.Name, File: s.FoundFile(f.value.Name), Faults: f.Secrets.Text(t.Name()), Symptoms: symptoms}
	return f
}

func (s *Search) announce(f *Finding) {
	s.Findings = append(s.Findings, f)
	s.Found(f)
}

var notInName = regexp.MustCompile(`[^\pL\pN]+`)

// named is a trial's scenario, named for its first symptom.
func (s *Search) named(t Trial, symptoms coverage.Symptoms) scenario.Scenario {
	value := t.Scenario()
	invariant, detail, _ := strings.Cut(symptoms[0], ": ")
	if value.Name += "-" + invariant; detail != "" {
		// The detail may be long, and two may begin alike.
		words := []rune(strings.ToLower(notInName.ReplaceAllString(strings.TrimPrefix(s.Secrets.Text(detail), "assert "), "-")))
		value.Name += fmt.Sprintf("-%s-%04x", strings.Trim(string(words[:min(len(words), 40)]), "-"), crc32.ChecksumIEEE([]byte(detail))%0x10000)
	}
	value.Description = "Breaks " + invariant + " with: " + cmp.Or(t.Name(), "no added fault")
	return value
}

// symptomsOf lists how a run failed: first what the controller did wrong, then what it left
// undone, then the step that gave up on it, and the fields in which it differed from other runs.
func symptomsOf(r *runner.Result, fields []string) (symptoms coverage.Symptoms) {
	rank := func(v oracle.Violation) int {
		switch {
		case v.Invariant == oracle.Assertion || v.Invariant == oracle.State:
			return 2
		case v.At == 0:
			return 1
		}
		return 0
	}
	for _, v := range slices.SortedStableFunc(slices.Values(r.Violations), func(a, b oracle.Violation) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a.At, b.At)) }) {
		i := slices.IndexFunc(r.History.Entries, func(e history.Entry) bool { return e.Step != nil && e.Step.Failed() })
		if v.Invariant == oracle.Assertion && i >= 0 {
			symptoms = append(symptoms, v.Invariant+": "+r.History.Entries[i].Step.Text)
		} else if v.Invariant != oracle.State || len(fields) == 0 {
			symptoms = append(symptoms, v.Invariant)
		}
	}
	for _, field := range fields {
		symptoms = union(symptoms, coverage.Symptoms{oracle.State + ": " + field})
	}
	return symptoms
}

func invariantOf(symptom string) string { return strings.SplitN(symptom, ": ", 2)[0] }

func breaks(r *runner.Result, invariant string) bool {
	return r.Err == nil && slices.ContainsFunc(r.Violations, func(v oracle.Violation) bool { return v.Invariant == invariant })
}

func union(a, b coverage.Symptoms) coverage.Symptoms {
	return slices.Concat(a, slices.DeleteFunc(slices.Clone(b), func(symptom string) bool { return slices.Contains(a, symptom) }))
}
