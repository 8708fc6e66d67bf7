package report

import (
	"maps"
	"slices"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/redact"
	"github.com/unsettle-k8s/unsettle/internal/report/story"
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
	// Versions are known only while the run is new.
	Versions []string
}

// NewRun copies a result without its secrets. replay is the command that runs it again, or "".
func NewRun(r *finished.Run, replay string) *Run {
	s := r.Scenario
	if s == nil {
		s = r.Source.Sample
	}
	return NewRunHiding(r, replay, redact.In(s, r.History))
}

// NewRunHiding is NewRun for a result that may quote the secrets of other runs too.
func NewRunHiding(r *finished.Run, replay string, secrets *redact.Secrets) *Run {
	s := r.Source.Sample
	run := &Run{History: secrets.History(r.History), Logs: secrets.Logs(r.Logs), Versions: r.Versions, Result: Result{
		Scenario: s.Name, ID: r.Source.ID(), File: scenario.Display(r.Source.File()), Line: s.Pos.Line,
		Description: secrets.Text(s.Description), Labels: hideValues(secrets, s.Labels),
		Verdict: r.Verdict(), Seconds: Seconds(r.Took), Violations: []Violation{},
		Notes: lists.Map(r.Notes, secrets.Text), BadFile: r.BadFile(), Forced: r.Forced, Seed: r.Seed,
	}}
	if known := s.KnownFailure; known != nil {
		run.KnownFailure = &KnownFailure{secrets.Text(known.Link), known.Invariants}
	}
	if r.History != nil {
		run.Dir, run.Replay = r.Dir, secrets.Text(replay)
	}
	if fresh := r.Evidence.Runs[oracle.Fresh]; fresh != nil && run.Verdict == oracle.Violated {
		run.Reference = secrets.With(fresh).History(fresh)
	}
	switch run.Verdict {
	case oracle.Skipped:
		run.Reasons = []string{secrets.Text(r.Skip)}
	case oracle.Error:
		run.Reasons = []string{secrets.Text(r.Err.Error())}
	default:
		run.setJudgement(r.Judgement, s, secrets)
	}
	run.Retell()
	return run
}

func (r *Result) setJudgement(j oracle.Judgement, s *scenario.Scenario, secrets *redact.Secrets) {
	r.Verdict, r.Violations, r.Reasons, r.Doubts, r.About = j.Verdict(), violations(j.Violations, s, secrets), nil, nil, map[string]string{}
	for _, doubt := range j.Doubts {
		text := secrets.Text(doubt.Message)
		if r.Doubts = append(r.Doubts, text); doubt.Invariant != "" {
			r.About[text] = doubt.Invariant
		}
	}
	if r.Verdict == oracle.Inconclusive {
		r.Reasons, r.Doubts = r.Doubts, nil
	}
	if len(r.About) == 0 {
		r.About = nil
	}
}

func violations(found []oracle.Violation, s *scenario.Scenario, secrets *redact.Secrets) []Violation {
	list := []Violation{}
	for _, v := range found {
		violation := Violation{Invariant: v.Invariant, Message: secrets.Text(v.Message), At: v.At}
		if i := slices.IndexFunc(s.Invariants, func(i scenario.Invariant) bool { return i.Name == v.Invariant }); i >= 0 {
			violation.Description = secrets.Text(s.Invariants[i].Description)
		}
		if check := scenario.Check(v.Invariant); slices.Contains(s.Checks, check) {
			violation.Description = check.Rule()
		}
		list = append(list, violation)
	}
	return list
}

func hideValues(secrets *redact.Secrets, labels map[string]string) map[string]string {
	hidden := maps.Clone(labels)
	for name, value := range labels {
		hidden[name] = secrets.Text(value)
	}
	return hidden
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
	if r.Story = ""; r.Verdict != oracle.Pass && r.Verdict != oracle.Skipped {
		r.Story = r.Text(Style{})
	}
}
