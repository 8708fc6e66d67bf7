package search

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/redact"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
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
	// trials counts them. example names the first, and shown is its first symptom, without their secrets.
	trials         int
	example, shown string
	// best is its most reliable finding so far, and reported the one that stands for it.
	best, reported *Finding

	// turn makes its trials wait for each other, as one finding is enough. It guards failures.
	turn     sync.Mutex
	failures int
}

// explains reports whether a failure is of the cause. What the user knows of explains only one that begins with a symptom of its own.
func (c *cause) explains(symptoms coverage.Symptoms, odd bool) bool {
	if c.reported != nil && c.reported.Known != "" {
		return slices.Contains(c.symptoms, symptoms[0])
	}
	return c.odd == odd && c.symptoms.SameCause(symptoms)
}

// Know runs a known failure. If it still fails, what fails in the same way is put down to it.
func (s *Search) Know(source *load.Source) {
	r := s.runJob(s.ctx, runner.Job{Source: source, Dir: s.LogDir(source)})
	if r.Verdict() != oracle.Violated {
		return
	}
	f := &Finding{Result: r, Secrets: redact.In(source.Sample, r.History)}
	f.Finding = coverage.Finding{Name: source.Sample.Name, File: source.File(), Reproduced: 1, Replays: 1, Symptoms: r.Symptoms()}
	f.Account = accountOf(source.ID(), r, f.Secrets)
	f.Known = f.Secrets.Text(source.Sample.KnownFailure.Link)
	s.mu.Lock()
	defer s.mu.Unlock()
	c := &cause{symptoms: f.Symptoms, trials: 1}
	s.causes = append(s.causes, c)
	s.report(c, f)
}

// suspect files a trial under its cause, and has it confirmed.
func (s *Search) suspect(t Trial, r *finished.Run) {
	symptoms, odd := r.Symptoms(), len(r.Violations) == 0
	if s.accepts(r) {
		s.result.Outcomes[t.Name()] = coverage.Noted
		return
	}
	i := slices.IndexFunc(s.causes, func(c *cause) bool { return c.explains(symptoms, odd) })
	if i < 0 {
		i = len(s.causes)
		secrets := redact.In(r.Source.Sample, r.History)
		s.causes = append(s.causes, &cause{odd: odd, example: secrets.Text(t.Name()), shown: secrets.Text(symptoms[0])})
	}
	c := s.causes[i]
	c.trials++
	if c.reported != nil && c.reported.Known != "" {
		return
	}
	c.symptoms = c.symptoms.With(symptoms...)
	s.confirming.Go(func() {
		c.turn.Lock()
		defer c.turn.Unlock()
		if s.isExplained(c) || c.failures >= maxFailures {
			return
		}
		s.slots <- struct{}{} // so that its runs need not wait behind trials
		f, outcome := s.confirm(t.asFile(r), r)
		<-s.slots
		if outcome != coverage.Passed {
			c.failures++
		}
		s.settle(c, t.Name(), f, outcome)
	})
}

// accepts reports whether the config says that what a run shows is by design.
func (s *Search) accepts(r *finished.Run) bool {
	cause := redact.In(r.Source.Sample, r.History).Text(r.Symptoms()[0])
	i := slices.IndexFunc(s.result.Accepted, func(a coverage.Accepted) bool { return a.Cause == cause })
	if i >= 0 {
		s.result.Accepted[i].Fits++
	}
	return i >= 0
}

func (s *Search) isExplained(c *cause) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.explain(c)
}

// explain reports whether a cause has a finding, its own or that of another which has turned out alike.
func (s *Search) explain(c *cause) bool {
	for _, other := range s.causes {
		if c.reported == nil && other.explains(c.symptoms, c.odd) {
			c.reported = other.reported
		}
	}
	return c.reported != nil
}

// settle takes in what came of confirming one of a cause's trials.
func (s *Search) settle(c *cause, name string, f *Finding, outcome coverage.Outcome) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.result.Outcomes[name] = outcome
	if f == nil || f.Replays > 0 && s.accepts(f.Result) {
		return
	}
	// More time may have cured one symptom and left another.
	c.symptoms = f.Symptoms.With(c.symptoms...)
	if c.best == nil || f.Reproduced > c.best.Reproduced {
		c.best = f
	}
	if (c.odd || c.best.isSure() || c.best.Replays > 0 && c.failures >= enoughFailures && !c.best.trial.hunted()) && !s.explain(c) {
		s.report(c, c.best)
	}
}

// close reports what there is to say of a cause once no more runs will be made.
func (s *Search) close(c *cause) {
	switch {
	case s.explain(c):
	case c.best != nil:
		s.report(c, c.best)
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
		why := "it does not happen every time"
		if f.Replays == 0 {
			why = "there was no time left to confirm it"
		}
		note := s.finding(f.trial, f.Result, why)
		note.Reference, note.Reproduced, note.Replays = f.Reference, f.Reproduced, f.Replays
		f = note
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
