package search

import (
	"fmt"
	"slices"
	"sync"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/redact"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

const (
	replays = 3
	// Once this many of a cause's trials have failed, but not reliably, its best finding will do.
	// A wary search goes on, as it would make only a note of that.
	enoughFailures = 3
	// maxFailures bounds the runs for a cause whose controls keep failing too.
	maxFailures = 12
)

// A cause is a group of failed trials that seem to show one bug.
type cause struct {
	symptoms coverage.Symptoms
	// trials counts them, but for the one that its finding was made from.
	trials int
	// example names the first trial; open is the first that could be neither confirmed nor dismissed.
	example string
	open    *Attempt
	// best is its most reliable finding so far, and reported the one that stands for it.
	best, reported *Finding

	// turn makes its trials wait for each other, as one finding is enough. It guards failures.
	turn     sync.Mutex
	failures int
}

// suspect files a failed trial under its cause, and has it confirmed.
func (s *Search) suspect(name string, a Attempt) {
	symptoms := symptomsOf(a.Result, a.Fields)
	i := slices.IndexFunc(s.causes, func(c *cause) bool { return c.symptoms.SameCause(symptoms) })
	if i < 0 {
		i, s.causes = len(s.causes), append(s.causes, &cause{example: name})
	}
	c := s.causes[i]
	c.symptoms, c.trials = union(c.symptoms, symptoms), c.trials+1
	s.confirming.Go(func() {
		c.turn.Lock()
		defer c.turn.Unlock()
		if s.known(c, nil) || c.failures >= maxFailures {
			return
		}
		s.slots <- struct{}{} // so that its runs need not wait behind trials
		f, outcome := s.confirm(c, a)
		<-s.slots
		if outcome == coverage.Suspect || outcome == coverage.Undecided {
			c.failures++
		}
		s.update(func() { s.weigh(c, name, &a, f, outcome) })
	})
}

// known is explain, once the cause has been given the symptoms of a confirmed failure.
func (s *Search) known(c *cause, symptoms coverage.Symptoms) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	c.symptoms = union(symptoms, c.symptoms)
	return s.explain(c)
}

// explain reports whether a cause has a finding, its own or that of another which has turned out alike.
func (s *Search) explain(c *cause) bool {
	for _, other := range s.causes {
		if c.reported == nil && other.symptoms.SameCause(c.symptoms) {
			c.reported = other.reported
		}
	}
	return c.reported != nil
}

func (s *Search) weigh(c *cause, name string, a *Attempt, f *Finding, outcome coverage.Outcome) {
	switch {
	case outcome == coverage.Left && c.open == nil:
		c.open = a
	case outcome != coverage.Left:
		if s.Outcomes[name] = outcome; s.Points[name] != "" {
			s.Points[name] = outcome
		}
	}
	if f != nil && (c.best == nil || f.Reproduced > c.best.Reproduced) {
		c.best = f
	}
	if c.best != nil && (c.best.Reproduced == replays || c.failures >= enoughFailures && !s.Wary) && !s.explain(c) {
		s.report(c, c.best)
	}
}

func (s *Search) report(c *cause, f *Finding) {
	c.reported, c.trials = f, c.trials-1
	switch {
	case s.Wary && f.Reproduced < f.Replays:
		s.addNote(s.demoted(f, "it does not happen every time"))
	case s.Wary && f.Replays < replays:
		s.addNote(s.demoted(f, "there was no time left to confirm it"))
	default:
		s.announce(f)
	}
}

// Know runs a known failure. If it still fails, what fails in the same way is put down to it.
func (s *Search) Know(source *load.Source) {
	r := s.runJob(runner.Job{Source: source, Dir: s.LogDir(source)})
	if r.Verdict() != oracle.Violated {
		return
	}
	f := &Finding{Result: r, Secrets: redact.In(source.Sample, r.History)}
	f.Finding = coverage.Finding{Name: source.Sample.Name, File: source.File(), Reproduced: 1, Replays: 1, Symptoms: symptomsOf(r, nil)}
	f.Account = accountOf(source.ID(), r, f.Symptoms, f.Secrets)
	f.Known = f.Secrets.Text(source.Sample.KnownFailure.Link)
	s.update(func() {
		s.causes = append(s.causes, &cause{symptoms: f.Symptoms, reported: f})
		s.announce(f)
	})
}

// close reports what there is to say of a cause once no more runs will be made.
func (s *Search) close(c *cause) {
	switch {
	case s.explain(c):
	case c.best != nil:
		s.report(c, c.best)
	case c.open != nil:
		s.report(c, s.finding(c.open.Suspect, symptomsOf(c.open.Result, c.open.Fields), c.open.Result, ""))
	default:
		s.Notes = append(s.Notes, fmt.Sprintf("dismissed %d suspect(s) of %s, such as %q: with the full deadline, none failed while its control passed", c.trials, c.symptoms[0], c.example))
		return
	}
	c.reported.Alike, c.reported.Symptoms = c.reported.Alike+c.trials, union(c.reported.Symptoms, c.symptoms)
}

// confirm runs a suspect as `unsettle run` would, and if that fails too, shrinks and replays it.
// The outcome is Left if the runs gave no answer.
func (s *Search) confirm(c *cause, a Attempt) (*Finding, coverage.Outcome) {
	g, symptoms := a.Suspect.Ground(), symptomsOf(a.Result, a.Fields)
	first := s.run(g, s.named(a.Suspect, symptoms, a.Result), load.Timing{}, runner.Job{}, true)
	last := first
	if first.Verdict() == oracle.Violated {
		last = s.control(a.Suspect, load.Timing{})
	}
	switch {
	case outcomeOf(last) == coverage.Undecided && !last.BadFile():
		return nil, coverage.Left
	case last.Verdict() != oracle.Pass:
		return nil, coverage.Undecided
	case last == first:
		return nil, coverage.Passed
	}

	// More time may have cured one symptom and left another.
	if symptoms = symptomsOf(first, a.Fields); s.known(c, symptoms) {
		return nil, coverage.Suspect
	}
	invariant, shrunk := invariantOf(symptoms[0]), false
	small := a.Suspect.Shrink(invariant, func(t Trial) bool {
		fails := breaks(s.run(g, t.Scenario(), g.Quick, runner.Job{}, false), invariant) && s.control(t, g.Quick).Verdict() == oracle.Pass
		shrunk = shrunk || fails
		return fails
	})
	if shrunk {
		if f := s.replay(small, symptoms, first); f != nil && f.Reproduced == f.Replays {
			return f, coverage.Suspect
		}
	}
	return s.replay(a.Suspect, symptoms, first, first), coverage.Suspect
}

// control runs a trial's control, unless that has been done. One that passed in a short time needs no longer run.
func (s *Search) control(t Trial, timing load.Timing) *finished.Run {
	value := t.Control()
	if len(value.Steps) == 0 {
		return &finished.Run{History: &history.History{}}
	}
	var text string
	if source, err := s.derive(t.Ground(), value, false); err == nil { // run reports an error
		text = string(source.Text())
	}
	s.mu.Lock()
	r := s.controls[text]
	s.mu.Unlock()
	if r == nil {
		if r = s.run(t.Ground(), value, timing, runner.Job{}, false); r.Verdict() == oracle.Pass {
			s.update(func() { s.controls[text] = r })
		}
	}
	return r
}

// replay runs the very scenario that would be handed over, until there are enough results. like is a run that failed so.
func (s *Search) replay(t Trial, symptoms coverage.Symptoms, like *finished.Run, results ...*finished.Run) *Finding {
	results = append(s.Repeat(replays-len(results), t.Ground(), s.named(t, symptoms, like), func(int) runner.Job { return runner.Job{} }), results...)
	made := len(results) - len(having(results, oracle.Error))
	failures := slices.DeleteFunc(results, func(r *finished.Run) bool { return !breaks(r, invariantOf(symptoms[0])) })
	control := s.control(t, load.Timing{})
	if len(failures) == 0 || control.Verdict() != oracle.Pass {
		return nil
	}
	f := s.finding(t, symptoms, failures[0], "")
	if f.Reproduced, f.Replays = len(failures), made; control.Source != nil {
		f.Reference = control
	}
	return f
}
