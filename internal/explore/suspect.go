package explore

import (
	"cmp"
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/oracle/snapshot"
	"github.com/unsettle-k8s/unsettle/internal/runner"
)

// maxStateKeys is how many differences a finding's scenario insists on.
const maxStateKeys = 3

// A suspect is a group of failed trials that seem to have one cause.
type suspect struct {
	// invariant is the one that says most about the failure. With detail it is the cause.
	invariant, detail string
	trials            []trial
	// first is the run that raised the suspicion.
	first *runner.Result
}

// suspect files a failed trial under its cause, cut off after the step at which it failed.
func (x *explorer) suspect(t trial, steps []step, result *runner.Result, differences []difference) {
	invariant, detail := leading(result.Violations).Invariant, ""
	// The runner may add steps of its own at the end.
	if failed, ok := failedStep(result); ok && failed < len(steps) && steps[failed].base != added {
		base := steps[failed].base
		t = x.script.until(t, base)
		if x.script.steps[base].Settle != nil && len(differences) > 0 {
			t.stateAt, t.state = base, differences[:min(len(differences), maxStateKeys)]
		}
		if invariant == oracle.State && len(t.state) > 0 {
			subject, path := snapshot.Split(t.state[0].key)
			subject, _, _ = strings.Cut(subject, "/")
			detail = strings.TrimSpace(subject + " " + path)
		} else if invariant == oracle.Assertion {
			detail = x.script.steps[base].String()
		}
	}
	i := slices.IndexFunc(x.suspects, func(s *suspect) bool { return s.invariant == invariant && s.detail == detail })
	if i < 0 {
		i, x.suspects = len(x.suspects), append(x.suspects, &suspect{invariant: invariant, detail: detail, first: result})
	}
	x.suspects[i].trials = append(x.suspects[i].trials, t)
}

// leading picks the violation that is nearest to the cause: the first thing that the
// controller did wrong, else something that it owed, else a step that gave up on it.
func leading(violations []oracle.Violation) oracle.Violation {
	rank := func(v oracle.Violation) int {
		switch {
		case v.Invariant == oracle.Assertion || v.Invariant == oracle.State:
			return 2
		case v.At == 0:
			return 1
		}
		return 0
	}
	return slices.MinFunc(violations, func(a, b oracle.Violation) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a.At, b.At)) })
}

// failedStep returns the index of the step that ended a run early, if one did.
func failedStep(r *runner.Result) (index int, ok bool) {
	for _, e := range r.History.Entries {
		if e.Step != nil && e.Step.Failed() {
			return index - 1, true
		}
		if e.Step != nil {
			index++
		}
	}
	return 0, false
}

// until leaves out the steps after a given one, and the points that are then never reached.
func (s *script) until(t trial, last int) trial {
	t.omit = slices.Clone(t.omit)
	for base := last + 1; base < len(s.steps); base++ {
		t.omit = append(t.omit, base)
	}
	t.points = slices.DeleteFunc(slices.Clone(t.points), func(p point) bool {
		return p.phase > s.phaseOf(last) || slices.ContainsFunc(s.phases[max(p.restartAfter, 1)-1].waits, func(st step) bool {
			return p.restartAfter > 0 && st.base > last
		})
	})
	return t
}
