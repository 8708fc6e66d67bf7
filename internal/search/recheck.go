package search

import (
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/redact"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

// Recheck runs the file of an earlier hunt's finding on the same build, before any trial. If that
// fails as it did, it is reported again with no more replays. like lends the file its config.
func (s *Search) Recheck(like *load.Source, text string, earlier coverage.Finding) oracle.Verdict {
	earlier.File = s.FoundFile(like, earlier.Name, false)
	source, err := like.LoadText([]byte(text), earlier.File)
	if err != nil {
		return oracle.Error // it needs a secret
	}
	job := runner.Job{Source: source, Dir: s.LogDir(source), Evidence: oracle.Evidence{Known: s.known}}
	r := s.runJob(s.ctx, job)
	for range repeatsFor(earlier) {
		if r.Verdict() == oracle.Pass {
			r = s.runJob(s.ctx, job)
		}
	}
	if r.Verdict() != oracle.Violated {
		return r.Verdict()
	}
	if r.Failures()[0].Invariant != earlier.Check {
		return oracle.Inconclusive
	}
	f := &Finding{Finding: earlier, Result: r, Secrets: redact.In(source.Sample, r.History), value: source.Value()}
	f.trial.Setting = Setting{Source: like, Label: earlier.Faults}
	f.Symptoms, f.Alike = r.Symptoms().With(earlier.Symptoms...), 0
	c := &cause{symptoms: f.Symptoms, trials: 1}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.causes = append(s.causes, c)
	s.report(c, f)
	return oracle.Violated
}
