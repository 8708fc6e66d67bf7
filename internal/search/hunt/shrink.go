package hunt

import (
	"cmp"
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/search"
)

// Shrink takes out edits, objects and steps. It leaves the waits between the steps that stay, without which a sound controller might fail too.
func (s story) Shrink(invariant string, fails func(search.Trial) bool) search.Trial {
	s.only = invariant
	tried := false
	take := func(change func(*story)) bool {
		candidate := s
		if change(&candidate); !fails(candidate) {
			return false
		}
		s, tried = candidate, true
		return true
	}
	for len(s.edits) > 1 {
		half := len(s.edits) / 2
		if !take(func(c *story) { c.edits = c.edits[:half] }) && !take(func(c *story) { c.edits = c.edits[half:] }) {
			break
		}
	}
	for i := len(s.edits) - 1; i >= 0 && len(s.edits) > 2; i-- {
		take(func(c *story) { c.edits = slices.Delete(slices.Clone(c.edits), i, i+1) })
	}
	if len(s.edits) == 1 && s.family != coverage.Inputs && s.family != coverage.Changes {
		take(func(c *story) { c.edits = nil })
	}
	// What never comes may be missing only because of what was taken out.
	isCheck, isUsers := scenario.Check(invariant).Rule() != "", slices.ContainsFunc(s.value.Invariants, func(i scenario.Invariant) bool { return i.Name == invariant })
	awaited := isUsers || invariant == string(scenario.DeletionCompletes) || invariant == oracle.Assertion
	if len(s.others) > 0 {
		if !awaited && !take(func(c *story) { c.without = c.others }) && len(s.others) > 1 && len(s.others) <= mostOfAnything {
			for _, o := range s.others {
				take(func(c *story) { c.without = append(slices.Clone(c.without), o) })
			}
		}
		if len(s.without) < len(s.others) {
			take(func(c *story) { c.together = true })
		}
	}
	steps := s.write(s).steps
	for n := 1; n < len(steps); n++ {
		// A check needs all of its steps but the last wait.
		last := n == len(steps)-1 && (!steps[n].Acts() || steps[n].Advance > 0)
		if (last || !isCheck && !isUsers && steps[n-1].Acts() && steps[n-1].Inject == nil) && take(func(c *story) { c.steps = n }) {
			break
		}
	}
	for i := cmp.Or(s.steps, len(steps)) - 2; i >= 0 && !isCheck && !awaited; i-- {
		// Without its lag a race may still fail, but only by luck.
		lags := steps[i].Inject != nil && steps[i].Inject.Do == scenario.Delay
		if steps[i].Acts() && steps[i].Advance == 0 && !lags && slices.ContainsFunc(steps[i+1:cmp.Or(s.steps, len(steps))], func(later scenario.Step) bool { return later.Writes() }) {
			take(func(c *story) { c.dropped = append(slices.Clone(c.dropped), i) })
		}
	}
	if !tried && len(s.write(s).checks)+len(s.value.Invariants) > 1 {
		take(func(*story) {}) // it has fewer invariants, if nothing else
	}
	return s
}

// shrunk is the story's draft with only the steps that shrinking has left. A step that goes takes the wait after it along.
func (s story) shrunk() draft {
	d := s.write(s)
	all, did := d.steps[:cmp.Or(s.steps, len(d.steps))], []string{}
	d.steps = nil
	for i, step := range all {
		waits := step.Settle != nil || step.Advance > 0
		if !slices.Contains(s.dropped, i) && (!waits || !slices.Contains(s.dropped, i-1)) {
			d.steps, did = append(d.steps, step), append(did, step.String())
		}
	}
	if len(s.dropped) > 0 {
		d.did = s.after("%s", strings.Join(did, "; "))
	}
	return d
}
