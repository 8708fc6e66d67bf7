package search

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/redact"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

const commentLines = 3

// A Finding is a failure that a scenario file reproduces.
type Finding struct {
	coverage.Finding
	// Result is a run of that file in which it failed, and Reference one of its control, if there was one.
	Result, Reference *finished.Run
	// Secrets are what its run may quote. Needs has those that a replay must be given with --set.
	Secrets *redact.Secrets
	Needs   []string

	command string
	trial   Trial
	value   scenario.Scenario
}

// Text is the finding's file, without its secrets. replay is the command that runs it.
func (f *Finding) Text(replay string) (string, error) {
	var broken []string
	for _, v := range f.Result.Violations {
		line, _, _ := strings.Cut(f.Secrets.Text(v.Message), "\n")
		broken = append(broken, v.Invariant+": "+line)
	}
	value := f.value
	value.Comment = []string{"Found by unsettle " + f.command + "; " + f.Confidence() + ".", strings.Join(broken, "; "), "Replay: " + f.Secrets.Text(replay)}
	if f.Perhaps != "" {
		value.Comment[0], value.Comment[1] = "Noted by unsettle "+f.command+". It is no finding, as "+f.Perhaps+".", f.Check+": "+f.Actual
	}
	source, err := f.Result.Source.Derive(value, f.File)
	if err != nil {
		return "", err
	}
	text, _ := f.Secrets.Scenario(string(source.Text()))
	return text, nil
}

// finding is a note if perhaps says why it may be meant.
func (s *Search) finding(t Trial, symptoms coverage.Symptoms, r *finished.Run, perhaps string) *Finding {
	g, own := t.Ground(), *r
	f := &Finding{Result: &own, Secrets: redact.In(r.Source.Sample, r.History), command: s.Command, trial: t, value: s.named(t, symptoms, r)}
	if source, err := s.derive(g, f.value, perhaps != ""); err == nil { // Text reports an error
		own.Source = source
	}
	if own.Dir == "" && perhaps != "" {
		own.Dir = s.LogDir(own.Source)
	}
	_, f.Needs = f.Secrets.Scenario(string(own.Source.Text()))
	f.Finding = coverage.Finding{Name: f.value.Name, File: s.FoundFile(g.Source, f.value.Name, perhaps != ""), Faults: f.Secrets.Text(t.Name()), Symptoms: symptoms}
	f.Account = accountOf(t.Name(), &own, symptoms, f.Secrets)
	f.Perhaps = f.Secrets.Text(perhaps)
	return f
}

func (s *Search) announce(f *Finding) {
	f.Seconds = time.Since(s.began).Round(time.Second / 10).Seconds()
	s.Findings = append(s.Findings, f)
	if s.Found(f); s.StopAtFirst && f.Known == "" {
		s.stop()
	}
}

// note keeps an oddity, unless one with the same cause has been kept.
func (s *Search) note(a Attempt) {
	symptoms, perhaps := symptomsOf(a.Result, a.Fields), a.Perhaps
	if len(a.Result.Violations) == 0 {
		d := a.Result.Departures[0]
		symptoms, perhaps = symptomsOfDeparture(d), d.Perhaps
	}
	if i := slices.IndexFunc(s.Noted, func(note *Finding) bool { return note.Symptoms.SameCause(symptoms) }); i >= 0 {
		s.Noted[i].Alike++
		return
	}
	f := s.finding(a.Suspect, symptoms, a.Result, perhaps)
	f.Reproduced, f.Replays = 1, 1
	s.addNote(f)
}

func (s *Search) addNote(f *Finding) {
	s.Noted = append(s.Noted, f)
	s.Found(f)
}

// demoted makes a note of a finding.
func (s *Search) demoted(f *Finding, why string) *Finding {
	note := s.finding(f.trial, f.Symptoms, f.Result, why)
	note.Reference, note.Reproduced, note.Replays = f.Reference, f.Reproduced, f.Replays
	return note
}

var notInName = regexp.MustCompile(`[^\pL\pN]+`)

// named is a trial's scenario, named for its first symptom. r is a run that had it.
func (s *Search) named(t Trial, symptoms coverage.Symptoms, r *finished.Run) scenario.Scenario {
	value := t.Scenario()
	invariant, detail, _ := strings.Cut(symptoms[0], ": ")
	if value.Name += "-" + invariant; detail != "" {
		// The detail may be long, and two may begin alike.
		words := []rune(strings.ToLower(notInName.ReplaceAllString(strings.TrimPrefix(redact.In(r.Source.Sample, r.History).Text(detail), "assert "), "-")))
		value.Name += fmt.Sprintf("-%s-%04x", strings.Trim(string(words[:min(len(words), 40)]), "-"), crc32.ChecksumIEEE([]byte(detail))%0x10000)
	}
	value.Description = "Breaks " + invariant + " with: " + cmp.Or(t.Name(), "no added fault")
	if s.Wary {
		value.Description = t.Name()
	}
	return value
}

// symptomsOf lists how a run failed: first what the controller did wrong, then what it left
// undone, then the step that gave up on it, and the fields in which it differed from other runs.
func symptomsOf(r *finished.Run, fields []string) (symptoms coverage.Symptoms) {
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
		if d, ok := departureOf(r, v.Invariant); ok {
			symptoms = append(symptoms, symptomsOfDeparture(d)...)
		} else if v.Invariant == oracle.Assertion && i >= 0 {
			symptoms = append(symptoms, v.Invariant+": "+r.History.Entries[i].Step.Text)
		} else if place := panicPlace.FindStringSubmatch(v.Message); v.Invariant == string(scenario.NoCrash) && place != nil {
			symptoms = append(symptoms, v.Invariant+": "+place[1])
		} else if v.Invariant != oracle.State || len(fields) == 0 {
			symptoms = append(symptoms, v.Invariant)
		}
	}
	if len(fields) == 0 {
		for _, d := range stateDifferences(r) {
			fields = append(fields, d.Field())
		}
		if len(fields) > 0 {
			symptoms = slices.DeleteFunc(symptoms, func(symptom string) bool { return symptom == oracle.State })
		}
	}
	for _, field := range fields {
		symptoms = union(symptoms, coverage.Symptoms{oracle.State + ": " + field})
	}
	return symptoms
}

// panicPlace tells one panic from another.
var panicPlace = regexp.MustCompile(`, at (\S+\.go:\d+)$`)

// rewriting are the checks that one bug breaks together, as each only makes the controller look again in another way.
var rewriting = []scenario.Check{scenario.Deterministic, scenario.RestartChangesNothing, scenario.IdleChangesNothing}

func symptomsOfDeparture(d oracle.Departure) coverage.Symptoms {
	symptoms := coverage.Symptoms{string(d.Check) + ": " + d.Cause}
	for _, check := range rewriting {
		if slices.Contains(rewriting, d.Check) {
			symptoms = union(symptoms, coverage.Symptoms{string(check) + ": " + d.Cause})
		}
	}
	return symptoms
}

func departureOf(r *finished.Run, check string) (oracle.Departure, bool) {
	for _, d := range r.Departures {
		if string(d.Check) == check {
			return d, true
		}
	}
	return oracle.Departure{}, false
}

func invariantOf(symptom string) string { return strings.SplitN(symptom, ": ", 2)[0] }

func breaks(r *finished.Run, invariant string) bool {
	return r.Err == nil && slices.ContainsFunc(r.Violations, func(v oracle.Violation) bool { return v.Invariant == invariant })
}

func union(a, b coverage.Symptoms) coverage.Symptoms {
	return slices.Concat(a, slices.DeleteFunc(slices.Clone(b), func(symptom string) bool { return slices.Contains(a, symptom) }))
}
