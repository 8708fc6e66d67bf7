package oracle

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/expr"
)

const (
	// What has turned false this often by itself is flapping.
	flapsAfter = 2
	// LongestProof bounds how long a flapping value has to stay true in a run that is otherwise quiet.
	LongestProof = 5 * time.Second
)

// eventually wants the expression true at the end, and not just for one more turn of a loop.
func (j *judge) eventually(i *scenario.Invariant) {
	spells := j.spells(i)
	for _, self := range subjects(i, j.final) {
		vars := expr.Vars{State: j.final, Self: self}
		if !j.applies(i, vars) {
			continue
		}
		if !j.noting(i.Eventually.True(vars)) {
			j.violatef(i.Name, 0, "%s%s", about(vars), i.Eventually.Explain(vars))
			return
		}
		s := spells[uidOf(self)]
		proof := 2 * s.longest
		if j.h.Ending == history.Quiet {
			proof = min(proof, LongestProof)
		}
		if s.lapses >= flapsAfter && j.h.End-s.since < proof {
			j.violatef(i.Name, 0, "%sdoes not stay true: it turned false %d times, last when %s", cmp.Or(about(vars), i.Name+" "), s.lapses, s.why)
			return
		}
	}
}

// A spell tells how an expression has fared for one subject since the last disturbance.
type spell struct {
	holds bool
	// since is when it last became true, and longest how long it has stayed so before it lapsed.
	since, longest time.Duration
	lapses         int
	why            string
}

func (j *judge) spells(i *scenario.Invariant) map[types.UID]spell {
	if j.h.Ending == history.Quiet && len(j.s.Ignore) == 0 {
		return nil // nothing at all has changed for a while
	}
	spells, from := map[types.UID]spell{}, lastDisturbance(j.h)
	for e, state := range j.h.Replay() {
		if e.At < from || !e.ChangesState() {
			continue
		}
		for _, self := range subjects(i, state) {
			vars, s := expr.Vars{State: state, Self: self}, spells[uidOf(self)]
			holds, _ := i.Eventually.True(vars) // only the end must make sense
			holds = holds || !j.applies(i, vars)
			if holds && !s.holds {
				s.since = e.At
			} else if s.holds && !holds {
				s.lapses, s.longest, s.why = s.lapses+1, max(s.longest, e.At-s.since), i.Eventually.Explain(vars)
			}
			s.holds = holds
			spells[uidOf(self)] = s
		}
	}
	return spells
}
