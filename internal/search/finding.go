package search

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/blame"
	"github.com/unsettle-k8s/unsettle/internal/cover"
	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/redact"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/search/account"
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
	// Reached is the code that ran in each replay that failed.
	Reached cover.Blocks

	// isBlamed is set if it has come often enough, and never on the base, to be put down to the change.
	isBlamed bool
	trial    Trial
	value    scenario.Scenario
}

// Source is the ID of the sample or the scenario that it came from.
func (f *Finding) Source() string { return f.trial.Source.ID() }

// count notes which of some replays failed.
func (f *Finding) count(failures []*finished.Run, replays int) {
	f.Reproduced, f.Replays, f.Reached = len(failures), replays, failures[0].Reached
	for _, r := range failures {
		f.Reached = f.Reached.Shared(r.Reached)
	}
}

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
	f.Account = account.Of(&own, t.Story, f.Secrets)
	f.Perhaps = f.Secrets.Text(excuse)
	repository := blame.RepositoryOf(t.Source.Sample.Config.Dir)
	f.Sample = cmp.Or(repository.Path(t.Source.File()), filepath.Base(t.Source.File()))
	if first := r.Failures()[0]; first.IsCrash() {
		f.Blame(repository.ByStack(r.Logs, first.At))
	}
	return f
}

// Blame says where the bug is likely to be. That may be nil.
func (f *Finding) Blame(likely *coverage.Blame) {
	if f.Likely = likely; likely == nil {
		return
	}
	for i, place := range likely.Places {
		likely.Places[i].Code = f.Secrets.Text(place.Code)
	}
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
