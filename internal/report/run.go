package report

import (
	"fmt"
	"slices"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/redact"
	"github.com/unsettle-k8s/unsettle/internal/report/story"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// A Run is a result with its evidence, from which the secrets are gone.
type Run struct {
	Result
	// History is nil if the run never began.
	History *history.History
	Logs    []history.LogLine
	// Reference is the same steps with no fault added, for a finding.
	Reference *history.History
}

// NewRun copies a result without its secrets. replay is the command that runs it again, or "".
func NewRun(r *runner.Result, replay string) *Run {
	s := r.Scenario
	if s == nil {
		s = r.Source.Sample
	}
	return NewRunHiding(r, replay, redact.In(s, r.History))
}

// NewRunHiding is NewRun for a result that may quote the secrets of other runs too.
func NewRunHiding(r *runner.Result, replay string, secrets *redact.Secrets) *Run {
	s := r.Source.Sample
	run := &Run{History: secrets.History(r.History), Logs: secrets.Logs(r.Logs), Result: Result{
		Scenario: s.Name, ID: r.Source.ID(), File: scenario.Display(r.Source.File()), Line: s.Pos.Line,
		Description: secrets.Text(s.Description), Labels: s.Labels,
		Verdict: r.Verdict(), Seconds: Seconds(r.Took), Violations: []Violation{},
		Notes: hideAll(secrets, slices.Concat(unmatched(r.History), oracle.Blocked(r.History), r.Notes)), BadFile: r.BadFile(), Seed: r.Seed,
	}}
	if known := s.KnownFailure; known != nil {
		run.KnownFailure = &KnownFailure{secrets.Text(known.Link), known.Invariants}
	}
	if r.History != nil {
		run.Dir, run.Replay = r.Dir, secrets.Text(replay)
	}
	switch run.Verdict {
	case runner.Skipped:
		run.Reasons = []string{secrets.Text(r.Skip)}
	case runner.Error:
		run.Reasons = []string{secrets.Text(r.Err.Error())}
	case runner.Inconclusive:
		run.Reasons = hideAll(secrets, r.Doubts)
	case runner.Violation:
		run.Violations, run.Doubts = violations(r.Violations, s, secrets), hideAll(secrets, r.Doubts)
	case runner.Pass:
	}
	run.Retell()
	return run
}

func violations(found []oracle.Violation, s *scenario.Scenario, secrets *redact.Secrets) (list []Violation) {
	for _, v := range found {
		violation := Violation{Invariant: v.Invariant, Message: secrets.Text(v.Message), At: v.At}
		if i := slices.IndexFunc(s.Invariants, func(i scenario.Invariant) bool { return i.Name == v.Invariant }); i >= 0 {
			violation.Description = secrets.Text(s.Invariants[i].Description)
		}
		list = append(list, violation)
	}
	return list
}

func hideAll(secrets *redact.Secrets, texts []string) (hidden []string) {
	for _, text := range texts {
		hidden = append(hidden, secrets.Text(text))
	}
	return hidden
}

// unmatched lists the calls that no fake had an answer for.
func unmatched(h *history.History) (notes []string) {
	if h == nil {
		return nil
	}
	const most = 20
	for _, e := range h.Entries {
		if r := e.Request; r != nil && r.Fake != "" && r.Op == "" && len(notes) < most {
			if note := fmt.Sprintf("the fake %s refused %s %s, which it has no route for", r.Fake, r.Method, r.Path); !slices.Contains(notes, note) {
				notes = append(notes, note)
			}
		}
	}
	return notes
}

func (r *Run) story() *story.Story {
	var breaks []story.Break
	for _, v := range r.Violations {
		breaks = append(breaks, story.Break{Invariant: v.Invariant, Message: v.Message, At: v.At})
	}
	return story.Of(r.History, breaks)
}

// Retell brings Story up to date.
func (r *Run) Retell() {
	if r.Story = ""; r.Verdict != runner.Pass && r.Verdict != runner.Skipped {
		r.Story = r.Text(Style{})
	}
}
