package search

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/redact"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
	"github.com/unsettle-k8s/unsettle/internal/search/account"
	"github.com/unsettle-k8s/unsettle/internal/search/story"
)

const (
	// Once this many of a cause's trials have failed, but not reliably, its best finding will do.
	enoughFailures = 3
	// maxFailures bounds the runs for a cause whose controls keep failing too.
	maxFailures = 12
)

// A cause is a group of failed trials that seem to show one bug, or of noted ones that show one oddity.
type cause struct {
	symptoms coverage.Symptoms
	odd      bool
	origin   coverage.Origin
	// trials counts them. example names the first, and shown is its first symptom, without their secrets.
	trials         int
	example, shown string
	// best is its most reliable finding so far, and reported the one that stands for it.
	best, reported *Finding

	// turn makes its trials wait for each other, as one finding is enough. It guards failures.
	turn     sync.Mutex
	failures int
}

// explains reports whether a failure is of the cause.
func (c *cause) explains(symptoms coverage.Symptoms, odd bool) bool {
	return c.odd == odd && c.symptoms.SameCause(symptoms)
}

// causeOf returns the one that explains a failure, which may be new.
func (s *Search) causeOf(symptoms coverage.Symptoms, odd bool, origin coverage.Origin) *cause {
	i := slices.IndexFunc(s.causes, func(c *cause) bool { return c.origin == origin && c.explains(symptoms, odd) })
	if i < 0 {
		i, s.causes = len(s.causes), append(s.causes, &cause{odd: odd, origin: origin})
	}
	c := s.causes[i]
	c.trials++
	c.symptoms = c.symptoms.With(symptoms...)
	return c
}

// Know runs a known failure, before any trial. If it still fails, what fails in the same way is put down to it.
func (s *Search) Know(source *load.Source) {
	r := s.runJob(s.ctx, runner.Job{Source: source, Dir: s.LogDir(source)})
	if r.Verdict() != oracle.Violated {
		return
	}
	f := &Finding{Result: r, Secrets: redact.In(source.Sample, r.History)}
	f.Finding = coverage.Finding{Name: source.Sample.Name, File: source.File(), Reproduced: 1, Replays: 1, Symptoms: r.AllSymptoms()}
	f.Account = account.Of(r, story.Story{}, f.Secrets)
	f.Known = f.Secrets.Text(source.Sample.KnownFailure.Link)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.known = s.known.With(f.Symptoms...)
	s.report(&cause{}, f)
}

// suspect files a trial under its cause, and has it confirmed.
func (s *Search) suspect(seen suspicion) {
	t, r := seen.Trial, seen.run
	odd := len(r.Violations) == 0
	s.countListed(r)
	if odd && r.Oddity().Listed != "" {
		return
	}
	c := s.causeOf(r.Symptoms(), odd, seen.origin)
	if c.example == "" {
		secrets := redact.In(r.Source.Sample, r.History)
		c.example, c.shown = secrets.Text(t.Name()), secrets.Text(r.Symptoms()[0])
	}
	release := func() {}
	if !odd && c.origin == coverage.New {
		release = s.closing.keepOpen()
	}
	s.confirming.Go(func() {
		defer release()
		c.turn.Lock()
		defer c.turn.Unlock()
		if s.isExplained(c) || c.failures >= maxFailures {
			return
		}
		done := s.effort.confirm(c.odd || c.origin == coverage.New, r.Failures()[0].Harm(r.History))
		s.slots <- struct{}{} // so that its runs need not wait behind trials
		f, outcome := s.confirm(t.asFile(r), r, c.origin)
		<-s.slots
		done()
		if outcome != coverage.Passed {
			c.failures++
		}
		s.takeIn(c, t.Name(), f, outcome)
	})
}

// countListed credits the known failures, and the config's entries, with what a run showed of them.
func (s *Search) countListed(r *finished.Run) {
	listed := sets.New[string]()
	for _, d := range r.Oddities {
		listed.Insert(d.Listed)
	}
	for i, accepted := range s.result.Accepted {
		if listed.Has(accepted.Cause) {
			s.result.Accepted[i].Fits++
		}
	}
	for _, f := range s.result.Findings {
		if f.Known != "" && listed.HasAny(f.Symptoms...) {
			f.Alike++
		}
	}
}

// hasSeen reports whether a run that did not pass shows only what has been reported.
func (s *Search) hasSeen(r *finished.Run) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	odd := len(r.Violations) == 0
	return odd && r.Oddity().Listed != "" || slices.ContainsFunc(s.causes, func(c *cause) bool {
		return c.explains(r.Symptoms(), odd) && (odd || s.explain(c))
	})
}

func (s *Search) isExplained(c *cause) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.explain(c)
}

// explain reports whether a cause has a finding, its own or that of another which has turned out alike.
func (s *Search) explain(c *cause) bool {
	for _, other := range s.causes {
		if c.reported == nil && other.origin == c.origin && other.explains(c.symptoms, c.odd) {
			c.reported = other.reported
		}
	}
	return c.reported != nil
}

// takeIn notes what came of confirming one of a cause's trials.
func (s *Search) takeIn(c *cause, name string, f *Finding, outcome coverage.Outcome) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.origin != coverage.Fixed {
		s.result.Outcomes[name] = outcome
	}
	if f == nil {
		return
	}
	if f.Origin != c.origin {
		c.trials--
		c = s.causeOf(f.Symptoms, c.odd, f.Origin)
	}
	// More time may have cured one symptom and left another.
	c.symptoms = f.Symptoms.With(c.symptoms...)
	if c.best == nil || f.Reproduced > c.best.Reproduced || f.isBlamed {
		c.best = f
	}
	if (c.best.Perhaps != "" || c.best.isSure() || c.best.Replays > 0 && c.failures >= enoughFailures && !c.best.trial.hunted()) && !s.explain(c) {
		s.report(c, c.best)
	}
}

// close reports what there is to say of a cause once no more runs will be made.
func (s *Search) close(c *cause) {
	switch {
	case s.explain(c):
	case c.best != nil:
		s.report(c, c.best)
	case c.trials == 0 || c.origin.InBase():
		return
	default:
		s.result.Notes = append(s.result.Notes, fmt.Sprintf("dismissed %d suspect(s) of %s, such as %q: with the full deadline, none failed while its control passed", c.trials, c.shown, c.example))
		return
	}
	c.reported.Alike += c.trials
	c.reported.Symptoms = c.reported.Symptoms.With(c.symptoms...)
}

// report hands a finding over. A hunt makes only a note of one that is not sure.
func (s *Search) report(c *cause, f *Finding) {
	if f.trial.hunted() && f.Perhaps == "" && !f.isSure() {
		f = s.asNote(f, oracle.WhyOnlyANote(f.Reproduced, f.Replays))
	}
	c.reported = f
	c.trials--
	f.Seconds = time.Since(s.began).Round(time.Second / 10).Seconds()
	if f.Perhaps != "" {
		s.result.Noted = append(s.result.Noted, f)
	} else {
		s.result.Findings = append(s.result.Findings, f)
	}
	s.Found(f)
	if s.StopAtFirst && f.Known == "" && f.Perhaps == "" {
		s.stop()
	}
}
