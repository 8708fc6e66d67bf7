package oracle

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/unsettle-k8s/unsettle/internal/hint"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/state"
	"github.com/unsettle-k8s/unsettle/internal/values"
)

// Generated says what nobody vouches for in a scenario that a hunt wrote. What may rest on that is a note.
type Generated struct {
	// Edits made its inputs of the samples.
	Edits []values.Edit
	// HindersDeletion is set if it gives the controller a reason to hold on to what is deleted.
	HindersDeletion bool
	// Doubtful has, by their names, the invariants that a sound controller may break, and why.
	Doubtful map[string]string
}

// besides are the checks that a hunt adds to stories which are about something else. They need not have anything to compare there.
var besides = []scenario.Check{scenario.SparesTheHealthy, scenario.PodsAreCurrent}

// weighGenerated makes notes of the violations that may be the hunt's own fault. A crash never is.
func (j review) weighGenerated() {
	g := j.evidence.Generated
	if g == nil {
		return
	}
	// The user's invariants were written for other steps, and may find nothing to look at in these.
	j.Doubts = slices.DeleteFunc(j.Doubts, func(d Doubt) bool {
		return slices.Contains(besides, scenario.Check(d.Invariant)) && len(j.s.Checks) > 1 || slices.ContainsFunc(j.s.Invariants, func(i scenario.Invariant) bool { return i.Name == d.Invariant })
	})
	j.reweigh(func(v Violation) Departure {
		if rollsBack(j.s) {
			return Departure{Violation: v, Excuse: OnlyAtRollback}
		}
		return Departure{Violation: v, Excuse: when(!v.IsCrash(), cmp.Or(g.Doubtful[v.Invariant], j.restsOnGuess(v), j.lackedAnAnswer(v), j.cameTooLate()))}
	})
}

func (j review) restsOnGuess(v Violation) string {
	g := j.evidence.Generated
	// The laws hold for any input that the controller takes, but it need not tell of one that makes no sense.
	anyInput := scenario.Check(v.Invariant).Rule() != "" && v.Invariant != string(scenario.TellsTheUser)
	heldOn := v.Invariant == string(scenario.DeletionCompletes) || v.Invariant == Assertion
	for _, e := range g.Edits {
		switch {
		case e.Guess && !anyInput:
			return fmt.Sprintf("%s is a guess, which may make no sense for the field", e)
		case v.Invariant == string(scenario.NoStuckWrite) && state.Take(j.h).Refusal() != nil:
			return "the server may refuse it because of the changed input"
		case heldOn && hint.Protecting.MatchString(e.Path.String()):
			return "the input may ask for that"
		}
	}
	if !heldOn || !g.HindersDeletion && len(g.Edits) == 0 {
		return ""
	}
	said := state.Take(j.h).Says(0)
	if g.HindersDeletion {
		said = j.saidOfTheDeletion()
	}
	if healthy := j.evidence.Runs[Healthy]; healthy != nil {
		said = said.Without(state.Take(healthy).EverSaid())
	}
	return slices.Concat(said.Such(state.Statement.Complains), said.Fitting(hint.Reluctance), said.Fitting(hint.Lack)).Quote()
}

// lackedAnAnswer recognises a controller that may be waiting on a call which it could do without in a healthy run.
func (j review) lackedAnAnswer(v Violation) string {
	var usual []string
	if healthy := j.evidence.Runs[Healthy]; healthy != nil {
		usual = lists.Map(healthy.Unanswered(), (*history.Request).SortOfCall)
	}
	calls := lists.Drop(j.h.Unanswered(), func(call *history.Request) bool { return slices.Contains(usual, call.SortOfCall()) })
	if len(calls) == 0 || !v.NeverCame() {
		return ""
	}
	return "no fake answered " + calls[0].Asked() + ", which it may be waiting for"
}

// saidOfTheDeletion lists what the controller has said since the user last deleted something. What was wrong before does not tell why that stays.
func (j review) saidOfTheDeletion() state.Statements {
	began := 0
	for i, e := range j.h.Entries {
		if r := e.Request; r != nil && r.Actor == history.User && r.Verb == "delete" {
			began = i
		}
	}
	return state.Take(j.h).Says(began).Without(state.Take(j.h.Until(began)).Says(began))
}

// cameTooLate recognises a run in which a Job's pod finished before the controller had called it, as it did in a healthy
// run. A real one may wait for that call, but on the fake node it finishes anyway.
func (j review) cameTooLate() string {
	healthy := j.evidence.Runs[Healthy]
	if healthy == nil {
		return ""
	}
	now, missed := finishedPods(j.h), false
	for name, called := range finishedPods(healthy) {
		calledNow, ran := now[name]
		if called && !ran {
			return ""
		}
		missed = missed || called && !calledNow
	}
	return when(missed, "a Job's pod finished on the fake node before the controller had called it, and a real one may wait for that")
}

// finishedPods says for each, by the name that it has in every run, whether the controller reached it.
func finishedPods(h *history.History) map[string]bool {
	end, called := state.Take(h), map[string]bool{}
	for _, pod := range end.Pods {
		if name := end.Name(pod.Name); pod.Status.Phase == corev1.PodSucceeded {
			called[name] = called[name] || slices.ContainsFunc(h.Entries, func(e history.Entry) bool {
				return e.Request != nil && e.Request.Pod == pod.Namespace+"/"+pod.Name && e.Request.Protocol != history.Logs
			})
		}
	}
	return called
}
