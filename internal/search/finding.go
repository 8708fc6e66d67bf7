package search

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/redact"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/state"
)

const (
	commentLines = 3
	// maxTitle is the longest title that GitHub takes for an issue.
	maxTitle = 256
)

// A Finding is a failure that a scenario file reproduces.
type Finding struct {
	coverage.Finding
	// Result is a run of that file in which it failed, and Reference one of its control, if there was one.
	Result, Reference *finished.Run
	// Secrets are what its run may quote. Needs has those that a replay must be given with --set.
	Secrets *redact.Secrets
	Needs   []string

	// isBlamed is set if it has come often enough, and never on the base, to be put down to the change.
	isBlamed bool
	trial    Trial
	value    scenario.Scenario
}

// Source is the ID of the sample or the scenario that it came from.
func (f *Finding) Source() string { return f.trial.Source.ID() }

func (f *Finding) isCrash() bool { return f.Result.Failures()[0].IsCrash() }

// isSure reports whether no more trials could make it surer.
func (f *Finding) isSure() bool {
	return f.Replays > 0 && (f.isCrash() || f.isBlamed || f.Reproduced == f.Replays)
}

// Repeats is how many runs of the file all but surely show the failure, or 0 if one does. A crash may have come each time by chance.
func (f *Finding) Repeats() int { return repeatsFor(f.Finding) }

func repeatsFor(f coverage.Finding) int {
	if f.Reproduced == f.Replays && !(oracle.Violation{Invariant: f.Check}).IsCrash() {
		return 0
	}
	cautiousRate := float64(f.Reproduced) / float64(f.Replays+1) / 2
	return int(math.Ceil(math.Log(0.01) / math.Log(1-cautiousRate)))
}

// Text is the finding's file, without its secrets. replay is the command that runs it.
func (f *Finding) Text(replay string) (string, error) {
	command := "unsettle explore"
	if f.trial.hunted() {
		command = "unsettle hunt"
	}
	value := f.value
	value.Comment = []string{"Found by " + command + "; " + f.Confidence() + ".", f.Check + ": " + f.Actual, "Replay: " + f.Secrets.Text(replay)}
	if f.Perhaps != "" {
		value.Comment[0] = "Noted by " + command + ". It is no finding, as " + f.Perhaps + "."
	}
	source, err := f.Result.Source.Derive(value, f.File)
	if err != nil {
		return "", err
	}
	text, _ := f.Secrets.Scenario(string(source.Text()))
	return text, nil
}

// finding is a note if excuse says why it may be meant.
func (s *Search) finding(t Trial, r *finished.Run, excuse string) *Finding {
	own := *r
	f := &Finding{Result: &own, Secrets: redact.In(r.Source.Sample, r.History), trial: t, value: named(t, r)}
	if source, err := s.derive(t.Source, f.value, excuse != ""); err == nil { // Text reports an error
		own.Source = source
	}
	f.value.Mask = slices.Concat(f.value.Mask, s.Masks)
	if own.Dir == "" {
		own.Dir = s.LogDir(own.Source)
	}
	_, f.Needs = f.Secrets.Scenario(string(own.Source.Text()))
	f.Finding = coverage.Finding{Name: f.value.Name, File: s.FoundFile(t.Source, f.value.Name, excuse != ""), Faults: f.Secrets.Text(t.Name()), Symptoms: r.Symptoms()}
	f.Account = accountOf(t.Name(), &own, f.Secrets)
	f.Perhaps = f.Secrets.Text(excuse)
	return f
}

// asNote gives the reason why it is no finding after all.
func (s *Search) asNote(f *Finding, excuse string) *Finding {
	note := s.finding(f.trial, f.Result, excuse)
	note.Reference, note.Reproduced, note.Replays, note.Origin = f.Reference, f.Reproduced, f.Replays, f.Origin
	return note
}

var notInName = regexp.MustCompile(`[^\pL\pN]+`)

// named is a trial's scenario, named for how a run of it failed.
func named(t Trial, r *finished.Run) scenario.Scenario {
	value, first := t.Story.Scenario(), r.Failures()[0]
	value.Name += "-" + first.Invariant
	if cause := redact.In(r.Source.Sample, r.History).Text(first.Cause); cause != "" {
		// The cause may be long, and two may begin alike.
		words := []rune(strings.ToLower(notInName.ReplaceAllString(cause, "-")))
		value.Name += fmt.Sprintf("-%s-%04x", strings.Trim(string(words[:min(len(words), 40)]), "-"), crc32.ChecksumIEEE([]byte(cause))%0x10000)
	}
	value.Description = t.Name()
	if !t.hunted() {
		value.Description = "Breaks " + first.Invariant + " with: " + cmp.Or(t.Name(), "no added fault")
	}
	return value
}

var filePlace = regexp.MustCompile(` \(\S+:\d+\)$`)

// accountOf tells of a run by its first failure. did says what was done.
func accountOf(did string, r *finished.Run, secrets *redact.Secrets) coverage.Account {
	first := r.Failures()[0]
	line, _, _ := strings.Cut(first.Message, "\n")
	a := coverage.Account{Check: first.Invariant, Harm: first.Harm(r.History), Cause: secrets.Text(r.Symptoms()[0]), Run: r.Dir, Actual: secrets.Text(filePlace.ReplaceAllString(line, ""))}
	a.Title = history.Shorten(strings.TrimPrefix(secrets.Text(did)+", "+a.Actual, ", "), maxTitle)
	a.Expected = cmp.Or(scenario.Check(a.Check).Rule(), scenario.BuiltIn(a.Check).Rule(), "The scenario's "+a.Check+" holds.")
	if a.Check == oracle.State {
		a.Expected = "A fault that has passed leaves things as they are with no fault."
	}
	for _, i := range r.Source.Sample.Invariants {
		if i.Name == a.Check && i.Description != "" {
			a.Expected = secrets.Text(i.Description)
		}
	}
	for _, step := range r.Source.Sample.Steps {
		text := step.String()
		if f := step.Inject; f != nil { // its name alone says nothing
			text += ": " + string(f.Do) + " " + f.Match.String()
		}
		a.Did = append(a.Did, secrets.Text(text))
	}
	for _, d := range first.Differences {
		object, field := state.Split(secrets.Text(d.Key))
		a.Differences = append(a.Differences, coverage.Difference{Object: object, Field: field, Expected: secrets.Text(history.Show(d.Want)), Actual: secrets.Text(history.Show(d.Have))})
	}
	return a
}
