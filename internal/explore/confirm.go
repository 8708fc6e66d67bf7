package explore

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

const (
	replays = 3
	// maxCandidates bounds how many of a suspect's trials are replayed.
	maxCandidates = 12
	// CommentLines is the room kept at the top of a finding's draft, so that the lines
	// which its messages cite stay right once the comment is filled in.
	CommentLines = 3
)

// A Finding is a failure that a scenario file reproduces.
type Finding struct {
	// Draft is the scenario, and File where it belongs.
	Draft load.Draft
	File  string
	// Faults names the faults in it; "" if it fails with none.
	Faults string
	// It failed in Reproduced of Replays runs. No replays means that it is unconfirmed.
	Reproduced, Replays int
	// Alike is how many other faults failed in the same way.
	Alike int
	// Result is a run in which it failed.
	Result *runner.Result
	// Reference is a run of the same steps that passed without the faults, if there was one.
	Reference *runner.Result
}

func (x *explorer) confirmAll(ctx context.Context) {
	x.update(func() { x.stage = "confirming" })
	for i, f := range together(len(x.suspects), func(i int) *Finding { return x.confirm(ctx, x.suspects[i]) }) {
		s := x.suspects[i]
		if f == nil && ctx.Err() != nil {
			f = x.finding(s.trials[0], s, s.first)
		}
		if f == nil {
			x.result.Notes = append(x.result.Notes, fmt.Sprintf("dismissed %d suspect(s) of %s, such as %q: with the full deadline, none failed while its control passed",
				len(s.trials), strings.TrimSpace(s.invariant+" "+s.detail), s.trials[0].name()))
			continue
		}
		if j := slices.IndexFunc(x.result.Findings, func(have *Finding) bool { return have.File == f.File }); j >= 0 {
			x.result.Findings[j].Alike += len(s.trials)
			continue
		}
		f.Alike = len(s.trials) - 1
		x.result.Findings = append(x.result.Findings, f)
	}
}

// confirm returns the most reliable finding among a suspect's trials, or nil.
// The search's deadline is short, so nothing counts until it has failed with the full one.
func (x *explorer) confirm(ctx context.Context, s *suspect) (best *Finding) {
	slices.SortStableFunc(s.trials, func(a, b trial) int { return a.weight() - b.weight() })
	for batch := range slices.Chunk(s.trials[:min(len(s.trials), maxCandidates)], replays) {
		failures := together(len(batch), func(i int) *runner.Result { return x.failure(ctx, batch[i], load.Timing{}) })
		for i, t := range batch {
			if failures[i] == nil {
				continue
			}
			s := s
			if !s.shownBy(failures[i]) {
				// More time has cured one symptom, but left another.
				s = &suspect{invariant: leading(failures[i].Violations).Invariant}
			}
			candidates := []trial{t}
			if small, ok := x.shrink(ctx, s, t); ok {
				candidates = []trial{small, t}
			}
			for _, candidate := range candidates {
				if f := x.replay(ctx, s, candidate); f != nil && (best == nil || f.Reproduced > best.Reproduced) {
					best = f
				}
				if best != nil && best.Reproduced == replays {
					return best
				}
			}
		}
		if best != nil || ctx.Err() != nil {
			break
		}
	}
	return best
}

// weight prefers few faults, then faults that say how they happen, then few steps.
func (t trial) weight() (weight int) {
	for _, p := range t.points {
		if weight += 10_000; p.fault == "" {
			weight += 1000
		}
	}
	return weight - len(t.omit)
}

// fails reports whether a trial shows the suspect's failure while its control passes.
func (x *explorer) fails(ctx context.Context, s *suspect, t trial, timing load.Timing) bool {
	r := x.failure(ctx, t, timing)
	return r != nil && s.shownBy(r)
}

// failure returns a trial's run if it fails in any way while its control passes.
func (x *explorer) failure(ctx context.Context, t trial, timing load.Timing) *runner.Result {
	results := together(2, func(i int) *runner.Result {
		return x.run(ctx, x.script.draft, x.script.render([]trial{t, t.control()}[i]), timing, runner.Job{}, false)
	})
	if results[0].Verdict() != runner.Violation || results[1].Verdict() != runner.Pass {
		return nil
	}
	return results[0]
}

func (s *suspect) shownBy(r *runner.Result) bool {
	return r.Err == nil && slices.ContainsFunc(r.Violations, func(v oracle.Violation) bool { return v.Invariant == s.invariant })
}

// replay runs the very scenario that would be handed over, beside its control.
func (x *explorer) replay(ctx context.Context, s *suspect, t trial) *Finding {
	f := x.finding(t, s, nil)
	results := together(replays+1, func(i int) *runner.Result {
		if i == replays {
			return x.run(ctx, f.Draft, x.script.render(t.control()), load.Timing{}, runner.Job{}, false)
		}
		return x.run(ctx, f.Draft, x.script.render(t), load.Timing{}, runner.Job{}, true)
	})
	failures := slices.DeleteFunc(slices.Clone(results[:replays]), func(r *runner.Result) bool { return !s.shownBy(r) })
	if len(failures) == 0 || results[replays].Verdict() != runner.Pass {
		return nil
	}
	f.Result, f.Reference, f.Reproduced, f.Replays = failures[0], results[replays], len(failures), replays
	return f
}

// findingOf returns a finding if some of a trial's runs failed.
func (x *explorer) findingOf(t trial, results []*runner.Result) *Finding {
	failures := slices.DeleteFunc(slices.Clone(results), func(r *runner.Result) bool { return r.Verdict() != runner.Violation })
	if len(failures) == 0 {
		return nil
	}
	f := x.finding(t, &suspect{invariant: leading(failures[0].Violations).Invariant}, failures[0])
	f.Reproduced, f.Replays = len(failures), len(results)
	if i := slices.IndexFunc(results, func(r *runner.Result) bool { return r.Verdict() == runner.Pass }); i >= 0 {
		f.Reference = results[i]
	}
	return f
}

var notInName = regexp.MustCompile(`[^\pL\pN]+`)

func (x *explorer) finding(t trial, s *suspect, result *runner.Result) *Finding {
	draft := withSteps(x.script.draft, x.script.render(t))
	draft.Comment = make([]string, CommentLines)
	draft.Name += "-" + s.invariant
	if s.detail != "" {
		// The detail may be long, and two may begin alike.
		words := []rune(strings.ToLower(notInName.ReplaceAllString(strings.TrimPrefix(x.result.Secrets.Text(s.detail), "assert "), "-")))
		draft.Name += fmt.Sprintf("-%s-%04x", strings.Trim(string(words[:min(len(words), 40)]), "-"), hash(s.detail)%0x10000)
	}
	draft.Description = "Breaks " + s.invariant + " with no added fault."
	if len(t.points) > 0 {
		draft.Description = "Breaks " + s.invariant + " with: " + t.name()
	}
	return &Finding{Draft: draft, File: x.FoundFile(draft.Name), Faults: t.name(), Result: result}
}
